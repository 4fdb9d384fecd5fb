//! The facts that authors note for later tasks. One counts only with the work that it came with.

use serde::{Deserialize, Serialize};

use super::{State, Unit};

/// The predicate of such a fact.
pub(super) const NOTE: &str = "note";

/// As the stats keep it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Note {
    /// A file, or a topic.
    pub about: String,
    pub fact: String,
    pub agent: String,
    pub task: String,
    /// That task's, once it is on the branch.
    pub commit: Option<String>,
}

impl Note {
    /// Those of the finished tasks, oldest first.
    pub fn accepted(state: &State) -> Vec<Self> {
        let finished = state.finished.iter().take_while(|_| !state.shared.noted.is_empty());
        let commit = |done: &super::Finished| done.commit.as_ref().map(|it| it.id.clone());
        let accepted = finished.filter(|done| done.claim.is_some());
        accepted.flat_map(|done| Self::of(state, &done.task, commit(done))).collect()
    }

    /// Those of the candidates that a unit builds on, oldest first.
    pub fn beneath(state: &State, unit: &Unit) -> Vec<Self> {
        let beneath = Vec::from_iter(state.beneath(unit).filter(|below| below.has_candidate()));
        let tasks = beneath.into_iter().rev().flat_map(|below| &below.tasks);
        tasks.flat_map(|task| Self::of(state, task, None)).collect()
    }

    fn of(state: &State, task: &str, commit: Option<String>) -> impl Iterator<Item = Self> {
        let noted = state.shared.noted.get(task).into_iter().flatten();
        noted.filter_map(move |(id, agent)| {
            let triple = &state.shared.knowledge.get(*id)?.triple;
            let (about, fact) = (triple.subject.clone(), triple.object.clone());
            let (agent, task, commit) = (agent.clone(), task.into(), commit.clone());
            Some(Self { about, fact, agent, task, commit })
        })
    }
}
