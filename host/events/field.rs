//! What the field decided, and on which grounds.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Q16;

/// One of the agents that can fill a post: a role, or the agent that a task names.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    pub agent: String,
    /// How many of its dispatches may run at once.
    pub instances: Option<usize>,
    /// From the stats of earlier iterations.
    pub record: TrackRecord,
}

/// An agent's past dispatches in one role.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrackRecord {
    pub succeeded: u32,
    pub failed: u32,
    /// Spent on both.
    pub millis: u64,
}

impl AddAssign for TrackRecord {
    fn add_assign(&mut self, other: Self) {
        self.succeeded = self.succeeded.saturating_add(other.succeeded);
        self.failed = self.failed.saturating_add(other.failed);
        self.millis = self.millis.saturating_add(other.millis);
    }
}

/// What an agent brings to a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Merit {
    pub capability: Q16,
    pub efficiency: Q16,
    pub reliability: Q16,
}

/// An agent's field for a task, with all that went into it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    pub agent: String,
    pub field: Q16,
    pub merit: Merit,
    pub load: Q16,
}

/// A choice and its grounds. Its size does not grow with the team.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    pub chosen: Score,
    /// Best first.
    pub runners_up: Vec<Score>,
    /// How many agents of the role were idle.
    pub idle: usize,
    /// Those that would have won, had they not been barred from this task.
    pub barred: Vec<String>,
}

/// Which task starts next, and which were passed over.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pairing {
    /// With the sum of its coordination fields with the running tasks.
    pub start: Option<(String, Q16)>,
    /// The first few that have to wait.
    pub held: Vec<Held>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Held {
    pub task: String,
    /// The running task that it waits for.
    pub by: String,
    pub files: Vec<String>,
}
