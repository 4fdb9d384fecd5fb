//! Who does what: roles and the task graph.

mod role;

pub use role::{Role, Writes};
