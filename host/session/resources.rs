//! What a session needs, checked and made ready before anything is recorded.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use super::{
    Coordinator, SessionSettings, SetupGrant,
    consent::{Asked, allow_setup},
};
use crate::{
    agents::{LoadedAgent, tools::Way},
    context::{HostContext, Options},
    error::{Error, Result},
    events::Grant,
    git::Repo,
    sandbox::{Reach, Sandbox},
    web::Web,
};

pub struct Resources {
    pub agents: BTreeMap<String, LoadedAgent>,
    pub repo: Result<Repo>,
    /// Absent when nothing can run a command.
    pub sandbox: Option<Sandbox>,
    pub setup: Option<SetupGrant>,
    /// What the checks that have a grant may reach, by name.
    pub check_networks: BTreeMap<String, Reach>,
    pub web: Web,
    /// The user's.
    pub home: Option<PathBuf>,
    pub cache: PathBuf,
    /// Only on a worker.
    pub coordinator: Option<Arc<dyn Coordinator>>,
}

impl Resources {
    /// Has no sandbox and no consent to setup yet.
    pub fn new(host: &HostContext, agents: BTreeMap<String, LoadedAgent>) -> Result<Self> {
        let credentials = host.config.credentials.iter();
        let web =
            Web::new(credentials.map(|(name, table)| {
                (name.clone(), table.clone(), host.variable(&table.key_env))
            }))?
            .with_endpoints(&host.config.endpoints)?;
        let repo = host.repo().cloned();
        let (home, check_networks) = (host.variable("HOME").map(Into::into), BTreeMap::new());
        Ok(Self {
            agents,
            repo,
            sandbox: None,
            setup: None,
            check_networks,
            web,
            home,
            cache: host.env.dirs.cache.clone(),
            coordinator: None,
        })
    }

    /// Gets the sandbox, and the consent to setup.
    pub fn allow_commands(
        &mut self,
        host: &HostContext,
        settings: &mut SessionSettings,
        options: &Options,
    ) -> Result<()> {
        let sandbox = host.sandbox(options.unsandboxed)?.shared_by(settings.jobs);
        let sandbox = self.sandbox.insert(sandbox);
        settings.protection = Some(sandbox.protection());
        let (allow, new_dependencies) = (options.allow_setup, options.allow_new_dependencies);
        let allow = |it| allow_setup(host, it, Asked { allow, new_dependencies, network: None });
        self.setup = settings.project.setup.as_deref().map(allow).transpose()?;
        self.check_networks = host.config.check_networks();
        self.check_networks.retain(|check, _| settings.named(check).is_some());
        self.check_reach()
    }

    /// Fails if the sandbox cannot give a command just what it is granted.
    pub fn check_reach(&self) -> Result<()> {
        let Some(sandbox) = &self.sandbox else { return Ok(()) };
        let setup = self.setup.as_ref().map(SetupGrant::reach);
        setup.iter().chain(self.check_networks.values()).try_for_each(|it| sandbox.enforces(it))?;
        self.agents.values().try_for_each(|agent| check_agent(sandbox, agent))
    }
}

pub fn check_agent(sandbox: &Sandbox, agent: &LoadedAgent) -> Result<()> {
    for server in agent.servers.values() {
        if let Way::Command { reach, .. } = &server.way {
            sandbox.enforces(reach)?;
        }
    }
    let Some(external) = &agent.external else { return Ok(()) };
    sandbox.enforces(&external.reach)?;
    let program = external.program.as_ref().filter(|_| external.acp.is_some());
    if let Some(program) = program.filter(|program| sandbox.find_program(program).is_none()) {
        let name = &external.agent;
        return Err(Error::input(
            format!("agent `{name}` runs `{program}`, which is not on PATH"),
            format!("install it, or correct `acp` under [agents.{name}.settings]"),
        ));
    }
    let needs = match (external.has_gateway, agent.grant.has(Grant::MCP) && external.acp.is_some())
    {
        (true, _) => "the model gateway",
        (_, true) => "its MCP tools",
        _ => return Ok(()),
    };
    sandbox.door(&external.reach)?.map(drop).ok_or_else(|| {
        let ((cause, fix), name) = (sandbox.no_private_network(), &external.agent);
        Error::input(
            format!("agent `{name}` reaches {needs} through a private network, and {cause}"),
            format!("{fix}; or set `network = true` under [agents.{name}.grants], which grants every host"),
        )
    })
}
