//! Clients for model providers: Anthropic Messages, OpenAI Chat Completions and OpenAI Responses.

mod access;
mod client;
mod conversation;
mod fault;
mod price;
mod price_list;
mod relay;
mod settings;
#[cfg(test)]
mod tests;
mod transport;
mod wire;

pub(crate) use access::{Access, has_anthropic_key, secrets};
pub(crate) use client::{Client, Wait, price_at};
pub(crate) use conversation::Conversation;
pub(crate) use fault::Failure;
pub(crate) use price::Price;
pub(crate) use relay::{Barred, Vetted, vet};
pub(crate) use settings::Settings;
