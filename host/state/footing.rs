//! What is known of each check on the branch, and so what a change can be blamed for.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::events::{Rules, TestResult, Tests};

/// A check's run, under the check's name.
#[derive(Debug, Clone)]
pub struct Checked {
    pub check: String,
    pub tests: Tests,
}

/// By check.
pub type Footings = BTreeMap<String, Footing>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Footing {
    /// The check's run on the commit that a change builds on, if there is one.
    pub last: Option<Tests>,
    /// The command or the setup has changed since that run.
    #[serde(skip)]
    pub is_outdated: bool,
    /// The tests that have failed in every run since the baseline.
    pub excused: BTreeSet<String>,
    /// The tests that failed at the baseline and have passed since. They are never excused again.
    pub mended: BTreeSet<String>,
    /// It has failed ever since the baseline, naming no test, so it says nothing about a change.
    pub is_waived: bool,
    /// It has counted tests, so a run that counts none has lost them.
    pub has_counted: bool,
}

impl Footing {
    /// At a baseline. A suite that names no failure is not waived: a task may be there to mend it.
    pub fn begin(&mut self, check: &str, tests: &Tests, excused: &[String]) {
        self.excused = excused.iter().filter(|it| !self.mended.contains(*it)).cloned().collect();
        self.is_waived = check != Rules::SUITE && tests.is_red() && excused.is_empty();
        (self.last, self.has_counted) = (Some(tests.clone()), tests.ran() > Some(0));
        self.is_outdated = false;
    }

    /// The branch has moved to the commit of this run. Excuses only shrink.
    pub(super) fn advance(&mut self, tests: &Tests) {
        let passed = tests.result == TestResult::Green;
        if let Some(failed) = tests.known_failures() {
            self.mended.extend(self.excused.extract_if(.., |name| !failed.contains(name)));
        }
        self.is_waived &= !passed;
        self.has_counted |= tests.ran() > Some(0);
        if tests.status.is_some() {
            (self.last, self.is_outdated) = (Some(tests.clone()), false);
        }
    }

    /// The branch has gone back to `commit`, before the work that mended anything.
    pub(super) fn revert(&mut self, check: &str, baseline: &Tests, commit: &str) {
        let excused = Vec::from_iter(self.old_failures().cloned());
        self.mended.clear();
        self.begin(check, baseline, &excused);
        self.last.take_if(|last| last.commit != commit);
    }

    /// The tests that were excused at the baseline.
    pub fn old_failures(&self) -> impl Iterator<Item = &String> {
        self.excused.union(&self.mended)
    }
}

/// Unless a check's last run still `holds`, it stands for no other run on its tree.
pub(super) fn outdate(footings: &mut Arc<Footings>, holds: impl Fn(&str) -> bool) {
    Arc::make_mut(footings).iter_mut().for_each(|(check, it)| it.is_outdated |= !holds(check));
}

/// Puts a run in the place of the same check's earlier one.
pub(super) fn enter(runs: &mut Vec<Checked>, check: &str, tests: &Tests) {
    runs.retain(|run| run.check != check);
    runs.push(Checked { check: check.into(), tests: tests.clone() });
}

pub fn run_of<'a>(runs: &'a [Checked], check: &str) -> Option<&'a Tests> {
    runs.iter().find(|run| run.check == check).map(|run| &run.tests)
}
