//! `[agents.NAME.grants]`: what one agent gets beyond the sandbox. Only the user sets it.

use std::path::PathBuf;

use serde::Deserialize;

use crate::web::Network;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Grants {
    /// The hosts that its commands may reach, or with `true` the whole network.
    pub network: Network,
    /// The folder in which a coding CLI keeps its login. It is writable, as tokens are renewed.
    pub login: Option<PathBuf>,
    /// `NAME` passes one of the user's variables on; `NAME=value` sets one.
    pub env: Vec<String>,
    /// The tools of `[mcp.NAME]`: all as `NAME`, or one as `NAME.TOOL`.
    pub mcp: Vec<String>,
    /// Further hosts for the agent's own requests, if its manifest has `granted_http`.
    pub http: Vec<String>,
    /// The provider's own tools that a coding CLI may use through the gateway, such as `web_search`.
    pub provider_tools: Vec<String>,
}

impl Grants {
    /// Whether it gives MCP tools or hosts to the agent itself, and nothing to its commands.
    pub fn is_only_tools(&self) -> bool {
        let (mcp, http) = (self.mcp.clone(), self.http.clone());
        *self != Self::default() && *self == Self { mcp, http, ..Self::default() }
    }

    /// The names of the user's variables, whose values count as keys.
    pub fn passed_on(&self) -> impl Iterator<Item = &str> {
        self.env.iter().map(String::as_str).filter(|entry| !entry.contains('='))
    }
}
