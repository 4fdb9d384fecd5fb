//! `scheduler`: `meta` asks for tasks, and the host checks them.

use std::{cmp::Reverse, collections::HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    capability::{Caller, Capability, Effect, Served},
    team::TeamCall,
};
use crate::{
    agents::LoadedAgent,
    error::Result,
    events::{Answer, Change, Delegate, Denial, Fault, Q16, Role, Task, Team},
    pattern::pattern,
    registry::{Barred, Descriptor, Manifest, Request, Terms},
    runtime::{Fallible, GuestState, Linker, Whole, ask, wit::scheduler as wit},
    session::Stopping,
    state::State,
    team::{Graph, Node, summary::Scoring},
    text,
    work::title_of,
};

const TEXT_BYTES: usize = 256 << 10;
const MOST_NAMES: usize = 200;
const NAME_BYTES: usize = 1_000;

const SCHEDULER: Request = Request::flag("scheduler", "add tasks for other agents to the run");

fn ceiling(_: &Manifest, terms: Terms) -> Option<Barred> {
    (terms.role != Role::Meta).then(|| Barred {
        asks: "add tasks, which only the role meta may".into(),
        fix: "remove `scheduler` from plugin.toml",
    })
}

#[derive(Default)]
pub struct Scheduler;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Members,
    Propose(Vec<ProposedTask>),
}

/// A task as `meta` asks for it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ProposedTask {
    id: String,
    agent: String,
    text: String,
    needs: Vec<String>,
    priority: u8,
    files: Vec<String>,
    impact: Q16,
    effort: Q16,
}

impl Capability for Scheduler {
    const ABOUT: Descriptor =
        Descriptor { interface: "scheduler", requests: &[SCHEDULER.under(ceiling)] };
    type Call = Team<Call>;

    fn link(linker: &mut Linker) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, Whole>(linker, |guest| guest)
    }

    fn effect(_: &Self::Call) -> Effect {
        Effect::Team
    }

    fn denial(agent: &LoadedAgent, function: &str) -> Denial {
        let (scope, resource) = (&agent.scope, format!("`{function}`"));
        match agent.plugin.manifest.asks().has(SCHEDULER.key) {
            true => scope.deny(resource, "no setting lets a role other than meta add tasks"),
            false => scope.unasked(resource, SCHEDULER.key),
        }
    }

    async fn serve(&mut self, at: &mut Caller<'_>, call: Self::Call) -> Stopping<Served> {
        let Call::Propose(tasks) = call.team else { return Ok(delegates(at).into()) };
        let team = TeamCall::new(at);
        if !team.is_recorded()
            && let Err(fault) = propose(at, tasks)?
        {
            return Ok(Err(fault).into());
        }
        Ok(team.answer().await?.into())
    }
}

/// The task of this dispatch.
fn asking(at: &Caller) -> Result<Task, Fault> {
    let (id, recorder) = (TeamCall::new(at).task, &at.session.recorder);
    let task = recorder.read(|state| state.work.tasks.iter().find(|it| it.id == id).cloned());
    task.ok_or_else(|| Fault::Unavailable("only an iteration (--iter) can take tasks".into()))
}

fn delegates(at: &Caller) -> Result<Answer, Fault> {
    let delegate = |post: &String| {
        let first = at.session.staff(post).next()?;
        let about = first.plugin.manifest.description.clone();
        Some(Delegate { agent: post.clone(), role: first.identity.role.to_string(), about })
    };
    Ok(Answer::Members(asking(at)?.delegates.iter().filter_map(delegate).collect()))
}

/// Records all of the tasks, or none.
fn propose(at: &Caller, proposed: Vec<ProposedTask>) -> Result<Result<(), Fault>> {
    let (recorder, team) = (&at.session.recorder, TeamCall::new(at));
    let (parent, mut tasks) = match drafts(at, recorder.secrets.scrub(proposed)?) {
        Ok(drafts) => drafts,
        Err(fault) => return Ok(Err(fault)),
    };
    tasks.iter_mut().try_for_each(|task| recorder.blobs.shelve(&mut task.text))?;
    // Under the log's lock, because several may be proposing against the one count.
    recorder.record_if(|state| {
        check_limits(at, state, &parent, tasks.len())?;
        link(state, &parent, &mut tasks)?;
        Ok(team.event(state, Change::Propose(tasks)))
    })
}

/// The asking task, and each proposal as a task, the best score first.
fn drafts(at: &Caller, mut proposed: Vec<ProposedTask>) -> Result<(Task, Vec<Task>), Fault> {
    let parent = asking(at)?;
    if proposed.is_empty() {
        return Err(Fault::Invalid("the list of tasks is empty".into()));
    }
    proposed.sort_by_key(|task| Reverse(Scoring::USUAL.score(task.impact, task.effort)));
    let tasks = proposed.into_iter().map(|task| draft(at, &parent, task));
    let tasks = tasks.collect::<Result<_, _>>()?;
    Ok((parent, tasks))
}

fn draft(at: &Caller, parent: &Task, task: ProposedTask) -> Result<Task, Fault> {
    let ProposedTask { id, agent, text, needs, priority, files, impact, effort } = task;
    let invalid = |why: &str| Fault::Invalid(format!("task `{}`: {why}", text::short(&id, 60)));
    let fits = |names: &[String]| {
        names.len() <= MOST_NAMES && names.iter().all(|name| name.len() <= NAME_BYTES)
    };
    let worthwhile = Scoring::USUAL.keeps(Scoring::USUAL.score(impact, effort));
    let checks = [
        (
            pattern!("^[A-Za-z0-9_-]{1,40}$").is_match(&id),
            "an id is up to 40 letters, digits, `-` and `_`",
        ),
        (!text.trim().is_empty() && text.len() <= TEXT_BYTES, "its text is 1 byte to 256 KiB"),
        (fits(&needs) && fits(&files), "it may have 200 needs and 200 files"),
        ((1..=5).contains(&priority), "a priority is 1 to 5"),
        (
            impact == impact.within_unit() && effort == effort.within_unit(),
            "impact and effort lie between 0 and 1",
        ),
        (worthwhile, "its score, 0.6 × impact + 0.4 × (1 − effort), is under 0.1"),
    ];
    if let Some((_, why)) = checks.iter().find(|check| !check.0) {
        return Err(invalid(why));
    }
    let posts = parent.delegates.iter();
    let posts = posts.filter_map(|post| Some((post, at.session.staff(post).next()?.identity.role)));
    let named = posts.clone().find(|(post, _)| **post == agent);
    let (post, role) =
        named.or_else(|| posts.clone().find(|it| it.1.name() == agent)).ok_or_else(|| {
            let (agent, team) = (text::short(&agent, 60), parent.delegates.join(", "));
            invalid(&format!("`{agent}` is not among its task's `delegates`: {team}"))
        })?;
    Ok(Task {
        needs,
        priority,
        files,
        context: Some(parent.text.clone()),
        team: parent.team.clone(),
        parent: Some(parent.id.clone()),
        delegates: if role == parent.role { parent.delegates.clone() } else { Vec::new() },
        added: true,
        ..Task::new(&format!("{}.{id}", parent.id), &title_of(&text), post, role, text.into())
    })
}

fn check_limits(at: &Caller, state: &State, parent: &Task, more: usize) -> Result<(), Fault> {
    let limits = at.session.limits();
    let added: Vec<_> = state.work.tasks.iter().filter(|task| task.parent.is_some()).collect();
    let elder = |id: &&String| added.iter().find(|task| task.id == **id)?.parent.as_ref();
    let depth = std::iter::successors(Some(&parent.id), elder).count();
    if depth as u64 > limits.meta_depth {
        return Err(Fault::Limit(format!(
            "tasks may be divided {} times over (limits.meta_depth)",
            limits.meta_depth
        )));
    }
    let so_far = added.len() + state.shared.proposed.values().map(Vec::len).sum::<usize>();
    if (so_far + more) as u64 > limits.meta_tasks {
        return Err(Fault::Limit(format!(
            "an iteration may gain {} tasks (limits.meta_tasks), and has gained {so_far}",
            limits.meta_tasks
        )));
    }
    Ok(())
}

/// Gives the needs their full ids, and refuses a batch that could not be run.
fn link(state: &State, parent: &Task, tasks: &mut [Task]) -> Result<(), Fault> {
    let earlier = state.shared.proposed.get(&parent.id).map_or(&[][..], Vec::as_slice);
    let siblings: HashSet<_> = earlier.iter().chain(&*tasks).map(|task| task.id.clone()).collect();
    if let Some(taken) = state.work.tasks.iter().find(|task| siblings.contains(&task.id)) {
        return Err(Fault::Invalid(format!("two tasks have the id `{}`", taken.id)));
    }
    for task in tasks.iter_mut() {
        for need in &mut task.needs {
            let full = format!("{}.{need}", parent.id);
            if siblings.contains(&full) {
                *need = full;
            } else if !siblings.contains(need) && state.finished(need).is_none() {
                let (id, need) = (&task.id, text::short(need, 60));
                let why = format!("task `{id}` needs `{need}`, which is not proposed or finished");
                return Err(Fault::Invalid(why));
            }
        }
        task.needs.sort();
        task.needs.dedup();
    }
    let all = || earlier.iter().chain(&*tasks);
    let among =
        |task: &Task| task.needs.iter().filter(|it| siblings.contains(*it)).cloned().collect();
    let needs: Vec<Vec<_>> = all().map(among).collect();
    let nodes: Vec<_> =
        all().zip(&needs).map(|(task, needs)| Node { id: &task.id, needs }).collect();
    Graph::new(&nodes).map(drop).map_err(|flaw| Fault::Invalid(flaw.to_string()))
}

impl wit::Host for GuestState {
    async fn team(&mut self) -> Fallible<Vec<wit::TeamMember>> {
        let member = |Delegate { agent, role, about }| wit::TeamMember { agent, role, about };
        ask!(self, Team { team: Call::Members }, Answer::Members(team) => {
            team.into_iter().map(member).collect()
        })
    }

    async fn propose(&mut self, tasks: Vec<wit::Proposal>) -> Fallible<Vec<String>> {
        let task = |it: wit::Proposal| ProposedTask {
            id: it.id,
            agent: it.agent,
            text: it.text,
            needs: it.needs,
            priority: it.priority,
            files: it.files,
            impact: Q16::from_raw(it.impact),
            effort: Q16::from_raw(it.effort),
        };
        let call = Call::Propose(tasks.into_iter().map(task).collect());
        ask!(self, Team { team: call }, Answer::Tasks(ids) => ids)
    }
}
