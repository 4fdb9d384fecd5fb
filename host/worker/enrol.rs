//! Makes a job's agent anew on the worker, from its own user's plugins, models and grants.

use super::{Worker, uplink::ask_only};
use crate::{
    agents::{LoadedAgent, Post, Roster, plugins},
    bundled,
    cluster::Link,
    config::Agent,
    context::HostContext,
    error::{Error, Result},
    events::Identity,
    executors::workers::{Ask, Dispatch, Job},
    files, hash,
    registry::Plugin,
    text,
};

impl Worker {
    pub async fn enrol(&self, job: &Job, wanted: &Dispatch, link: &Link) -> Result<LoadedAgent> {
        let (name, mut config) = (&wanted.agent.name, self.host.config.clone());
        // Whoever chooses what an agent runs has that agent's grants, so then the run does not.
        let own = config.agents.remove(name).filter(|agent| agent.grants.is_some() && !job.offline);
        let is_own = own.is_some();
        let settings = wanted.carrier.settings.iter().cloned().map(|(key, it)| (key, it.into()));
        let theirs = Agent {
            plugin: Some(wanted.agent.plugin.clone()),
            model: wanted.model.clone(),
            settings: settings.collect(),
            ..Agent::default()
        };
        let agent = Agent { role: Some(wanted.agent.role), ..own.unwrap_or(theirs) };
        config.agents = [(name.clone(), agent)].into();
        let host = HostContext::without_repository(self.host.env.clone(), config);

        let plugin = match is_own {
            true => plugins::plugin_of(&host, name, false)?,
            false => self.plugin(&wanted.agent, link).await?,
        };
        let mut roster = Roster::on(self.engine.clone(), &host, &job.project, job.offline)?;
        // Compiling can take seconds.
        files::aside(|| roster.enrol_plugin(name, plugin, Post::Task))?;
        roster.check_prices(&self.limits)?;
        let loaded = roster.agents.into_values().next();
        let loaded = loaded.ok_or_else(|| Error::unexpected("the agent was not enrolled"))?;
        check_same(&loaded, wanted).map(|()| loaded)
    }

    /// The very build that the run has: built in, installed, or sent if the user allows that.
    async fn plugin(&self, agent: &Identity, link: &Link) -> Result<Plugin> {
        let (name, sha256) = (text::line(&agent.plugin), &agent.sha256);
        if let Some(bytes) = bundled::find(&name).filter(|bytes| hash::digest(bytes) == *sha256) {
            return Plugin::parse(self.host.env.imports.catalog, &name, bytes.into());
        }
        if let Some(plugin) = self.host.env.registry().find(&name, sha256)? {
            return Ok(plugin);
        }
        if !self.options.allow_plugins {
            return Err(Error::input(
                format!("plugin `{name}` with sha256 {sha256:.12} is not installed here"),
                "install that build there, or start the worker with --allow-plugins",
            ));
        }
        let object: String = ask_only(link, Ask::Plugin).await?.value;
        let bytes = self.nats.fetch(&object).await?;
        if hash::digest(&bytes) != *sha256 {
            return Err(Error::unexpected(format!("plugin `{name}` arrived with another digest")));
        }
        Plugin::parse(self.host.env.imports.catalog, &name, bytes.into())
    }
}

/// No step runs with another model, plugin or grant than the run's record names.
pub fn check_same(agent: &LoadedAgent, wanted: &Dispatch) -> Result<()> {
    let (here, there, name) = (&agent.identity, &wanted.agent, &wanted.agent.name);
    if here.model != there.model {
        let [here, there] = [here, there].map(|it| it.model.as_deref().unwrap_or("none"));
        let table = wanted.model.as_deref().unwrap_or("default");
        return Err(Error::input(
            format!("`{name}` would get the model {here} here, and the run names {there}"),
            format!("give [models.{table}] the same `name` on both machines"),
        ));
    }
    if (here, &agent.grant, &agent.settings)
        != (there, &wanted.carrier.grant, &wanted.carrier.settings)
    {
        return Err(Error::input(
            format!("`{name}` has another plugin, settings or grants here than in the run"),
            format!(
                "give both machines the same [agents.{name}], with `grants` in both or neither, \
                 and the same `triumvir plugin restrict`"
            ),
        ));
    }
    Ok(())
}
