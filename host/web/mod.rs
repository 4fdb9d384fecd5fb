//! Outgoing HTTP: the client that every module starts from, the guarded requests of guests, and
//! the proxy for commands.

mod client;
mod credentials;
mod endpoints;
mod guard;
mod hosts;
mod message;
mod network;
mod pace;
mod proxy;
#[cfg(test)]
mod tests;

pub(crate) use client::{client_builder, describe, is_loopback};
pub(crate) use credentials::{Credential, is_variable_name};
pub(crate) use guard::Web;
pub(crate) use hosts::check_host;
pub(crate) use message::Failure;
pub(crate) use network::{Network, as_needed, entry_for};
pub(crate) use proxy::{Proxy, Refusal};
