//! What the host does for guests.

mod broker;
mod handler;
mod history;
mod model;
mod pacing;
mod scheduler;
mod signals;
mod workspace;

pub use broker::{HOST, Sharer};
pub use handler::{CallHandler, Place, admit};
