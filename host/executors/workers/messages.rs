//! What a worker and its coordinator say to each other. The worker asks, one request at a time.

use serde::{Deserialize, Serialize};

use crate::{
    checks::{Candidate, Evidence},
    config::{Limits, Project},
    events::{
        Act, Answer, Call, Carrier, Cause, Denial, Identity, NamedCommand, Report, Service, Stop,
        Usage,
    },
    git::Likeness,
    web::Network,
};

#[derive(Serialize, Deserialize)]
pub struct Request {
    /// What has happened since the last request.
    pub tape: Vec<Entry>,
    /// A commit of the files after that, if they have changed. Its bundle goes with the request.
    pub files: Option<String>,
    pub ask: Ask,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    /// Answered by the [`Job`].
    Claim,
    /// Answered by a bundle of the job's commits, and perhaps the name of one that comes before it.
    Commits {
        known: Vec<String>,
    },
    /// Answered by the name of the object that holds the agent's component.
    Plugin,
    /// Answered by all that the caller has said to the task.
    Steers,
    /// Answered by the tokens that the model's reply may have.
    Reserve {
        worst: Usage,
    },
    /// Answered as the call that waits at the end of the tape.
    Team,
    /// Only the tape.
    Record,
    End(Box<Ending>),
    /// The job is for another worker.
    Decline {
        reason: String,
    },
}

/// The only events that a worker can cause. The coordinator numbers them, and prices them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Called(Call),
    Returned { answer: Answer, usage: Option<Usage> },
    Acted(Act),
    Billed(Usage),
    Denied(Denial),
    Waited { millis: u64, reason: String, rate_limit: bool },
    Remarked(String),
    SettingUp { tree: String },
    SetUp { status: i32, output: String },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Reported(Report),
    /// Without a `stop`, the agent is dispatched afresh.
    Failed {
        cause: Cause,
        error: String,
        stop: Option<Stop>,
    },
    /// The step stays open.
    Stopped(Stop),
    Checked(Box<Evidence>),
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub iter: String,
    pub unit: String,
    pub project: Project,
    pub checks: Vec<NamedCommand>,
    pub services: Vec<Service>,
    pub limits: Limits,
    pub offline: bool,
    pub no_network: bool,
    /// The run lets setup fetch what an agent has added.
    pub new_dependencies: bool,
    /// What the run lets setup reach.
    pub setup_network: Option<Network>,
    /// The user's own code, on which setup first runs.
    pub foundation: String,
    /// The branch that has it.
    #[serde(default)]
    pub base: Option<String>,
    pub likeness: Likeness,
    /// All that the step can look at.
    pub commits: Vec<String>,
    pub files: Option<Files>,
    pub work: Work,
}

/// What a step's worktree holds when it begins.
#[derive(Clone, Serialize, Deserialize)]
pub struct Files {
    pub commit: String,
    pub head: String,
    pub ticked_plan: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Dispatch(Box<Dispatch>),
    Check { name: String, candidate: Box<Candidate> },
}

#[derive(Serialize, Deserialize)]
pub struct Dispatch {
    pub agent: Identity,
    /// The name of its `[models]` table, unless that is the default.
    pub model: Option<String>,
    pub carrier: Carrier,
    /// The blobs that the carrier names.
    pub documents: Vec<String>,
    /// The guest's clock and randomness start from this.
    pub began: i64,
    /// What it has done so far. Only the last call can lack its answer.
    pub tape: Vec<(Call, Option<Answer>)>,
}

/// How many of the commits that a worker says it has are looked at.
pub const MOST_KNOWN: usize = 32;
