//! The driver: carries out what the review loop and the scheduler ask for, and records it.

mod audit;
mod baseline;
mod bells;
mod brief;
mod budget;
mod candidate;
mod checkup;
mod consent;
mod desk;
mod discard;
mod dispatch;
mod external;
mod findings;
mod hearing;
mod host;
mod input;
mod inspect;
mod join;
mod merge;
mod migrate;
mod obligations;
mod posts;
mod propose;
mod proving;
mod recorder;
mod replay;
mod roster;
mod run;
mod schedule;
mod seats;
mod sequel;
mod serve;
mod setup;
mod share;
mod single;
mod start;
mod summons;
mod talk;
mod tasks;
mod testing;
mod trusted;
mod unit;
mod workflow;
mod worktree;

pub use checkup::{Check, Health, check_up};
pub use findings::read_findings;
pub use host::{Dirs, Host, Observer, Surroundings};
pub use input::{Input, read_plan};
pub use inspect::Detail;
pub use replay::{Allowances, Divergence, Replayed};
pub use single::{Errand, Reply};
pub use start::Options;
pub use workflow::read_workflow;

/// Why work on an iteration ends early. Any error is one, with the reason `infra`.
type Stopping<T> = Result<T, crate::review::Stop>;
