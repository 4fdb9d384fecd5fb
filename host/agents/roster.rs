//! Enrols agents: loads each one's plugin, and settles its grant, its settings and its model.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    LoadedAgent, Post,
    external::{self, Applicant, External},
    models::{self, DEFAULT_MODEL},
    plugins, tools,
};
use crate::{
    config::{self, Limits, Project},
    context::HostContext,
    error::{Error, Result},
    events::{Grant, Identity, Role},
    model,
    registry::{Plugin, Terms},
    runtime::{Engine, Scope},
};

/// Checks and compiles agents, so that a bad one is refused before any work starts.
pub struct Roster<'a> {
    pub(super) host: &'a HostContext,
    project: &'a Project,
    engine: Arc<Engine>,
    pub offline: bool,
    pub read_only: bool,
    /// The agents run elsewhere, so no key and no grant is needed here.
    pub for_workers: bool,
    clients: BTreeMap<String, Arc<model::Client>>,
    pub agents: BTreeMap<String, LoadedAgent>,
    /// The role and the agents of each post that has been filled.
    pub posts: BTreeMap<String, (Role, Vec<String>)>,
}

impl<'a> Roster<'a> {
    pub fn new(
        host: &'a HostContext,
        project: &'a Project,
        limits: &Limits,
        offline: bool,
    ) -> Result<Self> {
        Self::on(host.env.engine(1, limits)?.into(), host, project, offline)
    }

    pub fn on(
        engine: Arc<Engine>,
        host: &'a HostContext,
        project: &'a Project,
        offline: bool,
    ) -> Result<Self> {
        let (clients, agents, posts) = Default::default();
        let roster = Self {
            host,
            project,
            engine,
            offline,
            read_only: false,
            for_workers: false,
            clients,
            agents,
            posts,
        };
        // A mistyped table would otherwise be passed over in silence.
        for name in host.config.agents.keys().filter(|name| name.parse::<Role>().is_err()) {
            if host.config.agents[name].plugin.is_none() {
                plugins::find(host, name, name)?;
            }
        }
        Ok(roster)
    }

    /// Adds the agent with this name in the configuration, or this role or plugin.
    pub fn enrol(&mut self, name: &str, post: Post) -> Result<Role> {
        if !self.agents.contains_key(name) {
            self.enrol_plugin(name, plugins::plugin_of(self.host, name, self.offline)?, post)?;
        }
        let role = self.agents[name].identity.role;
        if post == Post::Stage && !role.reviews() {
            let message = format!("`{name}` is a review stage, and its role is {role}");
            return Err(Error::input(message, "list only reviewers in `review.stages`"));
        }
        Ok(role)
    }

    pub fn enrol_plugin(&mut self, name: &str, mut plugin: Plugin, post: Post) -> Result<()> {
        let mut agent = self.host.config.agents.get(name).cloned().unwrap_or_default();
        let role = plugins::role_of(self.host, name, &plugin, post)?;
        let allowed = plugin.allowed();
        let (asks, left) = (plugin.manifest.asks().clone(), allowed.asks().clone());
        plugin.manifest = allowed;
        let is_rival =
            agent.role.is_some() && !self.host.config.review.stages.contains(&name.into());
        if agent.paths.is_some() && (is_rival || !role.reviews()) {
            return Err(Error::input(
                format!("agent `{name}` has `paths`, which only a review stage can have"),
                format!("remove `paths` from [agents.{name}]"),
            ));
        }
        if self.offline && plugin.manifest.asks().has(Grant::CODING_CLI) {
            plugin = plugins::find(self.host, name, external::stand_in(name, role)?)?;
            agent.settings.retain(|key, _| plugin.manifest.settings.contains_key(key));
        }
        // `offline` takes away the model, and leaves `http`.
        let hosts = agent.grants.as_ref().map(|grants| grants.http.clone()).unwrap_or_default();
        agent.grants.take_if(|_| self.offline);
        let (settings, is_elsewhere) = (settings(name, &plugin, &agent)?, self.for_workers);
        let applicant = Applicant {
            name,
            plugin: &plugin.manifest,
            config: &agent,
            settings: &settings,
            is_elsewhere,
        };
        let external = External::new(self.host, &applicant)?;
        let (offline, read_only) = (self.offline, self.read_only);
        let mut grant = plugin.manifest.grant(Terms { role, offline, read_only });
        if !external.as_ref().is_some_and(|external| external.has_gateway) {
            grant.withdraw(Grant::GATEWAY);
        }
        let granted = agent.grants.as_ref().map_or(&[][..], |grants| &grants.mcp);
        if !granted.is_empty() && !grant.has(Grant::MCP) {
            return Err(Error::input(
                format!(
                    "agent `{name}` is granted MCP tools, and plugin `{}` takes none",
                    plugin.manifest.name
                ),
                format!(
                    "remove `mcp` from [agents.{name}.grants], or use a plugin that asks for `mcp`"
                ),
            ));
        }
        tools::check_grant(name, role, granted)?;
        grant.narrow(Grant::MCP, granted);
        tools::check_hosts(name, &grant, &hosts)?;
        grant.narrow(Grant::GRANTED_HTTP, &hosts);
        let servers = tools::servers(self.host, name, if is_elsewhere { &[] } else { granted })?;
        let (model, pays) =
            (agent.model.as_deref(), grant.has(Grant::MODEL) || grant.has(Grant::GATEWAY));
        let client = pays.then(|| self.client(name, model)).transpose()?;
        if let Some((external, client)) = external.as_ref().zip(client.as_ref()) {
            external.check_api(client.settings().api)?;
        }
        let identity = Identity {
            name: name.into(),
            role,
            plugin: plugin.manifest.name.clone(),
            version: plugin.manifest.version.clone(),
            sha256: plugin.digest.clone(),
            model: client.as_ref().map(|client| client.settings().name.clone()),
            external: external.is_some(),
        };
        let loaded = LoadedAgent {
            settings,
            external,
            servers,
            scope: Scope::new(&identity.plugin, role, &grant, self.project)?
                .restricted(&asks, &left)?,
            compiled: self.engine.load(&plugin)?,
            instructions: agent.instructions,
            identity,
            plugin,
            grant,
            client,
        };
        self.agents.insert(name.into(), loaded);
        Ok(())
    }

    fn client(&mut self, agent: &str, model: Option<&str>) -> Result<Arc<model::Client>> {
        let name = model.unwrap_or(DEFAULT_MODEL);
        if let Some(client) = self.clients.get(name) {
            return Ok(Arc::clone(client));
        }
        let client = models::client_for(self.host, name, self.for_workers);
        let client = Arc::new(client.map_err(|error| {
            Error::input(format!("agent `{agent}`: {error}"), error.fix().unwrap_or_default())
        })?);
        self.clients.insert(name.into(), Arc::clone(&client));
        Ok(client)
    }

    /// Each model and coding CLI in use, and where its key comes from.
    pub fn models(&self) -> Vec<String> {
        let externals = self.externals().filter(|it| it.is_apart).map(|it| it.disclosure.clone());
        self.own_models().into_iter().chain(externals).collect()
    }

    pub fn externals(&self) -> impl Iterator<Item = &External> {
        self.agents.values().filter_map(|agent| agent.external.as_ref())
    }

    /// The models that the host itself calls.
    pub fn own_models(&self) -> Vec<String> {
        let describe = |(name, client): (&String, &Arc<model::Client>)| {
            let (settings, access) = (client.settings(), client.access());
            let mut key =
                match access.key_variable.iter().chain(settings.headers_env.values()).next() {
                    _ if self.for_workers => "each worker's key".into(),
                    Some(variable) => format!("key from ${variable}"),
                    None => "no key".to_owned(),
                };
            if let Some((origin, variable)) = access.redirection().filter(|_| !self.for_workers) {
                key = format!("at {origin} from ${variable}, {key}");
            }
            let price = if settings.price.is_some() { "" } else { ", price unknown" };
            format!("{name} = {} ({}, {key}{price})", settings.name, settings.api)
        };
        self.clients.iter().map(describe).collect()
    }

    /// The user's money limit would be no limit if it could not count every call. A repository's
    /// cannot know each user's models, so it holds for those that have a price, also once raised.
    pub fn check_prices(&self, limits: &Limits) -> Result<()> {
        let shared = self.host.config.repository_dollars;
        if limits.dollars.is_none_or(|limit| shared.is_some_and(|shared| limit >= shared)) {
            return Ok(());
        }
        let mut uncounted = self.externals().filter(|it| it.is_apart && !it.has_gateway);
        if let Some(External { agent, .. }) = uncounted.next() {
            return Err(Error::input(
                format!("`limits.dollars` is set, and the host cannot price what `{agent}` spends"),
                "give it a `model` in place of a login or a key; or remove that limit, and set one \
                 with the CLI or its provider",
            ));
        }
        self.unpriced().next().map_or(Ok(()), |(name, fix)| {
            Err(Error::input(
                format!("`limits.dollars` is set, and model `{name}` has no price"),
                fix,
            ))
        })
    }

    /// Each model that has no price, and how to give it one.
    pub fn unpriced(&self) -> impl Iterator<Item = (&str, String)> {
        let unpriced = self.clients.iter().filter(|(_, client)| client.settings().price.is_none());
        let price = "`price = { input = …, output = … }`, in dollars per million tokens";
        unpriced.map(move |(name, _)| (name.as_str(), format!("add {price}, to [models.{name}]")))
    }
}

fn settings(name: &str, plugin: &Plugin, agent: &config::Agent) -> Result<Vec<(String, String)>> {
    let (known, plugin) = (&plugin.manifest.settings, &plugin.manifest.name);
    if let Some(unknown) = agent.settings.keys().find(|key| !known.contains_key(*key)) {
        return Err(Error::input(
            format!("plugin `{plugin}` has no setting `{unknown}`"),
            format!(
                "remove it from [agents.{name}.settings]; `triumvir plugin inspect {plugin}` lists the settings"
            ),
        ));
    }
    let mut values = Vec::new();
    for (key, setting) in known {
        let value = agent.settings.get(key).map(as_text).or_else(|| setting.default.clone());
        let value = value.ok_or_else(|| {
            Error::input(
                format!("plugin `{plugin}` needs the setting `{key}`"),
                format!("give it under [agents.{name}.settings]"),
            )
        })?;
        values.push((key.clone(), value));
    }
    Ok(values)
}

/// A list becomes one item a line.
fn as_text(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.clone(),
        toml::Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}
