//! What a session needs, checked and made ready before anything is recorded.

use std::{collections::BTreeMap, sync::Arc};

use super::{Coordinator, SessionSettings, SetupGrant, consent::allow_setup};
use crate::{
    agents::LoadedAgent,
    context::{HostContext, Options},
    error::Result,
    git::Repo,
    sandbox::Sandbox,
    web::Web,
};

pub struct Resources {
    pub agents: BTreeMap<String, LoadedAgent>,
    pub repo: Result<Repo>,
    /// Absent when nothing can run a command.
    pub sandbox: Option<Sandbox>,
    pub setup: Option<SetupGrant>,
    pub web: Web,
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
        Ok(Self { agents, repo, sandbox: None, setup: None, web, coordinator: None })
    }

    /// Gets the sandbox, and the consent to setup.
    pub fn allow_commands(
        &mut self,
        host: &HostContext,
        settings: &mut SessionSettings,
        options: &Options,
    ) -> Result<()> {
        let sandbox = self.sandbox.insert(host.sandbox(options.unsandboxed)?);
        settings.protection = Some(sandbox.protection());
        let (setup, changed) = (options.allow_setup, options.allow_new_dependencies);
        let allow = |command| allow_setup(host, command, setup, changed);
        self.setup = settings.project.setup.as_deref().map(allow).transpose()?;
        Ok(())
    }
}
