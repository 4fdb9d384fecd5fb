//! What agents send each other and share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Q16, Task};

/// The address that answers requests, and the sender of news.
pub const HOST: &str = "@host";

/// Someone whom `meta` may give a task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delegate {
    pub agent: String,
    pub role: String,
    pub about: String,
}

/// Times are on the iteration's running clock, which stands still between sessions.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Send {
        to: String,
        priority: Priority,
        message: Message,
    },
    Receive,
    Call {
        to: String,
        message: Message,
        deadline: u64,
    },
    Reply {
        call: u64,
        message: Message,
    },
    Expire {
        now: u64,
    },
    State(Triple),
    Propose(Vec<Task>),
    /// Until it ends, the dispatch gets news and takes calls. It is expected to write `files`.
    Listen {
        files: Vec<String>,
    },
}

/// None names its own sender or recipient: the envelope does, and the host writes that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    TaskRequest { task: String, description: String, role: String },
    TaskComplete { task: String, results: Vec<String> },
    DependencyMet { task: String, dependency: String },
    ResourceRequest { resource: String, amount: Q16 },
    ResourceGrant { resource: String, amount: Q16 },
    CoordinationUpdate { target: String, field: Q16 },
    Error { code: u32, description: String },
}

impl Message {
    pub fn bytes(&self) -> usize {
        match self {
            Self::TaskRequest { task, description, role } => {
                task.len() + description.len() + role.len()
            }
            // An empty result takes room too.
            Self::TaskComplete { task, results } => {
                task.len() + results.iter().map(|result| result.len() + 24).sum::<usize>()
            }
            Self::DependencyMet { task, dependency } => task.len() + dependency.len(),
            Self::ResourceRequest { resource: text, .. }
            | Self::ResourceGrant { resource: text, .. }
            | Self::CoordinationUpdate { target: text, .. }
            | Self::Error { description: text, .. } => text.len(),
        }
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    High,
    Normal,
    Low,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Envelope {
    pub from: String,
    pub to: String,
    /// The sender's own count, from 0. It plays no part in the order of delivery.
    pub seq: u64,
    pub priority: Priority,
    pub message: Message,
    /// The sender is waiting for a reply to this call.
    pub call: Option<u64>,
}

/// An edge of the graph, such as (`src/lib.rs`, `defines`, `parse`).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Triple {
    pub subject: String,
    pub predicate: String,
    pub object: String,
}

/// Written by the host, never by the agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    pub agent: String,
    pub task: String,
    pub dispatch: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fact {
    /// Facts are numbered from 0 as they are first stated.
    pub id: usize,
    pub triple: Triple,
    pub sources: Vec<Provenance>,
}

/// An absent part matches anything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Query {
    pub subject: Option<String>,
    pub predicate: Option<String>,
    pub object: Option<String>,
    /// The lowest id wanted.
    pub start: usize,
}
