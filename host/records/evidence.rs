//! Which check ran on which tree, with what result.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::TestSummary;
use crate::{
    events::{Rules, Sarif, Skip, TestResult},
    state::{Checked, State},
    text::{abbreviated, count},
};

/// Follows the result of a check that did not have to run.
pub const REUSED: &str = " (already run on this tree)";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunView {
    pub check: String,
    commit: String,
    /// Absent in the logs of earlier releases.
    pub tree: Option<String>,
    result: TestResult,
    tests: TestSummary,
    /// What a trial has shown.
    says: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sarif: Option<Sarif>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<Skip>,
}

/// A check or a review stage, and the finished tasks that touch none of its paths.
#[derive(Debug, Clone, Serialize)]
pub struct Skipped {
    name: String,
    tasks: Vec<String>,
}

impl Skipped {
    pub fn all(state: &State) -> Vec<Self> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for done in state.finished.iter() {
            let checks = done.evidence.iter().filter(|run| run.tests.skipped.is_some());
            for name in checks.map(|run| &run.check).chain(done.skipped.iter().map(|it| &it.0)) {
                all.entry(name).or_default().push(done.task.clone());
            }
        }
        all.into_iter().map(|(name, tasks)| Self { name: name.clone(), tasks }).collect()
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.name, count(self.tasks.len(), "task"))
    }
}

impl RunView {
    pub fn of(Checked { check, tests }: &Checked) -> Self {
        Self {
            check: check.clone(),
            commit: tests.commit.clone(),
            tree: tests.tree.clone(),
            result: tests.result,
            tests: TestSummary::of(Some(tests)),
            says: Rules::explains_itself(check).then(|| tests.gist.clone()),
            sarif: tests.sarif.clone(),
            skipped: tests.skipped.clone(),
        }
    }

    /// Those of `runs` that ran, or that say why they did not.
    pub fn all(runs: &[Checked]) -> Vec<Self> {
        let tells = |run: &&Checked| run.tests.is_news() || !run.tests.gist.is_empty();
        runs.iter().filter(tells).map(Self::of).collect()
    }

    /// The runs on a task as it joined the branch.
    pub fn of_task(state: &State, task: &str) -> Vec<Self> {
        state.finished(task).map(|done| Self::all(&done.evidence)).unwrap_or_default()
    }

    /// A trial that fails has only shown something.
    pub fn is_red(&self) -> bool {
        self.result == TestResult::Red && self.says.is_none()
    }

    /// The check and what came of it.
    pub fn outcome(&self) -> String {
        let label = Rules::label(&self.check);
        // From this view's own fields, which are all that a saved report has.
        let instead = self
            .sarif
            .as_ref()
            .map(Sarif::to_string)
            .or(self.skipped.as_ref().map(Skip::to_string));
        let tests = instead.unwrap_or_else(|| self.tests.to_string());
        match (&self.says, self.result) {
            (Some(says), _) => format!("{label}: {says}"),
            (None, TestResult::Excused) if self.check != Rules::OLD_TESTS => {
                format!("{label}: {tests} (known failures only)")
            }
            (None, _) => format!("{label}: {tests}"),
        }
    }
}

impl fmt::Display for RunView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, id) = self.tree.as_ref().map_or(("commit", &self.commit), |tree| ("tree", tree));
        write!(f, "{kind} {}, {}", abbreviated(id), self.outcome())
    }
}
