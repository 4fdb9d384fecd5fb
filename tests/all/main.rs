//! Tests of the real binary, in one executable because linking wasmtime is slow.

mod budgets;
#[cfg(target_os = "linux")]
mod containment;
mod crash;
mod inspect;
mod journals;
mod containment;
mod crash;
mod evidence;
mod ladder;
mod library;
mod merge;
mod migrate;
mod onboarding;
mod page;
mod plugins;
mod replay;
mod evidence;
mod ladder;
mod plans;
mod plugins;
mod projects;
mod real_model;
mod refusals;
mod report;
mod repositories;
mod sandbox;
mod sequel;
mod tamper;
mod teams;
mod world;
