//! What is said to a model, what it replies, and the tokens that this takes.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    Anthropic,
    /// Chat Completions.
    Openai,
    OpenaiResponses,
    /// Google's own API for a coding CLI, and its Chat Completions for other agents.
    Gemini,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema for the arguments.
    pub schema: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolResult {
    pub id: String,
    pub content: String,
    pub is_error: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Meant to be a JSON object, but written by the model.
    pub arguments: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReplyEnd {
    /// The model ended its turn, with or without calls.
    Complete,
    /// The reply is unfinished. It has no calls, because the last may be partial.
    CutOff,
    /// The model or the provider declined. The reply is empty.
    Refused,
    /// The conversation no longer fits and is closed. The reply is empty.
    ContextFull,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub stop: ReplyEnd,
    pub usage: Usage,
    pub raw: Raw,
    /// The provider's words, if its content filter blocked the reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filtered: Option<String>,
    /// The server counted too few tokens to have read the whole prompt.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// What the host added to the turn that this answers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steers: Vec<Steer>,
}

/// The caller's word for an agent. An iteration's are numbered from 1.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Steer {
    pub number: u32,
    pub text: String,
}

impl Steer {
    /// How it is put to an agent.
    pub const ABOUT: &str = "The user has steered this task while it ran. The work must follow this, \
        also where the task says otherwise";

    /// Its name among a carrier's documents.
    pub fn name(&self) -> String {
        format!("steer-{}.md", self.number)
    }
}

/// What the provider must be sent again, unchanged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Raw {
    pub api: Api,
    /// A JSON array in the API's own shape. It is kept as text so that no store can reorder its
    /// keys or round its numbers.
    pub items: String,
    /// The conversation's length in tokens with this reply, if the provider counted it.
    pub context: Option<u64>,
}

/// Tokens billed. The four counts never overlap, whichever way the provider reports them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// Input that was neither read from the cache nor written to it.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Includes thinking.
    pub output: u64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }

    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
    }
}
