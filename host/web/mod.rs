//! Outgoing HTTP: the client that every module starts from, and the guarded requests of guests.

mod client;
mod credentials;
mod endpoints;
mod guard;
mod hosts;
mod message;
mod pace;
#[cfg(test)]
mod tests;

pub(crate) use client::{client_builder, describe, is_loopback};
pub(crate) use credentials::{Credential, is_variable_name};
pub(crate) use guard::Web;
pub(crate) use hosts::check_host;
pub(crate) use message::Failure;
