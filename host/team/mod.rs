//! Roles, reports and task graphs.

mod graph;
mod report;
mod role;

pub use graph::{Flaw, Graph, Node};
pub use report::{Finding, Report, Status};
pub use role::{Role, Writes};

pub mod assign;
pub mod backlog;
pub mod broker;
pub mod diagnostics;
pub mod domain;
pub mod field;
pub mod knowledge;
pub mod outline;
pub mod pairing;
pub mod pool;
pub mod proof;
mod q16;
pub mod summary;
pub mod triage;
#[cfg(test)]
mod vectors;
pub mod written;

pub use q16::Q16;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(6);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..<_>::default() }
}
