//! Whether a plugin's name, roles, manifest and real imports agree with one another.
//!
//! The runtime denies whatever was not granted in any case. These checks make sure that the list
//! which the user consents to is the whole story, and that none of it is out of a role's reach.

use super::{Capabilities, Manifest, Plugin};
use crate::{
    bundled,
    error::{Error, Result},
    events::{Role, Writes},
};

impl Capabilities {
    /// The interfaces of `triumvir:agent` that a plugin with these capabilities may import.
    pub fn interfaces(&self) -> Vec<&'static str> {
        let Self { read, write, history, exec, model, http, broker, knowledge, scheduler } = self;
        let asked = [
            ("types", true),
            ("briefing", true),
            ("log", true),
            ("field", true),
            ("workspace", !read.is_empty() || !write.is_empty()),
            ("history", *history),
            ("exec", *exec),
            ("model", *model),
            ("http", !http.is_empty()),
            ("broker", *broker),
            ("knowledge", *knowledge),
            ("scheduler", *scheduler),
        ];
        asked.into_iter().filter_map(|(interface, asked)| asked.then_some(interface)).collect()
    }
}

impl Manifest {
    /// Checks the name, and the capabilities against the roles' ceilings.
    pub fn vet(&self) -> Result<()> {
        let Self { name, roles, capabilities, .. } = self;
        if bundled::NAMES.contains(&name.as_str()) {
            return Err(Error::input(
                format!("`{name}` is the name of a built-in agent"),
                "give the plugin another name; it can still fill that agent's role",
            ));
        }
        if !capabilities.write.is_empty() && roles.iter().all(|r| r.writes() == Writes::Nothing) {
            let roles: Vec<_> = roles.iter().map(|role| role.name()).collect();
            return Err(Error::input(
                format!("plugin `{name}` asks to write files, which no {} may", roles.join(" or ")),
                "its author must remove `write` from plugin.toml",
            ));
        }
        if capabilities.scheduler && !roles.contains(&Role::Meta) {
            return Err(Error::input(
                format!("plugin `{name}` asks to add tasks, which only the role meta may"),
                "its author must remove `scheduler` from plugin.toml",
            ));
        }
        if capabilities.exec && !capabilities.read.iter().any(|glob| glob == "**") {
            return Err(Error::input(
                format!(
                    "plugin `{name}` asks to run commands, which see every file, but not to read them"
                ),
                "its author must set `read = [\"**\"]` in plugin.toml, or remove `exec`",
            ));
        }
        Ok(())
    }
}

impl Plugin {
    /// Checks the manifest, and that the component imports nothing that it leaves out.
    pub fn vet(&self) -> Result<()> {
        self.manifest.vet()?;
        let declared = self.manifest.capabilities.interfaces();
        let mut undeclared = self.interfaces()?;
        undeclared.retain(|interface| !declared.contains(interface));
        if undeclared.is_empty() {
            return Ok(());
        }
        Err(Error::input(
            format!(
                "plugin `{}` imports `{}`, which its manifest does not ask for",
                self.manifest.name,
                undeclared.join("`, `")
            ),
            "its author must ask under [capabilities] in plugin.toml, or stop using it, and run \
             `triumvir plugin build`",
        ))
    }
}
