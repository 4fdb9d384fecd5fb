//! Tests of the real binary, in one executable because linking wasmtime is slow.

mod budgets;
mod crash;
#[cfg(target_os = "linux")]
mod containment;
mod ladder;
mod merge;
mod migrate;
mod onboarding;
mod plugins;
mod sandbox;
mod sequel;
mod tamper;
mod world;
