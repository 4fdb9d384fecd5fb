//! The evidence that the host gathers itself.

pub mod baseline;
pub mod proofs;
pub mod suite;
pub mod tamper;

use std::collections::BTreeSet;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::{
    config::Project,
    error::{Error, Result},
    events::{Finding, Tests},
    session::{Session, Stopping, Worktree},
    state::{State, Unit},
    text,
};

/// What every candidate must pass before its reviews, in order.
pub const ALL: &[&dyn Check] = &[&suite::Suite];

/// Something that the host runs on a candidate. A red run sends the work back to its author.
pub trait Check: Sync {
    /// Logs hold it, so it never changes.
    fn name(&self) -> &'static str;

    /// Whether the project gives it anything to run. If not, it is recorded as not run.
    fn applies(&self, project: &Project) -> bool;

    fn run<'a>(
        &self,
        session: &'a Session,
        worktree: &'a mut Worktree,
        candidate: &'a Candidate,
    ) -> BoxFuture<'a, Stopping<Evidence>>;
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Candidate {
    pub commit: String,
    /// The tests whose failure is not held against it.
    pub excused: BTreeSet<String>,
    /// How many tests ran on the commit that it builds on, if that is known.
    pub ran_before: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Evidence {
    pub run: Tests,
    /// For the reviewers, whether or not the run is red.
    pub findings: Vec<Finding>,
}

pub fn find(name: &str) -> Result<&'static dyn Check> {
    let found = ALL.iter().copied().find(|check| check.name() == name);
    found.ok_or_else(|| Error::newer(format!("there is no check `{}`", text::short(name, 80))))
}

/// Whether two commits differ only in the host's own records, which need no test and no review.
pub fn same_code(session: &Session, one: &str, other: &str) -> Result<bool> {
    let changed = session.repo()?.diffs().paths(one, other)?;
    Ok(changed.iter().all(|path| session.project().is_record(path)))
}

impl Candidate {
    pub fn of(unit: &Unit, state: &State) -> Self {
        // A unit on an older tip lacks the newer tests.
        let before = state.tests.as_ref().filter(|_| state.tip == unit.base);
        let excused = &state.excused | &state.owed;
        Self { commit: unit.head().into(), excused, ran_before: before.and_then(Tests::ran) }
    }
}

impl From<Tests> for Evidence {
    fn from(run: Tests) -> Self {
        Self { run, findings: Vec::new() }
    }
}
