//! Runs components. A guest is a coroutine: it yields each host call, and waits for the answer.

#[cfg(feature = "bench")]
pub mod bare;
mod bindings;
mod cache;
mod convert;
mod engine;
mod guest;
mod history;
mod imports;
mod limiter;
mod scope;
mod team;
mod wasi;
mod workspace;

pub use engine::{Compiled, Engine};
pub use guest::{Guest, Turn};
pub use history::History;
pub use scope::Scope;
pub use workspace::Workspace;
