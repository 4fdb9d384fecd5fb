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

impl State {
    /// Those of the finished tasks, oldest first.
    pub fn notes(&self) -> Vec<Note> {
        let accepted = self.finished.iter().filter(|done| done.claim.is_some());
        let commit = |done: &super::Finished| done.commit.as_ref().map(|it| it.id.clone());
        accepted.flat_map(|done| self.notes_of(&done.task, commit(done))).collect()
    }

    /// Those of the candidates that a unit builds on, oldest first.
    pub fn notes_beneath(&self, unit: &Unit) -> Vec<Note> {
        let beneath = Vec::from_iter(self.beneath(unit).filter(|below| below.has_candidate()));
        let tasks = beneath.into_iter().rev().flat_map(|below| &below.tasks);
        tasks.flat_map(|task| self.notes_of(task, None)).collect()
    }

    fn notes_of(&self, task: &str, commit: Option<String>) -> impl Iterator<Item = Note> {
        let noted = self.shared.noted.get(task).into_iter().flatten();
        noted.filter_map(move |(id, agent)| {
            let triple = &self.shared.knowledge.get(*id)?.triple;
            let (about, fact) = (triple.subject.clone(), triple.object.clone());
            let (agent, task, commit) = (agent.clone(), task.into(), commit.clone());
            Some(Note { about, fact, agent, task, commit })
        })
    }
}
