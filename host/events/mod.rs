//! The stored format: every type that an event log or its blobs hold, as plain data.

mod blob;
mod call;
mod carrier;
mod checks;
mod cli;
mod doubt;
mod field;
mod findings;
mod grant;
mod history;
mod http;
mod merge;
mod model;
mod proofs;
mod pull;
mod q16;
mod remote;
mod report;
mod role;
#[cfg(test)]
pub mod schema;
mod settings;
mod stop;
mod team;
mod work;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use blob::{Blob, Json, Older};
pub use call::{
    Answer, Bytes, Call, Denial, ExecCall, Fault, FileCall, FileKind, Hit, HttpCall, LogCall,
    ModelCall, Stat, Team,
};
pub use carrier::{Brief, Carrier};
pub use checks::{Counts, NewFinding, Sarif, Skip, TestResult, Tests};
pub use cli::{AcpCall, Act};
pub use doubt::{Doubt, DoubtKind};
pub use field::{Assignment, Candidate, Held, Merit, Pairing, Score, TrackRecord};
pub use findings::{Lint, Linter, Matter, Route, Splice};
pub use grant::{Grant, Granted};
pub use history::{ChangeKind, ChangedFile, LogEntry};
pub use http::{Request, Response};
pub use merge::{MergeRequest, Proposal};
pub use model::{Api, Raw, Reply, ReplyEnd, Steer, Tool, ToolCall, ToolResult, Usage};
pub use proofs::{Basis, Flaw, Goal, Obligation, ProofCheck, Proofs, Verdict};
pub use pull::{Feedback, Publication, PullRequest, Topic};
pub use q16::Q16;
pub use remote::Remote;
pub use report::{Finding, Report, Status};
pub use role::{Role, Writes};
pub use settings::{Identity, NamedCommand, Protection, Rules, Service, Settings, Stage};
pub use stop::{Advice, Cause, Reason, Resume, Stop};
pub use team::{
    Change, Delegate, Envelope, Fact, HOST, Message, Priority, Provenance, Query, Triple,
};
pub use work::{BRANCH_REVIEW, Dialect, Document, Group, Inputs, Source, TESTER_TASK, Task, Work};

/// The version of the format. Any change to a type in this folder raises it, and takes a step in
/// `store/upgrade`.
pub const VERSION: u32 = 9;

/// One line of the log.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    /// Milliseconds since 1970, UTC.
    pub at: i64,
    /// A log that was resumed by a later release holds several.
    pub version: u32,
    #[serde(flatten)]
    pub event: Event,
}

impl Record {
    pub fn new(at: i64, event: Event) -> Self {
        Self { at, version: VERSION, event }
    }
}

/// A `unit` is a group of tasks that is reviewed together, named after its first task.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Always the first.
    Started {
        iter: String,
        date: String,
        base: Option<String>,
        commit: String,
    },
    /// A process took the iteration up.
    Opened {
        #[serde(rename = "session")]
        settings: Box<Settings>,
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
    /// The caller's word for the agents of `tasks`, or with none, of the next task that begins.
    /// `id` is the sender's, so that nothing is recorded twice.
    Steered {
        id: String,
        tasks: Vec<String>,
        text: String,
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
    /// A check before any task. `excused` may go on failing, until they have passed.
    Baseline {
        check: String,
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
        /// The unit whose candidate `base` is, if this is work ahead.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ahead_of: Option<String>,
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
    /// The author at that post could not finish. The unit is dropped next, and another begins it.
    Escalated {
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
        /// The position of a review stage that runs beside the first, in a worktree of its own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        beside: Option<usize>,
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
    /// A step of the coding CLI that the dispatch drives.
    Acted {
        dispatch: u32,
        act: Act,
    },
    /// A model call of the dispatch's coding CLI. Without the gateway, a turn as the CLI counts it.
    Billed {
        dispatch: u32,
        bill: Bill,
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
        cause: Cause,
        error: String,
    },
    /// The worktree after the author's dispatch, less what the author may not write.
    Staged {
        unit: String,
        tree: String,
        undone: Vec<Finding>,
        /// Files that the author wrote where git does not take them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        left_out: Vec<String>,
        /// What test runs leave. If there is any, `tree` is the one staged before, less these.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        litter: Vec<String>,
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
    /// One of the checks ran on the candidate.
    Tested {
        unit: String,
        check: String,
        tests: Tests,
        findings: Vec<Finding>,
    },
    /// The review stage at this position is not for the candidate. That is no verdict.
    Skipped {
        unit: String,
        stage: usize,
        why: Skip,
    },
    /// The unit moved onto `base`. With `conflicts`, `tree` holds their markers.
    Rebased {
        unit: String,
        base: String,
        commits: Vec<Commit>,
        tree: String,
        conflicts: Vec<String>,
        /// The unit whose candidate `base` is, if this is still work ahead.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ahead_of: Option<String>,
    },
    Joined {
        unit: String,
        files: Vec<String>,
    },
    /// Accepted units were put on the tip, each on the one before, to be checked together.
    Batched {
        members: Vec<Member>,
    },
    /// One of the checks ran on the batch, in the worktree of `unit`.
    BatchTested {
        unit: String,
        check: String,
        tests: Tests,
    },
    /// The batch did not pass. Its units are as they were, and are tried in halves.
    Unbatched {
        units: Vec<String>,
    },
    /// The whole batch is on the branch. `files` are those of each of its `units`.
    BatchJoined {
        units: Vec<String>,
        files: Vec<Vec<String>>,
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
        route: Route,
        agent: String,
        matters: Vec<Matter>,
    },
    /// The whole branch became a case for the Warden, since a merge needs its pass.
    BranchReferred,
    /// The host checked a task's proofs with Lean.
    ProofsChecked {
        proofs: Proofs,
    },
    /// After a failed check the branch went back to `commit`, and these tasks are unfinished again.
    Reverted {
        commit: String,
        reopened: Vec<String>,
    },

    /// A check on a clean checkout of the branch.
    Verified {
        check: String,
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
    /// A check on a clean checkout of the proposal.
    Retested {
        check: String,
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

    /// The branch is about to be made or moved.
    Published {
        publication: Publication,
    },
    /// The remote has the latest publication.
    Pushed {
        remote: String,
    },
    PullOpened {
        pull: PullRequest,
    },
    /// Others have moved the published branch to `theirs`. `commit` gives the iteration their change.
    TookIn {
        theirs: String,
        commit: String,
    },
    /// The iteration has more to do: one of `tasks` for each of `feedback`.
    Raised {
        feedback: Vec<Feedback>,
        tasks: Vec<Task>,
    },
    /// The task's work is pushed, and its thread has the answer.
    Answered {
        task: String,
    },
}

/// The caller's word on a task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Done,
    Skip,
    Answer(String),
}

/// What a model reply cost. `dollars` is unknown without a price.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Bill {
    pub usage: Usage,
    pub dollars: Option<f64>,
    /// The server read only part of the prompt.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// The number of the last steer that the host added to the turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steered: Option<u32>,
}

/// A unit in a batch, with its commits there.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub unit: String,
    pub commits: Vec<Commit>,
}

/// A task's commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    pub task: String,
    pub id: String,
    pub tree: String,
    pub subject: String,
}
