//! Whether a plugin's name, roles, manifest and real imports agree with one another.
//!
//! The runtime denies whatever was not granted in any case. These checks make sure that the list
//! which the user consents to is the whole story, and that none of it is out of a role's reach.

use super::{Barred, Manifest, Plugin, Terms};
use crate::{
    bundled,
    error::{Error, Result},
};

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
        for request in capabilities.requests() {
            let each = roles.iter().map(|&role| (request.ceiling)(self, Terms::widest(role)));
            if let Some(Barred { asks, fix }) = each.reduce(Option::and).flatten() {
                let message = format!("plugin `{name}` asks to {asks}");
                return Err(Error::input(message, format!("its author must {fix}")));
            }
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
