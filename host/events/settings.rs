//! What one process ran with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Candidate, Role};
use crate::config::{Limits, Project};

/// What one process ran with.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SessionSettings {
    /// Triumvir's version.
    pub host: String,
    pub project: Project,
    pub stages: Vec<String>,
    pub limits: Limits,
    /// The `--limit` flags so far, which outlast a resume.
    pub limit_flags: Vec<String>,
    /// The file given with `--config`.
    pub config: Option<String>,
    pub jobs: usize,
    pub offline: bool,
    /// The host fetches nothing, and sends no request for an agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_network: bool,
    /// Each model in use, and where its key comes from.
    pub models: Vec<String>,
    pub protection: Option<Protection>,
    pub agents: BTreeMap<String, Identity>,
    /// Who can fill each post. One that is not here is filled by the agent of its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub posts: BTreeMap<String, Vec<Candidate>>,
    /// The server through which steps go to workers, without its credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nats: Option<String>,
}

/// Who did a dispatch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Its name in the configuration.
    pub name: String,
    pub role: Role,
    pub plugin: String,
    pub version: String,
    pub sha256: String,
    pub model: Option<String>,
    /// Its commands reach beyond the sandbox, or run a coding CLI, so a replay cannot repeat them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub external: bool,
}

/// What is enforced on this machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Protection {
    /// `bubblewrap`, `landlock` or `none`.
    pub backend: String,
    /// What a command can still do, one sentence each.
    pub gaps: Vec<String>,
    pub private_loopback: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stage {
    pub agent: String,
    pub role: Role,
}
