//! Posts: the roles and agents that tasks name, who can fill each, and how they have done before.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::{Post, models, plugins, roster::Roster};
use crate::{
    context::{HostContext, past_stats},
    error::{Error, Result},
    events::{Assignment, Candidate, Grant, Identity, Role, TrackRecord, Work},
    store::IterId,
    team::pool::Pool,
};

#[derive(Deserialize)]
struct Stats {
    agents: HashMap<String, Past>,
}

#[derive(Deserialize)]
struct Past {
    #[serde(flatten)]
    identity: Identity,
    record: TrackRecord,
}

/// The agents that declare this role, if it is one. A table of the role's own name joins them.
fn agents_at(host: &HostContext, post: &str) -> Vec<String> {
    let agents = &host.config.agents;
    let declares = |name: &&String| agents[*name].role.is_some_and(|role| role.name() == post);
    let mut pool: Vec<_> = agents.keys().filter(declares).cloned().collect();
    if pool.is_empty() || (agents.contains_key(post) && !pool.iter().any(|name| name == post)) {
        pool.insert(0, post.into());
    }
    pool
}

/// The role of a post. It fails if one of its agents is not there, or cannot have that role.
pub fn role_at(host: &HostContext, post: &str) -> Result<Role> {
    let mut role = Role::Worker;
    for name in agents_at(host, post) {
        role = plugins::role_of(host, &name, &plugins::plugin_of(host, &name, false)?, Post::Task)?;
    }
    Ok(role)
}

/// Whether the agent could be a review stage.
pub fn can_review(host: &HostContext, name: &str) -> bool {
    let role = |plugin| plugins::role_of(host, name, &plugin, Post::Stage);
    plugins::plugin_of(host, name, false).and_then(role).is_ok_and(Role::reviews)
}

/// Who would get a post's first task, and the grounds if there is a choice.
pub fn first_choice(host: &HostContext, post: &str) -> Result<(String, Option<Assignment>)> {
    let pool = agents_at(host, post);
    if let [only] = pool.as_slice() {
        return Ok((only.clone(), None));
    }
    let mut ranked = Pool::default();
    for candidate in candidates(host, &pool, false, &past(host, None))? {
        ranked.put(&candidate.agent, candidate.rival(1));
    }
    let choice = ranked.choose(&[]);
    Ok((choice.as_ref().map_or(post, |choice| &choice.chosen.agent).into(), choice))
}

fn candidates(
    host: &HostContext,
    pool: &[String],
    offline: bool,
    past: &[Past],
) -> Result<Vec<Candidate>> {
    let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
    past.iter().for_each(|it| by_name.entry(&it.identity.name).or_default().push(it));
    let candidate = |name: &String| {
        let (agent, plugin) =
            (host.config.agents.get(name), plugins::plugin_of(host, name, offline)?);
        let model = models::model_name(host, agent.and_then(|agent| agent.model.as_deref()));
        let model = model.filter(|_| plugin.manifest.asks().has(Grant::MODEL) && !offline);
        let mut record = TrackRecord::default();
        for Past { identity: was, record: earned } in by_name.get(name).into_iter().flatten() {
            if (&was.plugin, &was.model) == (&plugin.manifest.name, &model) {
                record += *earned;
            }
        }
        let instances = agent.and_then(|agent| agent.instances).map(usize::from);
        Ok(Candidate { agent: name.clone(), instances, record })
    };
    pool.iter().map(candidate).collect()
}

/// The agents in the latest stats.
fn past(host: &HostContext, except: Option<&IterId>) -> Vec<Past> {
    let recent = past_stats::<Stats>(host, except);
    recent.into_iter().flat_map(|stats| stats.agents.into_values()).collect()
}

impl Roster<'_> {
    /// Enrols every agent that can fill a post.
    pub fn fill(&mut self, post: &str, kind: Post) -> Result<Role> {
        if let (Some(&(role, _)), Post::Task) = (self.posts.get(post), kind) {
            return Ok(role);
        }
        let (pool, mut role) = (agents_at(self.host, post), Role::Worker);
        for name in &pool {
            role = self.enrol(name, kind)?;
        }
        self.posts.insert(post.into(), (role, pool));
        Ok(role)
    }

    /// Fills the post of each task, and those that a `meta` task may give work to.
    pub fn fill_for(&mut self, work: &mut Work) -> Result<()> {
        for task in &mut work.tasks {
            task.role = self.fill(&task.agent, Post::Task)?;
            if task.role == Role::Meta && task.delegates.is_empty() {
                task.delegates.push(Role::Implementer.name().into());
            }
            for post in &task.delegates {
                self.fill(post, Post::Task).map_err(|error| {
                    let message = format!("task `{}` may delegate to {error}", task.id);
                    Error::input(message, error.fix().unwrap_or_default())
                })?;
            }
        }
        Ok(())
    }

    /// The posts at which there is something to decide: a choice of agents, or a limit on one.
    pub fn contested(&self, iter: &IterId) -> Result<BTreeMap<String, Vec<Candidate>>> {
        let agents = &self.host.config.agents;
        let has_choice = self.posts.values().any(|(_, pool)| pool.len() > 1);
        let past = if has_choice { past(self.host, Some(iter)) } else { Vec::new() };
        let mut contested = BTreeMap::new();
        for (post, (_, pool)) in &self.posts {
            let is_limited = agents.get(post).is_some_and(|agent| agent.instances.is_some());
            if pool.as_slice() != std::slice::from_ref(post) || is_limited {
                contested.insert(post.clone(), candidates(self.host, pool, self.offline, &past)?);
            }
        }
        Ok(contested)
    }
}
