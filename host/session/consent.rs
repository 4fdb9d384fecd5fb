//! The user's consent to a setup command, and to what it may reach.

use std::{os::unix::ffi::OsStrExt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    context::HostContext,
    error::{Doing, Error, Result},
    files, hash,
    sandbox::Reach,
    text,
    web::Network,
};

/// Consent to one command in one repository.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetupGrant {
    version: u32,
    repository: String,
    pub command: String,
    /// It may also run on dependencies that an agent has changed.
    pub new_dependencies: bool,
    /// The hosts that the user agreed to. Without a list, it is the whole network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hosts: Option<Vec<String>>,
    /// Those, and what `setup.network` says.
    #[serde(skip)]
    pub network: Network,
}

/// What the flags agree to.
pub struct Asked {
    pub allow: bool,
    pub new_dependencies: bool,
    /// In place of what was agreed to before.
    pub network: Option<Network>,
}

impl SetupGrant {
    /// One that is not remembered.
    pub fn once(command: &str, network: Network) -> Self {
        let (repository, command) = (String::new(), command.into());
        Self { version: 1, repository, command, new_dependencies: true, hosts: None, network }
    }

    /// The flag is the consent, and a list that the user has for this command still holds.
    pub fn for_replay(host: &HostContext, command: &str, has_network: bool) -> Self {
        let listed = setup_grant(host, command).ok().flatten().and_then(|grant| grant.hosts);
        Self::once(command, network(host, listed).within(&has_network.into()))
    }

    pub fn reach(&self) -> Reach {
        Reach { network: self.network.clone(), setting: "setup.network".into() }
    }
}

fn network(host: &HostContext, agreed: Option<Vec<String>>) -> Network {
    match (host.config.setup.network.clone(), agreed.map(Network::Hosts)) {
        (Some(set @ Network::Hosts(_)), Some(agreed)) => set.with(&agreed),
        (set, agreed) => set.or(agreed).unwrap_or(Network::Whole),
    }
}

fn grant_path(host: &HostContext, command: &str) -> Result<PathBuf> {
    let key = [host.repo()?.common_dir().as_os_str().as_bytes(), command.as_bytes()].join(&0);
    Ok(host.env.dirs.data.join("setup-grants").join(hash::digest(&key) + ".json"))
}

/// What the user has already allowed. A file that cannot be read allows nothing.
pub fn setup_grant(host: &HostContext, command: &str) -> Result<Option<SetupGrant>> {
    let stored = files::read(&grant_path(host, command)?).unwrap_or_default();
    let grant =
        serde_json::from_slice(&stored).ok().filter(|it: &SetupGrant| it.command == command);
    Ok(grant.map(|grant| SetupGrant { network: network(host, grant.hosts.clone()), ..grant }))
}

/// Gets consent from the flags, from memory or by asking, and remembers it.
pub fn allow_setup(host: &HostContext, command: &str, asked: Asked) -> Result<SetupGrant> {
    let known = setup_grant(host, command)?;
    let hosts = match &asked.network {
        Some(network) => network.hosts().map(Vec::from),
        None => known.as_ref().and_then(|grant| grant.hosts.clone()),
    };
    let network = network(host, hosts.clone());
    let mut new_dependencies =
        asked.new_dependencies || known.as_ref().is_some_and(|grant| grant.new_dependencies);
    if !asked.allow && !new_dependencies && known.is_none() {
        let shown = text::line(command);
        let (with, would): (String, String) = match &network {
            Network::Whole => ("with the network".into(), "have the network".into()),
            some => (format!("and may reach {some}"), format!("reach {some}")),
        };
        let question =
            format!("The setup command `{shown}` runs in the sandbox, {with}. Allow it?");
        let Some(ask) = host.env.ask.filter(|ask| ask(&question)) else {
            return Err(Error::input(
                format!("the setup command `{shown}` would {would}, and you have not allowed that"),
                "pass --allow-setup once; add --allow-new-dependencies to let it also fetch \
                 what an agent adds",
            ));
        };
        new_dependencies = ask("Also run it when an agent has changed the project's dependencies?");
    }
    let (repository, command) = (host.repo()?.common_dir().display().to_string(), command.into());
    let grant = SetupGrant { version: 1, repository, command, new_dependencies, hosts, network };
    if known.as_ref() != Some(&grant) {
        let json = serde_json::to_vec_pretty(&grant).doing("encode a grant")?;
        files::write_private(&grant_path(host, &grant.command)?, &json)?;
    }
    Ok(grant)
}
