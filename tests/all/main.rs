//! Tests of the real binary, in one executable because linking wasmtime is slow.

mod budgets;
mod containment;
mod crash;
mod evidence;
mod external;
mod inspect;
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
mod real_model;
mod refusals;
mod replay;
mod report;
mod repositories;
mod sandbox;
mod sequel;
mod tamper;
mod teams;
mod world;
