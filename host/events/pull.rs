//! A published branch, its pull request, and what people and CI ask for there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A branch that holds an iteration's code, and none of its records.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Publication {
    pub branch: String,
    pub commit: String,
    /// The iteration's commit whose code that is.
    pub tip: String,
    pub squash: bool,
    /// It has commits that the host did not make, so it is only ever added to.
    pub is_shared: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PullRequest {
    /// The git remote of the repository that it is in.
    pub remote: String,
    /// The branch that it is to be merged into.
    pub base: String,
    pub number: u64,
    pub url: String,
}

/// Something on a pull request that became a task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Feedback {
    pub task: String,
    pub about: Topic,
}

/// The ids are the forge's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Topic {
    /// A review thread, up to this comment.
    Comment { id: String },
    /// One failed run of a CI job.
    Job { id: String, name: String },
}
