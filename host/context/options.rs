//! The flags of one command.

use crate::{cluster::Address, events::Group};

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub iter: Option<String>,
    pub base: Option<String>,
    pub jobs: Option<usize>,
    pub group: Option<Group>,
    pub offline: bool,
    pub no_network: bool,
    /// Absent if the configuration, or the run before, decides.
    pub strict: Option<bool>,
    /// Absent likewise.
    pub require_warden: Option<bool>,
    /// `NAME=VALUE`, for a workflow.
    pub params: Vec<String>,
    /// `NAME=VALUE`.
    pub limits: Vec<String>,
    pub unsandboxed: bool,
    pub no_preflight: bool,
    pub allow_setup: bool,
    pub allow_new_dependencies: bool,
    pub answer: Option<String>,
    pub done: Vec<String>,
    pub skip: Vec<String>,
    /// Steps go to the workers at this server.
    pub nats: Option<Address>,
    /// They no longer do.
    pub local: bool,
    /// The caller has more to do, and runs `run.notify` itself.
    pub untold: bool,
}
