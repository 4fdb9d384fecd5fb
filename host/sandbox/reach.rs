//! What a command may reach over a network, and whether the back end can hold it to that.

use std::net::{Ipv4Addr, TcpListener};

use super::{AllowedBy, Door, Sandbox, door, request::Confinement};
use crate::{
    error::{Doing, Error, Result},
    web::Network,
};

/// What a command may reach beyond `sandbox.network`, and the setting that says so.
#[derive(Debug, Clone, PartialEq)]
pub struct Reach {
    pub network: Network,
    pub setting: String,
}

impl Default for Reach {
    fn default() -> Self {
        Self { network: Network::None, setting: AllowedBy::Network.to_string() }
    }
}

impl Sandbox {
    /// Fails for a list of hosts that a command could get around.
    pub fn enforces(&self, reach: &Reach) -> Result<()> {
        if self.has_mounts() || self.network_of(reach).hosts().is_none() {
            return Ok(());
        }
        let (cause, fix) = self.no_private_network();
        let setting = &reach.setting;
        Err(Error::input(
            format!("`{setting}` lists hosts, which takes a private network, and {cause}"),
            format!("{fix}; or set it to true, which grants every host"),
        ))
    }

    /// All that a command with this grant of its own may reach.
    pub fn network_of(&self, reach: &Reach) -> Network {
        reach.network.with(&self.settings.network)
    }

    /// Where a command can call the host. Under Landlock that takes the whole network.
    pub fn door(&self, reach: &Reach) -> Result<Option<Door>> {
        if self.confinement != Confinement::None && self.network_of(reach) != Network::Whole {
            return Ok(self
                .has_mounts()
                .then_some(Door { address: door::PRIVATE, listener: None }));
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).doing("listen on loopback")?;
        let address = listener.local_addr().doing("listen on loopback")?;
        Ok(Some(Door { address, listener: Some(listener) }))
    }

    /// Anywhere else, a service would take a port of this machine, or tests would reach the user's own.
    pub(super) fn check_private_network(&self, has_network: bool) -> Result<()> {
        if self.has_mounts() && !has_network {
            return Ok(());
        }
        let (cause, fix) = self.no_private_network();
        Err(Error::input(format!("[services] need a private network, and {cause}"), fix))
    }

    /// Why a command has none, and the fix.
    pub fn no_private_network(&self) -> (&'static str, &'static str) {
        match self.confinement {
            Confinement::Bubblewrap(_) => (
                "commands have this machine's",
                "remove `network = true` under [sandbox] in your own configuration",
            ),
            Confinement::Landlock => (
                "Landlock has none",
                "install bubblewrap, and leave `backend` under [sandbox] at \"auto\"",
            ),
            Confinement::None => ("there is none without the sandbox", "leave out --unsandboxed"),
        }
    }
}
