//! The Triumvirate's part of the fold: findings become cases, and verdicts move the registers.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Choice, Event, Proofs, Source, State, Tests, Unit};
use crate::{
    review::{Light, Step},
    team::{
        Finding, Report, Status,
        triage::{Check, Registers, Route, Ruling, Tick},
    },
};

/// How many repairs in a row may raise new cases, so that every run ends.
const DEEPEST: u8 = 2;

/// A finding, with the edits that its tool vouches for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Matter {
    pub finding: Finding,
    pub edits: Vec<Splice>,
}

/// Replaces the bytes `start..end` of a file, if `lines` still stand at `lines_start`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Splice {
    pub file: String,
    pub start: usize,
    pub end: usize,
    pub replacement: String,
    pub lines_start: usize,
    pub lines: String,
}

/// Work for one of the three. Its unit has the same name.
#[derive(Debug, Clone)]
pub struct Case {
    pub id: String,
    pub route: Route,
    pub agent: String,
    pub matters: Vec<Matter>,
    pub origin: Origin,
    /// What the Judge has asked or said, for whoever has the case next.
    pub said: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Origin {
    /// The task that raised the findings. A case that is a task of the work is its own origin.
    pub task: String,
    /// The commits before and after that task's change.
    pub change: Option<(String, String)>,
    /// The change was rejected, and its author will mend it.
    pub in_review: bool,
    /// How many of the Builder's repairs led to this.
    depth: u8,
}

#[derive(Debug, Clone)]
pub struct Docket {
    pub registers: Registers,
    /// Oldest first.
    pub open: Vec<Case>,
    pub closed: Vec<Case>,
    /// A failed check and its reason, until the branch has gone back.
    pub refuted: Option<(Case, String)>,
    /// The finished tasks whose proofs the host has yet to check.
    pub unchecked: Vec<String>,
    /// The latest check of each task's proofs.
    pub proofs: Vec<Proofs>,
    /// Each ruling and check, for the journal.
    pub minutes: Vec<String>,
    /// The last head that the registers have seen. They take no move during a hold.
    ticked: String,
    opened: usize,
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

    pub fn title(&self) -> String {
        let findings = crate::text::count(self.matters.len(), "finding");
        let verb = match self.route {
            Route::Builder => "Mend",
            Route::Warden => "Check",
            Route::Judge => "Rule on",
        };
        format!("{verb} {findings} from task {}", self.origin.task)
    }

    fn gravest(&self) -> Option<&Finding> {
        self.matters.iter().map(|matter| &matter.finding).max_by_key(|found| found.severity)
    }
}

impl Origin {
    pub(super) fn of(task: &str) -> Self {
        Self { task: task.into(), ..Self::default() }
    }
}

impl From<Finding> for Matter {
    fn from(finding: Finding) -> Self {
        Self { finding, edits: Vec::new() }
    }
}

impl Docket {
    fn at(commit: &str) -> Self {
        let (open, closed, unchecked, proofs, minutes) = Default::default();
        let (registers, ticked) = (Registers::new(commit), commit.into());
        Self {
            registers,
            open,
            closed,
            refuted: None,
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

    /// The cases that are not tasks of the work.
    pub fn unplanned(&self) -> impl Iterator<Item = &Case> {
        self.closed.iter().chain(&self.open).filter(|case| !case.is_planned())
    }

    pub(super) fn added(&self, id: &str) -> bool {
        self.unplanned().any(|case| case.id == id)
    }

    /// The case that everything else waits for.
    pub fn holding(&self) -> Option<&Case> {
        self.open.iter().find(|case| case.route != Route::Builder)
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

impl State {
    /// Whether a run is red in more than the tests that a test-first task left for a later one.
    pub fn refutes(&self, tests: &Tests) -> bool {
        let known = |name| self.owed.contains(name) || self.excused.contains(name);
        tests.light == Light::Red
            && !tests.named_failures().is_some_and(|failed| failed.iter().all(known))
    }

    /// Follows an event that the rest of the state has taken.
    pub(super) fn apply_to_docket(&mut self, event: &Event) {
        match event {
            Event::Started { commit, .. } => self.docket = Docket::at(commit),
            // A mini run's red test is part of where it starts.
            Event::Baseline { tests, .. } => {
                self.docket.registers.start_at(&tests.commit);
            }
            Event::Referred { task, route, agent, matters } => {
                self.refer(task, *route, agent, matters);
            }
            Event::Reported { dispatch, report } => {
                let name = self.dispatches[*dispatch as usize].unit.clone();
                match self.docket.case(&name).cloned() {
                    Some(case) if case.route == Route::Judge => self.rule(&case, report),
                    Some(case) if case.route == Route::Warden => self.check(case, report),
                    _ if report.status.rejects() => self.route_rejection(&name, report),
                    _ => {}
                }
            }
            Event::Decided { task, choice }
                if self.docket.holding().is_some_and(|case| case.id == *task) =>
            {
                match (choice, &mut self.docket.registers.heatsink_halt) {
                    (Choice::Answer(_), Some(hold)) => hold.ruling = None,
                    _ => _ = self.docket.registers.apply(Tick::Rule(Ruling::Proceed)),
                }
            }
            Event::ProofsChecked { proofs } => self.enter_proofs(proofs),
            Event::Reverted { reopened, .. } => self.reopen_cases(reopened),
            Event::Unchanged { .. }
            | Event::Joined { .. }
            | Event::Decided { .. }
            | Event::Adopted { .. } => {}
            _ => return,
        }
        self.tidy_docket();
    }

    fn tidy_docket(&mut self) {
        let open = self.docket.open.iter().filter(|case| self.finished(&case.id).is_none());
        let awaited: HashSet<_> =
            open.clone().filter(|case| !case.is_planned()).map(|case| &case.origin.task).collect();
        // The Judge has let every finding of these pass.
        let idle = open.filter(|case| case.matters.is_empty() && !awaited.contains(&case.id));
        for id in idle.map(|case| case.id.clone()).collect::<Vec<_>>() {
            self.finish(super::Finished::bare(&id, super::How::Done));
        }
        let cases = std::mem::take(&mut self.docket.open).into_iter();
        let (closed, open): (Vec<_>, _) = cases.partition(|it| self.finished(&it.id).is_some());
        let docket = &mut self.docket;
        docket.open = open;
        docket.closed.extend(closed);
        if docket.ticked != self.head
            && docket.registers.apply(Tick::Add(self.head.clone())).is_ok()
        {
            docket.ticked.clone_from(&self.head);
        }
        let judged = docket.holding().filter(|it| it.route == Route::Judge).and_then(Case::gravest);
        if let Some(finding) = judged.filter(|_| docket.refuted.is_none()).cloned() {
            // Refused if the hold has begun already.
            _ = docket.registers.apply(Tick::Pause(finding));
        }
    }

    fn refer(&mut self, task: &str, route: Route, agent: &str, matters: &[Matter]) {
        let origin = Origin::of(task);
        let (own, others): (Vec<_>, Vec<_>) = (matters.iter().cloned())
            .partition(|it| route != Route::Builder || Route::of(&it.finding) == route);
        self.route(others, &origin);
        let (id, agent) = (task.into(), agent.into());
        self.docket.open.push(Case { id, route, agent, matters: own, origin, said: None });
    }

    /// The findings on a unit that has just been finished.
    pub(super) fn route_findings(&mut self, name: &str, unit: &Unit) {
        if self.docket.case(name).is_some_and(|case| case.route != Route::Builder) {
            return;
        }
        let review = &unit.review;
        let reports = review.claims.iter().chain(review.verdicts.iter().map(|it| &it.report));
        // What the host has undone is not in the tree, and so leaves nothing to mend.
        let findings = reports.flat_map(|report| &report.findings).chain(&unit.findings);
        let findings = findings.chain(&review.earlier_findings);
        self.raise(name, unit, findings.collect(), false);
    }

    /// The Warden checks what is on the branch, so only the Judge hears of a rejected change.
    fn route_rejection(&mut self, name: &str, report: &Report) {
        let goes_on = |unit: &&Unit| !matches!(unit.review.step(), Step::Stop(..));
        let grave = |found: &&Finding| Route::in_plan(found) == Some(Route::Judge);
        if let Some(unit) = self.units.get(name).filter(goes_on).cloned() {
            self.raise(name, &unit, report.findings.iter().filter(grave).collect(), true);
        }
    }

    fn raise(&mut self, name: &str, unit: &Unit, findings: Vec<&Finding>, in_review: bool) {
        let depth = self.docket.case(name).map_or(0, |case| case.origin.depth + 1);
        let is_routed = |found: &Finding| match self.work.source {
            Source::Single => false,
            _ if depth > 0 => {
                depth <= DEEPEST
                    && Route::in_plan(found).is_some_and(|route| route != Route::Builder)
            }
            Source::Workflow { .. } => true,
            _ => Route::in_plan(found).is_some(),
        };
        let mut matters = Vec::<Matter>::new();
        for found in findings.into_iter().filter(|found| is_routed(found)) {
            let cases = self.docket.open.iter().chain(&self.docket.closed);
            let earlier = cases.filter(|it| it.origin.task == name).flat_map(|it| &it.matters);
            if !earlier.chain(&matters).any(|matter| matter.finding == *found) {
                matters.push(found.clone().into());
            }
        }
        let change = (unit.head() != unit.base).then(|| (unit.base.clone(), unit.head().into()));
        self.route(matters, &Origin { task: name.into(), change, in_review, depth });
    }

    /// Opens a case for each of the three that has something to do.
    pub(super) fn route(&mut self, mut matters: Vec<Matter>, origin: &Origin) {
        for route in [Route::Warden, Route::Judge, Route::Builder] {
            let own: Vec<_> =
                matters.extract_if(.., |it| Route::of(&it.finding) == route).collect();
            if !own.is_empty() {
                self.open_case(route, own, origin.clone(), None);
            }
        }
    }

    fn open_case(
        &mut self,
        route: Route,
        matters: Vec<Matter>,
        origin: Origin,
        said: Option<String>,
    ) {
        let agent = route.role().name();
        let id = loop {
            self.docket.opened += 1;
            let id = format!("{agent}-{}", self.docket.opened);
            if self.work.tasks.iter().all(|task| task.id != id) {
                break id;
            }
        };
        self.docket.open.push(Case { id, route, agent: agent.into(), matters, origin, said });
    }

    fn rule(&mut self, case: &Case, report: &Report) {
        let (ruling, word) = match report.status {
            Status::NeedsContext => (Ruling::Ask(report.in_full()), "ask"),
            status if status.accepts() => (Ruling::Proceed, "proceed"),
            status if status.rejects() => (Ruling::Repair, "repair"),
            _ => (Ruling::Halt, "halt"),
        };
        self.minute(case, word, report);
        let said = Some(report.in_full());
        if ruling == Ruling::Repair && !case.origin.in_review {
            // One repair for each origin: after it, the positions of further edits are stale.
            let waiting = self.docket.open.iter_mut().find(|other| {
                (other.route, &other.origin.task) == (Route::Builder, &case.origin.task)
                    && !self.units.contains_key(&other.id)
            });
            match waiting {
                Some(repair) => {
                    repair.matters.extend(case.matters.iter().cloned());
                    repair.said = said;
                }
                None => {
                    self.open_case(Route::Builder, case.matters.clone(), case.origin.clone(), said)
                }
            }
        } else if let Some(open) = self.docket.open.iter_mut().find(|open| open.id == case.id) {
            open.said = said;
        }
        _ = self.docket.registers.apply(Tick::Rule(ruling));
    }

    /// The Warden's word alone validates nothing: the host's own tests and proof checks must agree.
    fn check(&mut self, case: Case, report: &Report) {
        if !report.status.is_final() {
            return;
        }
        let red = self.verified.as_ref().filter(|tests| self.refutes(tests));
        let unproved = self.proofs_of(&case.origin.task).and_then(|it| it.findings().next());
        let failure = match red {
            _ if unproved.is_some() => unproved.map(|finding| finding.to_string()),
            _ if !report.status.accepts() => Some(report.in_full()),
            red => red.map(|tests| format!("The tests fail on a clean checkout. {}", tests.gist)),
        };
        let valid = failure.is_none();
        self.minute(&case, if valid { "valid" } else { "not valid" }, report);
        let claim = case.gravest().map(|found| found.message.clone()).unwrap_or_default();
        let commit = self.docket.registers.commit.clone();
        _ = self.docket.registers.apply(Tick::Subtract(Check { commit, claim, valid }));
        self.docket.refuted = failure.map(|why| (case, why));
    }

    fn minute(&mut self, case: &Case, outcome: &str, report: &Report) {
        let findings: Vec<_> = case.matters.iter().map(|it| it.finding.to_string()).collect();
        self.docket.minutes.push(format!(
            "{} on task {}: {outcome}. {} Findings: {}",
            case.agent,
            case.origin.task,
            report.summary,
            findings.join("; ")
        ));
    }

    /// A task that is done again raises its findings again. Any other undone repair is still owed.
    fn reopen_cases(&mut self, reopened: &[String]) {
        let docket = &mut self.docket;
        docket.refuted = None;
        docket.unchecked.retain(|task| !reopened.contains(task));
        docket.proofs.retain(|proofs| !reopened.contains(&proofs.task));
        docket.open.retain(|case| !reopened.contains(&case.origin.task));
        docket.closed.retain(|case| !reopened.contains(&case.origin.task));
        docket.open.extend(docket.closed.extract_if(.., |case| reopened.contains(&case.id)));
    }
}
