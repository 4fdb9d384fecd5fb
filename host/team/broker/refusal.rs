//! The ways in which a message or a call can fail.

use serde::{Deserialize, Serialize};

use crate::events::{Envelope, Message};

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
