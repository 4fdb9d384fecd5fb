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

/// A finding, with the edits that its tool vouches for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Matter {
    pub finding: Finding,
    pub edits: Vec<Splice>,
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

impl From<Finding> for Matter {
    fn from(finding: Finding) -> Self {
        Self { finding, edits: Vec::new() }
    }
}
