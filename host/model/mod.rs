//! Clients for model providers: Anthropic Messages, OpenAI Chat Completions and OpenAI Responses.

mod client;
mod conversation;
mod fault;
mod reply;
mod settings;
#[cfg(test)]
mod tests;
mod transport;
mod usage;
mod wire;

pub(crate) use client::{Client, Wait};
pub(crate) use conversation::{Conversation, Tool, ToolResult};
pub(crate) use reply::{Reply, Stop, ToolCall};
pub(crate) use settings::{Api, Settings};
pub(crate) use usage::{Price, Usage};
