//! A merge: what the caller asked for, what is to land, and how far it has come.

use serde::{Deserialize, Serialize};

use super::Tests;

/// The caller's terms, which `resume` repeats.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct MergeRequest {
    pub summary: Option<String>,
    pub into: Option<String>,
    pub partial: bool,
    pub delete_branch: bool,
    pub allow_sensitive_files: bool,
}

/// A commit that is ready to land, once it is tested.
#[derive(Debug, Clone, Serialize, Deserialize)]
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

#[derive(Debug, Clone)]
pub struct Merge {
    pub proposal: Proposal,
    pub retest: Option<Tests>,
    /// The base may have moved to the proposal.
    pub landing: bool,
    pub wrapped_up: bool,
}

impl From<Proposal> for Merge {
    fn from(proposal: Proposal) -> Self {
        Self { proposal, retest: None, landing: false, wrapped_up: false }
    }
}
