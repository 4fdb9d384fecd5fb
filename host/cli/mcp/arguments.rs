//! What each tool takes. The comments go to the client, so they are few.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub file: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    /// A plan (.md), workflow (.toml) or carrier (.json)
    pub file: String,
    /// A short name: the handle, and the branch iter/ID
    pub id: String,
    /// A range such as 2..5
    pub tasks: Option<String>,
    pub base: Option<String>,
    pub jobs: Option<usize>,
    /// Use no model
    #[serde(default)]
    pub offline: bool,
    pub wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {
    pub id: Option<String>,
    /// Default 50, at most 3600
    pub wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Show {
    pub id: String,
    pub task: Option<String>,
    #[serde(default)]
    pub diffs: bool,
    #[serde(default)]
    pub denials: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    pub id: String,
    /// For the agent of the task that stopped
    pub answer: Option<String>,
    /// Tasks to count as done
    #[serde(default)]
    pub done: Vec<String>,
    #[serde(default)]
    pub skip: Vec<String>,
    pub wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    pub id: String,
    /// Replaces the journal's summary
    pub summary: Option<String>,
    /// Land the finished tasks of a stopped iteration
    #[serde(default)]
    pub partial: bool,
    #[serde(default)]
    pub delete_branch: bool,
    #[serde(default)]
    pub squash: bool,
    #[serde(default)]
    pub no_journal: bool,
    pub wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Iteration {
    pub id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    pub idea: Option<String>,
    /// A number or an address
    #[schemars(with = "Option<String>")]
    pub issue: Option<serde_json::Value>,
    /// A new file in the repository; default plan.md
    pub out: Option<String>,
    pub base: Option<String>,
    #[serde(default)]
    pub offline: bool,
    pub wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Steer {
    pub id: String,
    pub text: String,
    /// Default: the tasks under way
    pub task: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// BASE..HEAD
    pub range: String,
    /// A file that says what the change is for
    pub spec: Option<String>,
    #[serde(default)]
    pub offline: bool,
    pub wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dispatch {
    /// A role or a plugin
    pub agent: String,
    pub task: String,
    /// An iteration to add the task to; without one, nothing is changed
    pub id: Option<String>,
    #[serde(default)]
    pub offline: bool,
    pub wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Publish {
    pub id: String,
    pub branch: Option<String>,
    #[serde(default)]
    pub squash: bool,
    #[serde(default)]
    pub no_push: bool,
    #[serde(default)]
    pub draft: bool,
    pub wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Follow {
    pub id: String,
    pub wait_seconds: Option<u64>,
}
