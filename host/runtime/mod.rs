//! Runs components. A guest is a coroutine: it yields each host call, and waits for the answer.

#[cfg(feature = "bench")]
pub mod bare;
mod bindings;
mod cache;
mod convert;
mod engine;
mod guest;
mod imports;
mod limiter;
mod scope;
mod team;
mod wasi;

pub use engine::{Compiled, Engine};
pub use guest::{Failure, Guest, Turn};
pub use scope::Scope;
