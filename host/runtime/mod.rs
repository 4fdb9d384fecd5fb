//! Runs components. A guest is a coroutine: it yields each host call, and waits for the answer.

#[cfg(feature = "bench")]
pub mod bare;
mod bindings;
mod cache;
mod compiler;
mod convert;
mod engine;
mod guest;
mod imports;
mod limiter;
mod scope;
mod state;
mod wasi;

pub use bindings::wit;
pub use compiler::compile_if_asked;
pub use convert::{entries, pairs};
pub use engine::{Compiled, Engine};
pub use guest::{Failure, Guest, Turn};
pub(crate) use imports::ask;
pub use imports::{Fallible, Imports, Linker, Whole};
pub use scope::Scope;
pub use state::GuestState;
