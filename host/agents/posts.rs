//! Posts: the roles and agents that tasks name, who can fill each, and how they have done before.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::{Post, models, plugins, roster::Roster};
use crate::{
    context::{HostContext, past_stats},
    error::{Error, Result},
    events::{Candidate, Grant, Identity, Role, Source, TrackRecord, Work},
    store::IterId,
    team::choice,
    text,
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
    #[serde(default)]
    areas: BTreeMap<String, TrackRecord>,
    /// For stats whose `record` has no money.
    dollars: Option<f64>,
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

/// The agents of a post, with their records if there is a choice.
pub fn rivals(host: &HostContext, post: &str) -> Result<Vec<Candidate>> {
    match agents_at(host, post).as_slice() {
        [only] => Ok(vec![Candidate { agent: only.clone(), ..Candidate::default() }]),
        pool => candidates(host, pool, false, &past(host, None)),
    }
}

/// Who would get a task for this post that names no files.
pub fn first_choice(host: &HostContext, post: &str) -> Result<String> {
    Ok(choice::first(&rivals(host, post)?, None).map_or(post.into(), |it| it.chosen.agent))
}

/// What keeps a team from working as its user will have meant. `posts` are the contested ones.
pub fn oversights(
    host: &HostContext,
    work: &Work,
    posts: &BTreeMap<String, Vec<Candidate>>,
) -> Vec<String> {
    let role = Role::Implementer;
    // A plan names no agent, so only the role can give one its tasks.
    let is_plan = matches!(work.source, Source::Plan { .. } | Source::Mini { .. });
    let is_idle = |name: &&String| {
        let is_free = host.config.agents[*name].role.is_none() && name.parse::<Role>().is_err();
        is_plan && is_free && role_at(host, name).is_ok_and(|own| own == role)
    };
    let idle = host.config.agents.keys().filter(is_idle).map(|name| {
        format!("Agent {name} gets no task of a plan: add `role = \"{role}\"` to [agents.{name}].")
    });
    let unpriced = posts.iter().filter_map(|(post, all)| {
        let names: Vec<_> = all.iter().filter(|it| it.price.is_none()).map(|it| &it.agent).collect();
        (!names.is_empty() && all.iter().any(|it| it.price > Some(0))).then(|| {
            format!(
                "The cost of {} is not known, so it plays no part in choosing it as {post}. Give its \
                 model a `price`.",
                text::some(&names)
            )
        })
    });
    idle.chain(unpriced).collect()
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
        let (asks, table) =
            (plugin.manifest.asks(), agent.and_then(|agent| agent.model.as_deref()));
        // Without a `model`, a coding CLI may well pay for itself.
        let pays =
            !offline && (asks.has(Grant::MODEL) || asks.has(Grant::GATEWAY) && table.is_some());
        let model = models::model_name(host, table).filter(|_| pays);
        let is_free = offline || !asks.has(Grant::CODING_CLI);
        let mut candidate = Candidate {
            agent: name.clone(),
            instances: agent.and_then(|agent| agent.instances).map(usize::from),
            price: if pays { models::usual_cost(host, table) } else { is_free.then_some(0) },
            ..Candidate::default()
        };
        for Past { identity: was, record, areas, dollars } in
            by_name.get(name).into_iter().flatten()
        {
            if (&was.plugin, &was.model) == (&plugin.manifest.name, &model) {
                let microdollars = record.microdollars.max((dollars.unwrap_or(0.0) * 1e6) as u64);
                candidate.record += TrackRecord { microdollars, ..*record };
                for (area, record) in areas {
                    *candidate.areas.entry(area.clone()).or_default() += *record;
                }
            }
        }
        Ok(candidate)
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
