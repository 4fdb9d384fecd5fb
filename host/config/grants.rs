//! `[agents.NAME.grants]`: what one agent's commands get beyond the sandbox. Only the user sets it.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Grants {
    pub network: bool,
    /// The folder in which a coding CLI keeps its login. It is writable, as tokens are renewed.
    pub login: Option<PathBuf>,
    /// `NAME` passes one of the user's variables on; `NAME=value` sets one.
    pub env: Vec<String>,
}

impl Grants {
    /// The names of the user's variables, whose values count as keys.
    pub fn passed_on(&self) -> impl Iterator<Item = &str> {
        self.env.iter().map(String::as_str).filter(|entry| !entry.contains('='))
    }
}
