//! How far a merge has come.

use crate::events::{Proposal, Tests};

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
