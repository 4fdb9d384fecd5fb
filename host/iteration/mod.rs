//! The driver: carries out what the review loop and the scheduler ask for, and records it.

mod audit;
mod baseline;
mod bells;
#[cfg(feature = "bench")]
pub mod bench;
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
mod opening;
mod params;
mod posts;
mod propose;
mod proving;
mod recorder;
mod remote;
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
pub use remote::{WorkerOptions, work};
pub use replay::{Allowances, Divergence, Replayed};
pub use single::{Errand, Reply};
pub use start::Options;
pub use workflow::{Workflow, read_workflow};

/// Why work on an iteration ends early. Any error is one, with the reason `infra`.
type Stopping<T> = Result<T, crate::events::Stop>;

/// The variable that has the process kill itself after so many events.
pub const KILL_AFTER_EVENT: &str = "TRIUMVIR_KILL_AFTER_EVENT";
