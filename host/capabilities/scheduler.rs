//! The `scheduler` capability: `meta` asks for tasks, and the host checks them.

use std::{cmp::Reverse, collections::HashSet};

use super::broker::Sharer;
use crate::{
    error::Result,
    events::{Answer, Change, Delegate, Fault, ProposedTask, Task},
    pattern::pattern,
    state::State,
    team::{Graph, Node, summary::Scoring},
    text,
    work::title_of,
};

const TEXT_BYTES: usize = 256 << 10;
const MOST_NAMES: usize = 200;
const NAME_BYTES: usize = 1_000;

impl Sharer<'_> {
    /// The task of this dispatch.
    fn asking(&self) -> Result<Task, Fault> {
        let (id, recorder) = (self.task(), &self.session.recorder);
        let task = recorder.read(|state| state.work.tasks.iter().find(|it| it.id == id).cloned());
        task.ok_or_else(|| Fault::Unavailable("only an iteration (--iter) can take tasks".into()))
    }

    pub fn delegates(&self) -> Result<Answer, Fault> {
        let delegate = |post: &String| {
            let first = self.session.staff(post).next()?;
            let about = first.plugin.manifest.description.clone();
            Some(Delegate { agent: post.clone(), role: first.identity.role.to_string(), about })
        };
        Ok(Answer::Members(self.asking()?.delegates.iter().filter_map(delegate).collect()))
    }

    /// Records all of the tasks, or none.
    pub fn propose(&self, proposed: Vec<ProposedTask>) -> Result<Result<(), Fault>> {
        let recorder = &self.session.recorder;
        let (parent, mut tasks) = match self.drafts(recorder.secrets.scrub(proposed)?) {
            Ok(drafts) => drafts,
            Err(fault) => return Ok(Err(fault)),
        };
        tasks.iter_mut().try_for_each(|task| recorder.blobs.shelve(&mut task.text))?;
        // Under the log's lock, because several may be proposing against the one count.
        recorder.record_if(|state| {
            self.check_limits(state, &parent, tasks.len())?;
            link(state, &parent, &mut tasks)?;
            Ok(self.event(state, Change::Propose(tasks)))
        })
    }

    /// The asking task, and each proposal as a task, the best score first.
    fn drafts(&self, mut proposed: Vec<ProposedTask>) -> Result<(Task, Vec<Task>), Fault> {
        let parent = self.asking()?;
        if proposed.is_empty() {
            return Err(Fault::Invalid("the list of tasks is empty".into()));
        }
        proposed.sort_by_key(|task| Reverse(Scoring::USUAL.score(task.impact, task.effort)));
        let tasks = proposed.into_iter().map(|task| self.draft(&parent, task));
        let tasks = tasks.collect::<Result<_, _>>()?;
        Ok((parent, tasks))
    }

    fn draft(&self, parent: &Task, task: ProposedTask) -> Result<Task, Fault> {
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
        let posts =
            posts.filter_map(|post| Some((post, self.session.staff(post).next()?.identity.role)));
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

    fn check_limits(&self, state: &State, parent: &Task, more: usize) -> Result<(), Fault> {
        let limits = self.session.limits();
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
