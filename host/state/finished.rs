//! The tasks that are finished, and how each came to be.

use std::{collections::HashMap, ops::Deref};

use super::Checked;
use crate::events::{Commit, Doubt, Report, Skip, Status};

#[derive(Debug, Clone, Default)]
pub struct Finished {
    pub task: String,
    pub how: How,
    pub commit: Option<Commit>,
    pub claim: Option<Report>,
    /// The verdict of each stage on the unit.
    pub verdicts: Vec<(String, Status)>,
    /// The stages that were not for the unit.
    pub skipped: Vec<(String, Skip)>,
    pub reviewed: Option<String>,
    /// What accepting reviewers noted, on the unit's last task.
    pub notes: Vec<Report>,
    /// The files that the unit changed, on its last task.
    pub files: Vec<String>,
    /// Each check's run on the unit, as it joined the branch.
    pub evidence: Vec<Checked>,
    /// The doubts about the unit, on its last task.
    pub doubts: Vec<Doubt>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum How {
    #[default]
    Done,
    DoneByCaller,
    Skipped,
}

impl Finished {
    pub(super) fn bare(task: &str, how: How) -> Self {
        Self { task: task.into(), how, ..Self::default() }
    }
}

/// In the order in which they finished.
#[derive(Debug, Clone, Default)]
pub struct FinishedTasks {
    list: Vec<Finished>,
    positions: HashMap<String, usize>,
}

impl FinishedTasks {
    pub(super) fn find(&self, task: &str) -> Option<&Finished> {
        self.positions.get(task).map(|&position| &self.list[position])
    }

    pub(super) fn add(&mut self, finished: Finished) {
        self.positions.insert(finished.task.clone(), self.list.len());
        self.list.push(finished);
    }

    pub(super) fn reopen(&mut self, tasks: &[String]) {
        self.list.retain(|done| !tasks.contains(&done.task));
        self.positions = self.list.iter().map(|done| done.task.clone()).zip(0..).collect();
    }
}

impl Deref for FinishedTasks {
    type Target = [Finished];

    fn deref(&self) -> &[Finished] {
        &self.list
    }
}
