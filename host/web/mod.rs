//! Outgoing HTTP: the client that every module starts from.

mod client;

pub(crate) use client::client_builder;
