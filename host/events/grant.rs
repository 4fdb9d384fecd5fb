//! What an agent may do, by the keys of a manifest's `[capabilities]`.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a manifest asks for, or what is left of that under the role's ceiling.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Grant(Arc<IndexMap<String, Granted>>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Granted {
    Flag(bool),
    /// Globs or hosts.
    List(Vec<String>),
}

impl Granted {
    pub fn gives(&self) -> bool {
        match self {
            Self::Flag(given) => *given,
            Self::List(entries) => !entries.is_empty(),
        }
    }
}

impl From<IndexMap<String, Granted>> for Grant {
    fn from(entries: IndexMap<String, Granted>) -> Self {
        Self(entries.into())
    }
}

impl Grant {
    // The keys that decide what a dispatch is set up with.
    pub const READ: &str = "read";
    pub const WRITE: &str = "write";
    pub const HISTORY: &str = "history";
    pub const EXEC: &str = "exec";
    pub const CODING_CLI: &str = "coding_cli";
    pub const GATEWAY: &str = "gateway";
    pub const MCP: &str = "mcp";
    pub const SKILLS: &str = "skills";
    pub const KNOWLEDGE: &str = "knowledge";
    pub const MODEL: &str = "model";
    pub const HTTP: &str = "http";
    /// A manifest's flag, and in force the hosts that the user grants beside those of `http`.
    pub const GRANTED_HTTP: &str = "granted_http";

    pub fn has(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(Granted::gives)
    }

    pub fn list(&self, key: &str) -> &[String] {
        match self.0.get(key) {
            Some(Granted::List(entries)) => entries,
            _ => &[],
        }
    }

    /// The keys that give something.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, granted)| granted.gives()).map(|(key, _)| key.as_str())
    }

    pub fn withdraw(&mut self, key: &str) {
        match Arc::make_mut(&mut self.0).get_mut(key) {
            Some(Granted::Flag(given)) => *given = false,
            Some(Granted::List(entries)) => entries.clear(),
            None => {}
        }
    }

    /// Puts the user's list in place of a flag, or of a wider list.
    pub fn narrow(&mut self, key: &str, entries: &[String]) {
        if let Some(granted) = Arc::make_mut(&mut self.0).get_mut(key) {
            *granted = Granted::List(entries.into());
        }
    }

    /// The keys under which `less` gives something else.
    pub fn beyond(&self, less: &Self) -> Vec<String> {
        self.keys().filter(|&key| self.0.get(key) != less.0.get(key)).map(Into::into).collect()
    }

    pub fn needs_worktree(&self) -> bool {
        self.has(Self::READ) || self.has(Self::HISTORY)
    }
}

/// A key that gives nothing counts as absent, so grants compare across releases.
impl PartialEq for Grant {
    fn eq(&self, other: &Self) -> bool {
        self.keys().chain(other.keys()).all(|key| self.0.get(key) == other.0.get(key))
    }
}
