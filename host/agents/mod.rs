//! Who fills each role: plugins, their grants, their settings and their models.

mod external;
mod models;
pub mod plugins;
pub mod posts;
mod roster;
pub mod tools;

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    context::HostContext,
    error::{Error, Result},
    events::{Grant, Identity},
    model,
    pattern::pattern,
    registry::Plugin,
    runtime::{Compiled, Scope},
};
pub use external::External;
pub use roster::Roster;

pub struct LoadedAgent {
    pub identity: Identity,
    pub plugin: Plugin,
    pub compiled: Compiled,
    pub grant: Grant,
    pub scope: Scope,
    pub client: Option<Arc<model::Client>>,
    pub instructions: Option<String>,
    pub settings: Vec<(String, String)>,
    pub external: Option<External>,
    /// The MCP servers that its grant names.
    pub servers: BTreeMap<String, tools::ToolServer>,
}

impl LoadedAgent {
    /// Whether it needs the sandbox, for commands of its own or for an MCP server.
    pub fn runs_commands(&self) -> bool {
        let mut servers = self.servers.values();
        self.grant.has(Grant::EXEC)
            || servers.any(|it| matches!(it.way, tools::Way::Command { .. }))
    }
}

/// What an agent is wanted for, where its name does not say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Post {
    Task,
    Stage,
}

/// An entry of the list `env` in the table `setting`, as a name and a value.
fn variable(host: &HostContext, setting: &str, entry: &str) -> Result<(String, String)> {
    let (name, value) = match entry.split_once('=') {
        Some((name, value)) => (name, Some(value.to_owned())),
        None => (entry, host.variable(entry)),
    };
    // The entry is not quoted: it may be a key that was pasted in place of its name.
    if !pattern!(r"^[A-Za-z_][A-Za-z0-9_]*$").is_match(name) || entry.contains('\0') {
        return Err(Error::input(
            format!("{setting}.env holds an entry that is not a variable"),
            "write \"NAME\" or \"NAME=value\"",
        ));
    }
    let value = value.ok_or_else(|| {
        Error::input(
            format!("{setting}.env names {name}, which is not set"),
            format!("export {name}, or remove it there"),
        )
    })?;
    Ok((name.into(), value))
}
