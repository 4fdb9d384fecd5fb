//! Tests of the real binary, in one executable because linking wasmtime is slow.

mod budgets;
mod caller;
mod ci;
mod cluster;
#[cfg(target_os = "linux")]
mod containment;
mod crash;
mod evidence;
mod external;
mod inspect;
mod integrations;
mod journals;
mod ladder;
mod library;
mod merge;
mod migrate;
mod onboarding;
mod page;
mod plans;
mod plugins;
mod projects;
mod proofs;
mod real_model;
mod reference;
mod refusals;
mod replay;
mod report;
mod repositories;
mod research;
mod sandbox;
mod sequel;
mod tamper;
mod teams;
mod triage;
mod triumvirate;
mod world;
