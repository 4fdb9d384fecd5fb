//! Carries one unit from its first dispatch to the branch.

mod brief;
mod candidate;
mod join;
mod seats;
mod tasks;
mod unit;

pub use brief::{standing, tests_document};
pub use candidate::tampering;
pub use join::Ticks;
pub use seats::Seats;
pub use tasks::Tasks;
pub use unit::fewer_tests;
