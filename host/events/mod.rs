//! The events of an iteration, and the state that they add up to. Nothing else is remembered.

mod call;
mod carrier;
mod docket;
mod ledger;
mod merge;
mod progress;
mod proofs;
mod remote;
mod shared;
mod staffing;
mod state;
mod teamwork;
mod unit;
mod work;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) use crate::model::Usage;
use crate::{
    config::{Limits, Project},
    project::Counts,
    review::{Light, Stage, Stop},
    sandbox::Protection,
    team::{Finding, Report, Role, assign::Assignment, pairing::Pairing},
};
pub use call::{Answer, Bytes, Call, Denial, Fault, Hit};
pub use carrier::{Brief, Carrier, Grant};
pub use docket::{Case, Docket, Matter, Splice};
pub use ledger::{Dispatch, Spending};
pub use merge::{Merge, MergeRequest, Proposal};
pub use proofs::{ProofCheck, Proofs};
pub use remote::Remote;
pub use shared::{Change, Delegate, Outcome, ProposedTask, Shared, TeamCall};
pub use staffing::{Candidate, Chosen, Failure, Staffing};
pub use state::{Ending, Finished, How, State};
pub use unit::Unit;
pub use work::{Document, Inputs, Source, TESTER_TASK, Task, Work};

/// The version of the event log's format.
pub const VERSION: u32 = 1;

/// A value that is stored by its digest when it is large.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Blob<T> {
    Inline(Box<T>),
    /// `bytes` is the length of the value as JSON.
    Stored {
        sha256: String,
        bytes: u64,
    },
}

impl Blob<String> {
    /// The text's length, or a little more.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Inline(text) => text.len() as u64,
            Self::Stored { bytes, .. } => *bytes,
        }
    }
}

impl From<String> for Blob<String> {
    fn from(text: String) -> Self {
        Self::Inline(Box::new(text))
    }
}

/// One line of the log.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    /// Milliseconds since 1970, UTC.
    pub at: i64,
    #[serde(flatten)]
    pub event: Event,
}

/// A `unit` is a group of tasks that is reviewed together, named after its first task.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Always the first.
    Started {
        version: u32,
        iter: String,
        date: String,
        base: Option<String>,
        commit: String,
    },
    /// A process took the iteration up.
    Opened {
        session: Box<Session>,
    },
    Planned {
        work: Box<Work>,
    },
    /// Something that the journal should say.
    Remarked {
        text: String,
    },
    /// The user moved the branch.
    Adopted {
        commit: String,
    },
    Decided {
        task: String,
        choice: Choice,
    },
    /// The host committed something of its own on the branch, such as the journal.
    Kept {
        commit: String,
    },
    SettingUp {
        slot: String,
        tree: String,
    },
    SetUp {
        slot: String,
        status: i32,
        output: Blob<String>,
    },
    /// The tests before any task. `excused` may go on failing.
    Baseline {
        tests: Tests,
        excused: Vec<String>,
    },

    Begun {
        unit: String,
        tasks: Vec<String>,
        role: Role,
        stages: Vec<Stage>,
        base: String,
        slot: Option<String>,
    },
    /// The coordination field held ready tasks back, or drew one forward.
    Paired {
        pairing: Pairing,
    },
    /// Of several agents, one was chosen for a unit's `post`: a role, or a review stage.
    Assigned {
        unit: String,
        post: String,
        assignment: Box<Assignment>,
    },
    /// The agent at that post failed. Another will start where it started.
    HandedOver {
        unit: String,
        post: String,
    },
    /// News of a unit's step that runs on a worker.
    Remote {
        unit: String,
        news: Remote,
    },
    /// The worktree, if any, holds `tree`.
    Dispatched {
        dispatch: u32,
        unit: String,
        agent: Identity,
        tree: Option<String>,
        carrier: Blob<Carrier>,
    },
    Called {
        dispatch: u32,
        seq: u32,
        call: Blob<Call>,
    },
    Returned {
        dispatch: u32,
        seq: u32,
        answer: Blob<Answer>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        bill: Option<Bill>,
    },
    /// A call changed what the team shares.
    Shared {
        dispatch: u32,
        seq: u32,
        change: Box<Change>,
    },
    Denied {
        dispatch: Option<u32>,
        denial: Denial,
    },
    Waited {
        dispatch: u32,
        millis: u64,
        reason: String,
        rate_limit: bool,
    },
    Reported {
        dispatch: u32,
        report: Report,
    },
    /// The dispatch ended without a verdict, and cannot be continued.
    Failed {
        dispatch: u32,
        error: String,
    },
    /// The worktree after the author's dispatch, less what the author may not write.
    Staged {
        unit: String,
        tree: String,
        undone: Vec<Finding>,
    },
    /// The commit hooks ran, and left `tree`.
    Hooked {
        unit: String,
        status: i32,
        tree: String,
        undone: Vec<Finding>,
    },
    /// The staged tree may not be committed.
    Refused {
        unit: String,
        brief: String,
    },
    /// `findings` cover the unit's whole change.
    Committed {
        unit: String,
        commit: Commit,
        findings: Vec<Finding>,
    },
    /// The tester, or the Builder on a case, changed nothing.
    Unchanged {
        unit: String,
    },
    Tested {
        unit: String,
        tests: Tests,
        findings: Vec<Finding>,
    },
    /// The unit moved onto `base`. With `conflicts`, `tree` holds their markers.
    Rebased {
        unit: String,
        base: String,
        commits: Vec<Commit>,
        tree: String,
        conflicts: Vec<String>,
    },
    Joined {
        unit: String,
        files: Vec<String>,
    },
    /// Work that is on no branch was put under a ref.
    Saved {
        unit: String,
        reference: String,
    },
    /// The unit's attempt is over; its tasks start afresh.
    Dropped {
        unit: String,
    },

    /// A task of the work became a case for the Builder, the Warden or the Judge.
    Referred {
        task: String,
        route: crate::team::triage::Route,
        agent: String,
        matters: Vec<Matter>,
    },
    /// The host checked a task's proofs with Lean.
    ProofsChecked {
        proofs: Proofs,
    },
    /// After a failed check the branch went back to `commit`, and these tasks are unfinished again.
    Reverted {
        commit: String,
        reopened: Vec<String>,
    },

    /// The tests on a clean checkout of the branch.
    Verified {
        tests: Tests,
    },
    /// The session ended, with DONE if there is no `stop`.
    Ended {
        stop: Option<Stop>,
        journalled: bool,
    },
    /// A merge has passed every check but the retest.
    Merging {
        proposal: Box<Proposal>,
    },
    /// The tests on a clean checkout of the proposal.
    Retested {
        tests: Tests,
    },
    /// The merge was refused after all.
    Withdrawn,
    /// `commit` is tested and is about to become the tip of `base`, which is at `from`.
    Landing {
        base: String,
        from: Option<String>,
        commit: String,
        delete_branch: bool,
    },
    Merged,
    /// What follows a merge is done: the branch, the worktrees and `merge.notify`.
    WrappedUp,
    Discarded {
        reference: String,
    },
}

/// What one process ran with.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Session {
    /// Triumvir's version.
    pub host: String,
    pub project: Project,
    pub stages: Vec<String>,
    pub limits: Limits,
    /// The `--limit` flags so far, which outlast a resume.
    pub limit_flags: Vec<String>,
    /// The file given with `--config`.
    pub config: Option<String>,
    pub jobs: usize,
    pub offline: bool,
    /// The host fetches nothing, and sends no request for an agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_network: bool,
    /// Each model in use, and where its key comes from.
    pub models: Vec<String>,
    pub protection: Option<Protection>,
    pub agents: BTreeMap<String, Identity>,
    /// Who can fill each post. One that is not here is filled by the agent of its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub posts: BTreeMap<String, Vec<Candidate>>,
    /// The server through which steps go to workers, without its credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nats: Option<String>,
}

/// Who did a dispatch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Its name in the configuration.
    pub name: String,
    pub role: Role,
    pub plugin: String,
    pub version: String,
    pub sha256: String,
    pub model: Option<String>,
    /// Its commands reach beyond the sandbox, or run a coding CLI, so a replay cannot repeat them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub external: bool,
}

/// The caller's word on a task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Done,
    Skip,
    Answer(String),
}

/// What a model reply cost. `dollars` is unknown without a price.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Bill {
    pub usage: Usage,
    pub dollars: Option<f64>,
}

/// A task's commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub task: String,
    pub id: String,
    pub tree: String,
    pub subject: String,
}

/// One run of the project's tests, by the host.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tests {
    pub commit: String,
    pub light: Light,
    /// Absent when there is no test command.
    pub status: Option<i32>,
    /// Absent when the output is in no known format.
    pub counts: Option<Counts>,
    /// The end of the output, for a run that failed.
    pub gist: String,
    pub output: Blob<String>,
}

impl Tests {
    /// How many tests ran, if that is known.
    pub fn ran(&self) -> Option<usize> {
        self.counts.as_ref().map(|counts| counts.green.saturating_add(counts.red))
    }

    /// The names of the failed tests, if every failure has one.
    pub fn named_failures(&self) -> Option<&[String]> {
        let counts = self.counts.as_ref()?;
        (counts.red > 0 && counts.failed.len() == counts.red).then_some(&counts.failed)
    }
}
