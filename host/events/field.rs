//! What the field decided, and on which grounds.

use std::{collections::BTreeMap, ops::AddAssign};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Q16;

/// One of the agents that can fill a post: a role, or the agent that a task names.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    pub agent: String,
    /// How many of its dispatches may run at once.
    pub instances: Option<usize>,
    /// From the stats of earlier iterations.
    pub record: TrackRecord,
    /// The part of that in each area of the repository.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub areas: BTreeMap<String, TrackRecord>,
    /// Microdollars for a dispatch of ordinary size, if its model's price is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price: Option<u64>,
}

/// An agent's past dispatches in one role.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrackRecord {
    pub succeeded: u32,
    pub failed: u32,
    /// Spent on both.
    pub millis: u64,
    /// Spent on both, and on reviewing what was rejected, as far as prices are known.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub microdollars: u64,
}

fn is_zero(amount: &u64) -> bool {
    *amount == 0
}

impl TrackRecord {
    pub fn dispatches(self) -> u64 {
        u64::from(self.succeeded) + u64::from(self.failed)
    }

    pub fn without(self, part: Self) -> Self {
        Self {
            succeeded: self.succeeded.saturating_sub(part.succeeded),
            failed: self.failed.saturating_sub(part.failed),
            millis: self.millis.saturating_sub(part.millis),
            microdollars: self.microdollars.saturating_sub(part.microdollars),
        }
    }
}

impl AddAssign for TrackRecord {
    fn add_assign(&mut self, other: Self) {
        self.succeeded = self.succeeded.saturating_add(other.succeeded);
        self.failed = self.failed.saturating_add(other.failed);
        self.millis = self.millis.saturating_add(other.millis);
        self.microdollars = self.microdollars.saturating_add(other.microdollars);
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
    /// The area of the repository whose records counted most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub area: Option<String>,
    /// A task that this one needs, and that the chosen agent did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<String>,
    /// It was chosen to see how it does. The first runner-up has the greatest field.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tryout: bool,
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
