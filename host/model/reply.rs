//! A model's reply, in the form that the event log stores.

use serde::{Deserialize, Serialize};

use super::{Api, Usage};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ToolCall {
    pub id: String,
    pub name: String,
    /// Meant to be a JSON object, but written by the model.
    pub arguments: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stop {
    /// The model ended its turn, with or without calls.
    Complete,
    /// The reply is unfinished. It has no calls, because the last may be partial.
    CutOff,
    /// The model or the provider declined. The reply is empty.
    Refused,
    /// The conversation no longer fits and is closed. The reply is empty.
    ContextFull,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    pub usage: Usage,
    pub raw: Raw,
}

/// What the provider must be sent again, unchanged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Raw {
    pub(super) api: Api,
    /// A JSON array in the API's own shape. It is kept as text so that no store can reorder its
    /// keys or round its numbers.
    pub(super) items: String,
    /// The conversation's length in tokens with this reply, if the provider counted it.
    pub(super) context: Option<u64>,
}
