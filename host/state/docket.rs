//! The cases that are before the Builder, the Warden and the Judge.

use std::collections::BTreeMap;

use super::{repair::Refutation, unit::Unit};
use crate::{
    events::{Finding, Matter, Proofs, Role, Route},
    team::triage::{Registers, Ruling},
};

/// Work for one of the three. Its unit has the same name.
#[derive(Debug, Clone)]
pub struct Case {
    pub id: String,
    pub route: Route,
    pub role: Role,
    pub agent: String,
    pub matters: Vec<Matter>,
    pub origin: Origin,
    /// What the Judge has asked or said, for whoever has the case next.
    pub said: Option<String>,
    /// Of a Warden's case, which stays open while that is dealt with.
    pub refutation: Option<Refutation>,
}

#[derive(Debug, Clone, Default)]
pub struct Origin {
    /// The task that raised the findings. A case that is a task of the work is its own origin.
    pub task: String,
    /// The commits before and after that task's change.
    pub change: Option<(String, String)>,
    /// The change was rejected, and its author will mend it.
    pub in_review: bool,
    /// The Warden's case whose failed check this repairs, or rules on.
    pub check: Option<String>,
    /// It is about the check of the whole branch with which a run ends.
    pub is_final: bool,
    /// The findings are the tester's, or from the review of the whole branch.
    pub(super) is_late: bool,
    /// How many of the Builder's repairs led to this.
    pub(super) depth: u8,
}

#[derive(Debug, Clone)]
pub struct Docket {
    pub registers: Registers,
    /// Oldest first.
    pub open: Vec<Case>,
    pub closed: Vec<Case>,
    /// A failed check and its reason, until the branch has gone back.
    pub refuted: Option<(Case, String)>,
    /// The Warden's cases whose work is still on the branch, each with why its check failed.
    pub doubted: BTreeMap<String, String>,
    /// The finished tasks whose proofs the host has yet to check.
    pub unchecked: Vec<String>,
    /// The latest check of each task's proofs.
    pub proofs: Vec<Proofs>,
    /// Each ruling and check, for the journal.
    pub minutes: Vec<String>,
    /// The last head that the registers have seen. They take no move during a hold.
    pub(super) ticked: String,
    pub(super) opened: usize,
}

impl Default for Docket {
    fn default() -> Self {
        Self::at("")
    }
}

impl Case {
    pub fn is_planned(&self) -> bool {
        self.id == self.origin.task
    }

    pub fn is_last_check(&self) -> bool {
        self.origin.is_final && self.route == Route::Warden
    }

    pub fn title(&self) -> String {
        match (self.route, &self.origin.check) {
            (Route::Builder, Some(check)) => {
                return format!("Mend what the Warden found in task {check}");
            }
            (Route::Judge, Some(check)) => {
                return format!("Rule on what the Warden found in task {check}");
            }
            _ if self.is_last_check() => return "Check the whole branch".into(),
            _ => {}
        }
        let findings = crate::text::count(self.matters.len(), "finding");
        let verb = match self.route {
            Route::Builder => "Mend",
            Route::Warden => "Check",
            Route::Judge => "Rule on",
        };
        format!("{verb} {findings} from task {}", self.origin.task)
    }

    pub(super) fn gravest(&self) -> Option<&Finding> {
        self.matters.iter().map(|matter| &matter.finding).max_by_key(|found| found.severity)
    }
}

impl Origin {
    pub(super) fn of(task: &str) -> Self {
        Self { task: task.into(), ..Self::default() }
    }
}

impl Docket {
    pub(super) fn at(commit: &str) -> Self {
        let (open, closed, unchecked, proofs, minutes) = Default::default();
        let (registers, ticked) = (Registers::new(commit), commit.into());
        Self {
            registers,
            open,
            closed,
            refuted: None,
            doubted: BTreeMap::new(),
            unchecked,
            proofs,
            minutes,
            ticked,
            opened: 0,
        }
    }

    pub fn is_clear(&self) -> bool {
        self.open.is_empty() && self.refuted.is_none() && self.unchecked.is_empty()
    }

    /// Whether tasks wait, for a case or for a check of proofs.
    pub fn is_held(&self) -> bool {
        self.holding().is_some() || !self.unchecked.is_empty()
    }

    pub fn case(&self, id: &str) -> Option<&Case> {
        self.open.iter().find(|case| case.id == id)
    }

    /// The latest check of a task's proofs.
    pub fn proofs_of(&self, task: &str) -> Option<&Proofs> {
        self.proofs.iter().find(|proofs| proofs.task == task)
    }

    /// The cases that are not tasks of the work.
    pub fn unplanned(&self) -> impl Iterator<Item = &Case> {
        self.closed.iter().chain(&self.open).filter(|case| !case.is_planned())
    }

    pub(super) fn added(&self, id: &str) -> bool {
        self.unplanned().any(|case| case.id == id)
    }

    /// The case that everything else waits for.
    pub fn holding(&self) -> Option<&Case> {
        let waits = |id| self.open.iter().any(|case| case.origin.check.as_ref() == Some(id));
        self.open.iter().find(|case| case.route != Route::Builder && !waits(&case.id))
    }

    /// The case to be heard next.
    pub fn next(&self) -> Option<&Case> {
        let repair = || self.open.iter().find(|case| case.origin.check.is_some());
        self.holding().or_else(repair).or(self.open.first())
    }

    /// The Judge's question, while no person has answered it.
    pub fn question(&self) -> Option<&str> {
        match self.registers.heatsink_halt.as_ref()?.ruling.as_ref()? {
            Ruling::Ask(question) => Some(question),
            _ => None,
        }
    }

    /// A unit pauses between its steps, and not while its work is only in its worktree.
    pub fn holds_back(&self, name: &str, unit: &Unit) -> bool {
        let held = self.question().is_some() || self.holding().is_some_and(|case| case.id != name);
        (held || !self.unchecked.is_empty()) && !unit.unstaged
    }
}
