//! Finds an agent's plugin, and the role in which it acts.

use std::collections::hash_map::Entry;

use super::Post;
use crate::{
    bundled,
    context::HostContext,
    error::{Error, Result},
    events::Role,
    registry::Plugin,
};

/// The plugin of the agent with this name in the configuration, or of this role or plugin.
pub fn plugin_of(host: &HostContext, name: &str, offline: bool) -> Result<Plugin> {
    let configured = host.config.agents.get(name).and_then(|agent| agent.plugin.as_deref());
    let plugin = match configured.unwrap_or(name) {
        "implementer" if offline => "literal",
        "reviewer" => "quality-reviewer",
        other => other,
    };
    find(host, name, plugin)
}

pub fn find(host: &HostContext, agent: &str, name: &str) -> Result<Plugin> {
    let is_trusted = host.config.agents.get(agent).is_some_and(|it| it.grants.is_some());
    let mut plugins = host.plugins.lock();
    Ok(match plugins.entry((name.into(), is_trusted)) {
        Entry::Occupied(known) => known.get().clone(),
        Entry::Vacant(new) => new.insert(read_plugin(host, agent, name, is_trusted)?).clone(),
    })
}

fn read_plugin(host: &HostContext, agent: &str, name: &str, is_trusted: bool) -> Result<Plugin> {
    if let Some(bytes) = bundled::find(name) {
        return Plugin::parse(host.env.imports.catalog, name, bytes.into());
    }
    // The repository's lock file does not choose which build gets the user's grants.
    let lock = if is_trusted { None } else { host.lock_file()? };
    host.env.registry().resolve(name, lock.as_deref()).map_err(|error| {
        if error.is_newer() {
            return error;
        }
        let fix = error.fix().unwrap_or_default();
        let fix = format!(
            "{fix}; or set `plugin` under [agents.{agent}]. The built-in agents are {}",
            bundled::NAMES.join(", ")
        );
        Error::input(format!("agent `{agent}`: {error}"), fix)
    })
}

pub fn role_of(host: &HostContext, name: &str, plugin: &Plugin, post: Post) -> Result<Role> {
    let declared = host.config.agents.get(name).and_then(|agent| agent.role);
    match (name.parse::<Role>().ok(), declared) {
        (Some(named), Some(declared)) if named != declared => Err(Error::input(
            format!("[agents.{name}] has the name of one role and declares another, {declared}"),
            "rename the table",
        )),
        (named, declared) => fitting_role(name, named.or(declared), plugin, post),
    }
}

fn fitting_role(name: &str, wanted: Option<Role>, plugin: &Plugin, post: Post) -> Result<Role> {
    let roles = &plugin.manifest.roles;
    let role = match wanted {
        Some(role) => Some(role).filter(|role| roles.contains(role)),
        None if post == Post::Stage && roles.contains(&Role::Reviewer) => Some(Role::Reviewer),
        None => roles.iter().copied().find(|role| post == Post::Task || role.reviews()),
    };
    role.ok_or_else(|| {
        let roles: Vec<_> = roles.iter().map(|role| role.name()).collect();
        Error::input(
            format!(
                "plugin `{}` cannot act as `{}`: its roles are {}",
                plugin.manifest.name,
                wanted.map_or(name, |role| role.name()),
                roles.join(", ")
            ),
            format!("choose another `plugin` under [agents.{name}]"),
        )
    })
}
