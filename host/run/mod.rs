//! Starts or resumes an iteration, schedules its units, and concludes it.

mod base;
#[cfg(feature = "bench")]
pub mod bench;
mod cases;
mod groups;
mod late_agents;
mod notify;
mod opening;
mod resume;
mod round;
mod schedule;
mod single;
mod start;
mod steering;
mod worktrees;

pub use base::choose_start;
pub use notify::notify;
pub use resume::{Moved, inspect_branch};
pub use single::{Reply, Single, SingleTask, dispatch};
pub use start::run;
pub use steering::{steer, stop};
