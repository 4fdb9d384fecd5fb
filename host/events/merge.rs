//! A merge: what the caller asked for, and what is to land.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The caller's terms, which `resume` repeats.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct MergeRequest {
    pub summary: Option<String>,
    pub into: Option<String>,
    pub partial: bool,
    pub delete_branch: bool,
    pub allow_sensitive_files: bool,
    /// Whether any doubt refuses it. Absent if the configuration and the iteration decide.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strict: Option<bool>,
    /// Whether it needs the Warden's pass. Absent likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub require_warden: Option<bool>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub squash: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_journal: bool,
}

/// A commit that is ready to land, once it is tested.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub request: MergeRequest,
    /// The iteration's branch as it was merged.
    pub tip: String,
    pub base: String,
    /// Where `base` is, unless it exists only on the remote.
    pub from: Option<String>,
    /// The user's own commit, which the iteration's commits follow.
    pub onto: String,
    pub commit: String,
    /// The iteration's work as a range of the new history.
    pub commits: String,
    pub rebased: bool,
}
