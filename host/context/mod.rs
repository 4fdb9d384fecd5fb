//! The repository and the configuration that a command works with.

mod host;
mod inspect;
mod trusted;

pub use host::{Dirs, Host, Observer, Surroundings};
pub use inspect::Detail;
pub use trusted::range_end;
