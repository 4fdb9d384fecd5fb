//! The repository and the configuration that a command works with.

mod environment;
mod forges;
mod host;
mod inspect;
mod notify;
mod options;
mod past;
mod secrets;
mod trusted;
mod watcher;

pub use environment::{Dirs, Environment, Observer, remove_worktrees, work_folder};
pub use forges::{Destination, Fork, NAME_THE_FORGE, forge_of, issue, upstream};
pub use host::{HostContext, work_name};
pub use inspect::{Detail, story, totals};
pub use notify::notify;
pub use options::Options;
pub use past::{Estimate, estimate, past_stats};
pub use secrets::learn_tokens;
pub use trusted::range_end;
pub use watcher::Watcher;
