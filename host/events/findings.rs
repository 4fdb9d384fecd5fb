//! Findings on their way to the Builder, the Warden or the Judge.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Finding;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// Commits a fix forward.
    Builder,
    /// Checks a claim again.
    Warden,
    /// Holds all dispatch, and rules.
    Judge,
}

/// A finding, with the edits that its tool offers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Matter {
    pub finding: Finding,
    pub edits: Vec<Splice>,
    /// The tool does not call the edits safe, so they need a model's review.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_review: bool,
}

/// Replaces the bytes `start..end` of a file, if `lines` still stand at `lines_start`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Splice {
    pub file: String,
    pub start: usize,
    pub end: usize,
    pub replacement: String,
    pub lines_start: usize,
    pub lines: String,
}

/// The command that prints a linter's report, and what the caller's report held.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Linter {
    pub command: String,
    pub lints: Vec<Lint>,
}

/// How often one rule was reported in a task's file. Either is empty if the report named none.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lint {
    pub task: String,
    pub file: String,
    pub rule: String,
    pub times: usize,
}

impl From<Finding> for Matter {
    fn from(finding: Finding) -> Self {
        Self { finding, edits: Vec::new(), needs_review: false }
    }
}
