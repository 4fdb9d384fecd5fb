//! How a team works together: task graphs, the field, the broker, knowledge and triage.

mod graph;

pub use graph::{Flaw, Graph, Node};

pub mod area;
pub mod assign;
pub mod backlog;
pub mod broker;
pub mod choice;
pub mod diagnostics;
pub mod domain;
pub mod field;
pub mod forecast;
pub mod knowledge;
pub mod outline;
pub mod pairing;
pub mod pool;
pub mod proof;
pub mod summary;
pub mod triage;
#[cfg(test)]
mod vectors;
pub mod written;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(6);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..<_>::default() }
}

/// Small values of either sign, and values that make sums saturate.
#[cfg(test)]
fn any_q16() -> impl proptest::strategy::Strategy<Value = crate::events::Q16> {
    use proptest::prelude::*;
    prop_oneof![-2..3, -200_000..200_000, any::<i32>()].prop_map(crate::events::Q16::from_raw)
}
