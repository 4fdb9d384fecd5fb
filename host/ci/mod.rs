//! `review`: tests and reviews a change that is not trusted, and gives a verdict.

mod audit;
mod change;
pub mod gate;
mod pull;
mod saved;
mod testing;

pub use audit::audit;
pub use change::Change;
pub use pull::PullRequest;
pub use saved::read_report;
