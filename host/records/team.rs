//! An iteration's team, for `show`: its agents, the grounds of each choice, and what they shared.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use crate::{
    events::{Fact, Identity, Pairing, Q16, Query, Source, TrackRecord},
    state::{Chosen, Ending, Failure, State},
    team::{
        assign::{Activity, Agent},
        broker::DeadLetter,
        domain::{AgentType, Domain},
        pairing::{Footprint, team_field_at_work},
        summary::{Lifecycle, Summary},
    },
    text,
};

/// Its fields and shares are raw Q16.16 in JSON.
#[derive(Serialize)]
pub struct TeamView {
    pub subagents: Vec<SubagentView>,
    pub agent_coverage: Q16,
    pub task_coverage: Q16,
    /// Every agent is idle or has completed.
    pub settled: bool,
    /// Of the agents at work now, if any are.
    pub field: Option<Q16>,
    /// About agents that never succeeded, or never got work.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub choices: Vec<Chosen>,
    pub pairings: Vec<Pairing>,
    pub failures: Vec<Failure>,
    pub messages: u64,
    pub unread: usize,
    pub dead_letters: u64,
    pub last_dead_letters: Vec<DeadLetter>,
    pub facts: Vec<Fact>,
    /// There is more to it than one agent for each role of a plan.
    #[serde(skip)]
    pub is_notable: bool,
}

#[derive(Serialize)]
pub struct SubagentView {
    pub agent: String,
    pub role: String,
    pub domain: Option<Domain>,
    /// The type of agent that the domain stands for.
    pub domain_type: Option<AgentType>,
    pub lifecycle: Lifecycle,
    pub expertise: Q16,
    /// In this iteration.
    pub record: TrackRecord,
    pub finished: Vec<String>,
    /// The part of `record` in each area of the repository.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub areas: BTreeMap<String, TrackRecord>,
}

impl TeamView {
    pub fn new(state: &State) -> Self {
        let (staffing, shared) = (&state.staffing, &state.shared);
        let identities: Vec<_> = state.settings.agents.values().collect();
        let record = |it: &&Identity| staffing.records.get(&it.name).copied().unwrap_or_default();
        let records: Vec<_> = identities.iter().map(record).collect();
        let agents = agents(state, &identities, &records);
        let summary = Summary::of(&agents, state.work.tasks.len());
        let warnings = [failing_agents(state), idle_agents(state, &summary)].concat();
        let subagents = summary.subagents.into_iter().zip(&identities).zip(records);
        let subagents = subagents.map(|((subagent, identity), record)| SubagentView {
            areas: staffing
                .areas(&subagent.id)
                .into_iter()
                .map(|(area, it)| (area.into(), it))
                .collect(),
            agent: subagent.id,
            role: identity.role.to_string(),
            domain: subagent.domain,
            domain_type: subagent.domain.map(Domain::agent_type),
            lifecycle: subagent.lifecycle,
            expertise: subagent.expertise,
            record,
            finished: subagent.finished,
        });
        let dead = shared.broker.as_ref().map(|broker| broker.dead_letters());
        let facts: Vec<_> = shared.knowledge.find(&Query::default()).cloned().collect();
        Self {
            subagents: subagents.collect(),
            agent_coverage: summary.agent_coverage,
            task_coverage: summary.task_coverage,
            settled: summary.settled,
            field: field_now(state, &agents),
            is_notable: matches!(state.work.source, Source::Workflow { .. })
                || state.settings.nats.is_some()
                || !staffing.pairings.is_empty()
                || !(staffing.choices.is_empty() && facts.is_empty() && shared.messages == 0),
            warnings,
            choices: staffing.choices.clone(),
            pairings: staffing.pairings.clone(),
            failures: staffing.failures.clone(),
            messages: shared.messages,
            unread: shared.broker.as_ref().map_or(0, |broker| broker.pending()),
            dead_letters: dead.map_or(0, |dead| dead.1),
            last_dead_letters: dead.iter().flat_map(|dead| dead.0).cloned().collect(),
            facts,
        }
    }
}

/// Its rivals hide an agent that is set up wrongly: the run goes on, only at a higher cost.
pub fn failing_agents(state: &State) -> Vec<String> {
    let mut failed = BTreeMap::<_, Vec<_>>::new();
    for failure in state.staffing.failures.iter().filter(|it| it.handed_over) {
        failed.entry(&failure.agent).or_default().push(failure.code);
    }
    let warning = |(agent, codes): (&String, Vec<_>)| {
        let (record, [.., _, last]) = (state.staffing.records.get(agent)?, &codes[..]) else {
            return None;
        };
        (record.succeeded == 0).then(|| {
            format!(
                "Agent {agent} finished nothing, and {} tasks went from it to others (the last: \
                 {last}). Check its model and settings, or take it out of its role.",
                codes.len()
            )
        })
    };
    failed.into_iter().filter_map(warning).collect()
}

fn idle_agents(state: &State, summary: &Summary) -> Vec<String> {
    let idle = summary
        .subagents
        .iter()
        .filter(|it| it.lifecycle == Lifecycle::Pending && it.task.is_none());
    let idle: HashSet<_> = idle.map(|it| &it.id).collect();
    let contested: HashSet<_> = state.staffing.choices.iter().map(|it| &it.post).collect();
    let posts = state.settings.posts.iter().filter(|(post, _)| contested.contains(post));
    let warnings = posts.filter_map(|(post, all)| {
        let names: Vec<_> = all.iter().map(|it| &it.agent).filter(|it| idle.contains(it)).collect();
        (!names.is_empty())
            .then(|| format!("No work as {post} has gone to {}.", text::some(&names)))
    });
    warnings.collect()
}

fn agents(state: &State, identities: &[&Identity], records: &[TrackRecord]) -> Vec<Agent> {
    let mut by_agent: HashMap<_, Vec<_>> = HashMap::new();
    for dispatch in &state.dispatches {
        by_agent.entry(&dispatch.agent.name).or_default().push(dispatch);
    }
    let planned: HashSet<_> = state.work.tasks.iter().map(|task| &task.id).collect();
    let open: Vec<_> = state.units.values().flat_map(|unit| unit.open_dispatches()).collect();
    let agent = |(identity, merit): (&&Identity, _)| {
        let own = by_agent.remove(&identity.name).unwrap_or_default();
        let mut at_work =
            open.iter().map(|&number| &state.dispatches[number as usize]).collect::<Vec<_>>();
        at_work.retain(|dispatch| dispatch.agent.name == identity.name);
        let mut seen = HashSet::new();
        let outcomes = state.staffing.outcomes.get(&identity.name).into_iter().flatten();
        let accepted = outcomes.filter(|it| it.record.succeeded > 0);
        let finished =
            accepted.map(|it| &state.dispatches[it.dispatch as usize].task).filter(|task| {
                planned.contains(task) && state.finished(task).is_some() && seen.insert(*task)
            });
        // A worker's name may say more of its kind than its role does.
        let named = AgentType::of(&identity.name).map(|_| identity.name.clone());
        Agent {
            id: identity.name.clone(),
            role: named.unwrap_or_else(|| identity.role.to_string()),
            activity: match own.last() {
                None => Activity::Idle,
                _ if !at_work.is_empty() && state.ending == Ending::Open => Activity::Working,
                _ if !at_work.is_empty() => Activity::Waiting,
                Some(last) if last.error.is_some() => Activity::Failed,
                Some(_) => Activity::Completed,
            },
            load: Q16::ratio(at_work.len() as u64, state.settings.jobs as u64).within_unit(),
            merit,
            task: at_work.first().map(|dispatch| dispatch.task.clone()),
            finished: finished.cloned().collect(),
        }
    };
    identities.iter().zip(TrackRecord::merits(records)).map(agent).collect()
}

fn field_now(state: &State, agents: &[Agent]) -> Option<Q16> {
    let at_work = state.work.tasks.iter().filter_map(|task| {
        let dispatch =
            &state.dispatches[state.units.get(&task.id)?.open_dispatches().next()? as usize];
        let agent = agents.iter().find(|agent| agent.id == dispatch.agent.name)?;
        let (files, goal) = (task.files.iter().cloned().collect(), task.goal().map(Into::into));
        let footprint = Footprint { task: task.id.clone(), files, goal, ..Footprint::default() };
        Some((agent.merit.field(true, agent.load), footprint))
    });
    let at_work: Vec<_> = at_work.collect();
    let team: Vec<_> = at_work.iter().map(|(field, task)| (*field, task)).collect();
    (!team.is_empty()).then(|| team_field_at_work(&team))
}
