//! Clients for model providers: Anthropic Messages, OpenAI Chat Completions and OpenAI Responses.

mod client;
mod conversation;
mod fault;
mod price;
mod settings;
#[cfg(test)]
mod tests;
mod transport;
mod wire;

pub(crate) use client::{Client, Wait};
pub(crate) use conversation::Conversation;
pub(crate) use price::Price;
pub(crate) use settings::Settings;
