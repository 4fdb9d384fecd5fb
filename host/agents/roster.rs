//! Who fills each role: a plugin, its grant, its settings and its model.

use std::{
    collections::{BTreeMap, hash_map::Entry},
    sync::{Arc, PoisonError},
};

use super::external::{self, External};
use crate::{
    bundled,
    config::{self, Project},
    context::Host,
    error::{Error, Result},
    events::{Grant, Identity, Role, Writes},
    model,
    registry::{Plugin, Registry},
    runtime::{Compiled, Engine, Scope},
};

const DEFAULT_MODEL: &str = "default";

pub struct Member {
    pub identity: Identity,
    pub plugin: Plugin,
    pub compiled: Compiled,
    pub grant: Grant,
    pub scope: Scope,
    pub client: Option<Arc<model::Client>>,
    pub instructions: Option<String>,
    pub settings: Vec<(String, String)>,
    pub external: Option<External>,
}

/// What an agent is wanted for, where its name does not say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Post {
    Task,
    Stage,
}

/// Checks and compiles agents, so that a bad one is refused before any work starts.
pub struct Roster<'a> {
    pub host: &'a Host,
    project: &'a Project,
    engine: Arc<Engine>,
    pub offline: bool,
    pub read_only: bool,
    /// The agents run elsewhere, so no key and no grant is needed here.
    pub for_workers: bool,
    clients: BTreeMap<String, Arc<model::Client>>,
    pub members: BTreeMap<String, Member>,
    /// The role and the agents of each post that has been filled.
    pub posts: BTreeMap<String, (Role, Vec<String>)>,
}

impl<'a> Roster<'a> {
    pub fn new(host: &'a Host, project: &'a Project, offline: bool) -> Result<Self> {
        Self::on(Engine::new(&host.around.dirs.cache)?.into(), host, project, offline)
    }

    pub fn on(
        engine: Arc<Engine>,
        host: &'a Host,
        project: &'a Project,
        offline: bool,
    ) -> Result<Self> {
        let (clients, members, posts) = Default::default();
        let roster = Self {
            host,
            project,
            engine,
            offline,
            read_only: false,
            for_workers: false,
            clients,
            members,
            posts,
        };
        // A mistyped table would otherwise be passed over in silence.
        for name in host.config.agents.keys().filter(|name| name.parse::<Role>().is_err()) {
            if host.config.agents[name].plugin.is_none() {
                host.plugin(name, name)?;
            }
        }
        Ok(roster)
    }

    /// Adds the agent with this name in the configuration, or this role or plugin.
    pub fn enrol(&mut self, name: &str, post: Post) -> Result<Role> {
        if !self.members.contains_key(name) {
            self.enrol_plugin(name, self.host.plugin_of(name, self.offline)?, post)?;
        }
        let role = self.members[name].identity.role;
        if post == Post::Stage && !role.reviews() {
            let message = format!("`{name}` is a review stage, and its role is {role}");
            return Err(Error::input(message, "list only reviewers in `review.stages`"));
        }
        Ok(role)
    }

    pub fn enrol_plugin(&mut self, name: &str, mut plugin: Plugin, post: Post) -> Result<()> {
        let mut agent = self.host.config.agents.get(name).cloned().unwrap_or_default();
        let role = self.host.role_of(name, &plugin, post)?;
        if self.offline && plugin.manifest.name == external::PLUGIN {
            plugin = self.host.plugin(name, external::stand_in(name, role)?)?;
            agent.settings.retain(|key, _| plugin.manifest.settings.contains_key(key));
        }
        let grants = agent.grants.take().filter(|_| !self.offline);
        let settings = settings(name, &plugin, &agent)?;
        let external = if self.for_workers { External::on_workers } else { External::new };
        let external = external(self.host, name, &plugin.manifest.name, &settings, grants)?;
        let mut grant = plugin.manifest.capabilities.clone();
        grant.model &= !self.offline;
        grant.scheduler &= role == Role::Meta;
        grant.exec &= grant.read.iter().any(|glob| glob == "**");
        if self.read_only || role.writes() == Writes::Nothing {
            grant.write.clear();
        }
        let client = grant.model.then(|| self.client(name, agent.model.as_deref())).transpose()?;
        let identity = Identity {
            name: name.into(),
            role,
            plugin: plugin.manifest.name.clone(),
            version: plugin.manifest.version.clone(),
            sha256: plugin.digest.clone(),
            model: client.as_ref().map(|client| client.settings().name.clone()),
            external: external.is_some(),
        };
        let member = Member {
            settings,
            external,
            scope: Scope::new(&identity.plugin, role, &grant, self.project)?,
            compiled: self.engine.load(&plugin)?,
            instructions: agent.instructions,
            identity,
            plugin,
            grant,
            client,
        };
        self.members.insert(name.into(), member);
        Ok(())
    }

    fn client(&mut self, agent: &str, model: Option<&str>) -> Result<Arc<model::Client>> {
        let name = model.unwrap_or(DEFAULT_MODEL);
        if let Some(client) = self.clients.get(name) {
            return Ok(Arc::clone(client));
        }
        let client = match self.for_workers {
            true => self.host.keyless_model(name),
            false => self.host.model(name),
        };
        let client = Arc::new(client.map_err(|error| {
            Error::input(format!("agent `{agent}`: {error}"), error.fix().unwrap_or_default())
        })?);
        self.clients.insert(name.into(), Arc::clone(&client));
        Ok(client)
    }

    /// Each model and coding CLI in use, and where its key comes from.
    pub fn models(&self) -> Vec<String> {
        let externals = self.externals().map(|external| external.disclosure.clone());
        self.own_models().into_iter().chain(externals).collect()
    }

    pub fn externals(&self) -> impl Iterator<Item = &External> {
        self.members.values().filter_map(|member| member.external.as_ref())
    }

    /// The models that the host itself calls.
    pub fn own_models(&self) -> Vec<String> {
        let describe = |(name, client): (&String, &Arc<model::Client>)| {
            let settings = client.settings();
            let key =
                settings.key_variable().map_or("no key".into(), |name| format!("key from ${name}"));
            let key = if self.for_workers { "each worker's key".into() } else { key };
            let price = if settings.price.is_some() { "" } else { ", price unknown" };
            format!("{name} = {} ({}, {key}{price})", settings.name, settings.api)
        };
        self.clients.iter().map(describe).collect()
    }

    /// A money limit that could not count every call would be no limit.
    pub fn check_prices(&self) -> Result<()> {
        if let Some(External { agent, .. }) = self.externals().next() {
            return Err(Error::input(
                format!("`limits.dollars` is set, and the host cannot price what `{agent}` spends"),
                "remove that limit, and set one with the CLI or its provider",
            ));
        }
        let unpriced = self.clients.iter().find(|(_, client)| client.settings().price.is_none());
        unpriced.map_or(Ok(()), |(name, _)| {
            Err(Error::input(
                format!("`limits.dollars` is set, and model `{name}` has no price"),
                format!("add `price = {{ input = …, output = … }}`, in dollars per million tokens, to [models.{name}]"),
            ))
        })
    }
}

impl Host {
    /// The plugin of the agent with this name in the configuration, or of this role or plugin.
    pub fn plugin_of(&self, name: &str, offline: bool) -> Result<Plugin> {
        let configured = self.config.agents.get(name).and_then(|agent| agent.plugin.as_deref());
        let plugin = match configured.unwrap_or(name) {
            "implementer" if offline => "literal",
            "reviewer" => "quality-reviewer",
            other => other,
        };
        self.plugin(name, plugin)
    }

    fn plugin(&self, agent: &str, name: &str) -> Result<Plugin> {
        let is_trusted = self.config.agents.get(agent).is_some_and(|it| it.grants.is_some());
        let mut plugins = self.plugins.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(match plugins.entry((name.into(), is_trusted)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(self.read_plugin(agent, name, is_trusted)?).clone(),
        })
    }

    fn read_plugin(&self, agent: &str, name: &str, is_trusted: bool) -> Result<Plugin> {
        if let Some(bytes) = bundled::find(name) {
            return Plugin::parse(name, bytes.into());
        }
        // The repository's lock file does not choose which build gets the user's grants.
        let lock = if is_trusted { None } else { self.lock_file()? };
        Registry::new(&self.around.dirs.data).resolve(name, lock.as_deref()).map_err(|error| {
            let fix = error.fix().unwrap_or_default();
            let fix = format!(
                "{fix}; or set `plugin` under [agents.{agent}]. The built-in agents are {}",
                bundled::NAMES.join(", ")
            );
            Error::input(format!("agent `{agent}`: {error}"), fix)
        })
    }

    pub fn role_of(&self, name: &str, plugin: &Plugin, post: Post) -> Result<Role> {
        let declared = self.config.agents.get(name).and_then(|agent| agent.role);
        match (name.parse::<Role>().ok(), declared) {
            (Some(named), Some(declared)) if named != declared => Err(Error::input(
                format!(
                    "[agents.{name}] has the name of one role and declares another, {declared}"
                ),
                "rename the table",
            )),
            (named, declared) => role_of(name, named.or(declared), plugin, post),
        }
    }

    /// The provider's name for the model that an agent would get.
    pub fn model_name(&self, model: Option<&str>) -> Option<String> {
        let configured = self.config.models.get(model.unwrap_or(DEFAULT_MODEL)).cloned();
        let has_usual = model.is_none() && self.variable("ANTHROPIC_API_KEY").is_some();
        let usual = || has_usual.then(model::Settings::anthropic_default);
        configured.or_else(usual).map(|settings| settings.name)
    }

    /// For a model's name and price. Nothing is sent through it.
    fn keyless_model(&self, name: &str) -> Result<model::Client> {
        let usual = || (name == DEFAULT_MODEL).then(model::Settings::anthropic_default);
        match self.config.models.get(name).cloned().or_else(usual) {
            Some(settings) => model::Client::new(settings, Some("unused".into())),
            None => self.model(name),
        }
    }

    /// A client for `[models.NAME]`, with its key.
    pub fn model(&self, name: &str) -> Result<model::Client> {
        let settings = match self.config.models.get(name) {
            Some(settings) => settings.clone(),
            None if name == DEFAULT_MODEL && self.variable("ANTHROPIC_API_KEY").is_some() => {
                model::Settings::anthropic_default()
            }
            None => {
                let own = self.around.dirs.config.join("config.toml");
                let table = format!("add [models.{name}] to {}", own.display());
                return Err(match name {
                    DEFAULT_MODEL => Error::input(
                        "no model is configured",
                        format!("set ANTHROPIC_API_KEY, or {table}, or use --offline"),
                    ),
                    _ => Error::input(format!("no model named `{name}` is configured"), table),
                });
            }
        };
        settings.check()?;
        let key = settings.key_variable().map(|variable| {
            self.variable(variable).ok_or_else(|| {
                let message =
                    format!("model `{name}` takes its key from {variable}, which is not set");
                Error::input(message, format!("export {variable}, or use --offline"))
            })
        });
        let key = key.transpose()?;
        model::Client::new(settings, key)
    }
}

fn role_of(name: &str, wanted: Option<Role>, plugin: &Plugin, post: Post) -> Result<Role> {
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
