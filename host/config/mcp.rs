//! `[mcp.NAME]`: a server whose tools the user can grant to agents.

use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf};

use serde::Deserialize;

use crate::web::Network;

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct McpServer {
    /// A shell command that speaks MCP on its standard streams. It runs in the sandbox.
    pub command: Option<String>,
    /// For `command`: `NAME` passes one of the user's variables on; `NAME=value` sets one.
    pub env: Vec<String>,
    /// For `command`: the hosts that it may reach, or `true`.
    pub network: Network,
    /// For `command`: more paths that it may read.
    pub read: Vec<PathBuf>,
    /// For `command`: it may read the agent's worktree, which `TRIUMVIR_WORKTREE` names.
    pub worktree: bool,
    /// In place of `command`: the address of a server that speaks Streamable HTTP.
    pub url: Option<String>,
    /// For `url`: the variable that holds its bearer token.
    pub key_env: Option<String>,
    /// For `url`: for each header, the variable that holds its value.
    pub headers_env: BTreeMap<String, String>,
    /// The longest that its start, or one call, may take. The default is 120.
    pub timeout_seconds: Option<NonZeroU32>,
}

impl McpServer {
    /// The names of the user's variables, whose values count as keys.
    pub fn secret_variables(&self) -> impl Iterator<Item = &String> {
        let passed_on = self.env.iter().filter(|entry| !entry.contains('='));
        passed_on.chain(&self.key_env).chain(self.headers_env.values())
    }
}
