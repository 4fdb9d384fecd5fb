//! What agents send each other, and the ways in which that can fail.

use serde::{Deserialize, Serialize};

use crate::team::Q16;

/// None names its own sender or recipient: the envelope does, and the host writes that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    High,
    Normal,
    Low,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeadLetter {
    pub envelope: Envelope,
    pub cause: Undelivered,
}

/// Why a message went unread, or a call unanswered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Undelivered {
    #[error("the recipient has no mailbox")]
    UnknownRecipient,
    #[error("the recipient ended first")]
    RecipientLeft,
    #[error("the caller ended first")]
    CallerLeft,
    #[error("the call timed out")]
    TimedOut,
}

/// The end of a direct call. Its caller no longer waits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallEnd {
    pub caller: String,
    pub reply: Result<Message, Undelivered>,
}

/// The broker did nothing, for this reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    #[error("`{0}` already has a mailbox")]
    Duplicate(String),
    #[error("`{0}` has no mailbox")]
    Unknown(String),
    #[error("the mailbox of `{0}` is full; try again later")]
    Full(String),
    #[error("the message has {bytes} bytes, and the limit is {limit}")]
    TooLarge { bytes: usize, limit: usize },
    #[error("`{0}` is already waiting for a reply")]
    AlreadyCalling(String),
    /// Each would wait for the next, and the last is the first again.
    #[error("the call would never be answered: {} wait for each other", .0.join(" -> "))]
    CircularWait(Vec<String>),
    #[error("call {0} is over, or was made to another agent")]
    NoSuchCall(u64),
}
