//! What becomes of a step that is sent to the workers.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Remote {
    /// Nobody can take it. This is said once, however many steps wait.
    Waiting {
        reason: String,
    },
    Taken {
        worker: String,
    },
    /// The commits that the worker lacked.
    Sent {
        worker: String,
        bytes: u64,
    },
    /// What the author's worktree on the worker holds, after the calls so far.
    Mirrored {
        tree: String,
    },
    /// The step is on offer again, and nothing more is accepted from that attempt.
    Lost {
        worker: String,
        reason: String,
    },
}

impl Remote {
    pub fn is_setback(&self) -> bool {
        matches!(self, Self::Waiting { .. } | Self::Lost { .. })
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting { reason } => write!(f, "waiting for a worker: {reason}"),
            Self::Taken { worker } => write!(f, "taken by worker {worker}"),
            Self::Sent { worker, bytes } => write!(f, "{bytes} bytes of commits sent to {worker}"),
            Self::Mirrored { tree } => write!(f, "the worker's files are tree {tree}"),
            Self::Lost { worker, reason } => write!(f, "taken back from worker {worker}: {reason}"),
        }
    }
}
