//! How findings become cases, and how the rulings and checks on them move the registers.

use std::collections::HashSet;

use super::{
    Around, Case, Unit,
    docket::{Docket, Origin},
    finished::FinishedTasks,
};
use crate::{
    events::{
        BRANCH_REVIEW, Choice, Event, Finding, Matter, Report, Role, Route, Source, Status,
        TESTER_TASK, Work,
    },
    review::Step,
    team::triage::{Ruling, Tick},
};

impl Docket {
    /// Follows an event that the rest of the state has taken. Says whether it can end a case.
    pub(super) fn apply(&mut self, event: &Event, around: &Around) -> bool {
        let work = around.work;
        match event {
            Event::Started { commit, .. } => *self = Self::at(commit),
            // A mini run's red test is part of where it starts.
            Event::Baseline { tests, .. } => self.registers.start_at(&tests.commit),
            Event::Referred { task, route, agent, matters } => {
                self.refer(work, task, *route, agent, matters);
            }
            Event::BranchReferred => self.refer_branch(around),
            Event::Ended { .. } => {
                self.rest();
                return false;
            }
            Event::Reported { dispatch, report } => {
                let name = &around.dispatches[*dispatch as usize].unit;
                match self.case(name).cloned() {
                    Some(case) if case.route == Route::Judge => self.rule(around, &case, report),
                    Some(case) if case.route == Route::Warden => self.check(around, case, report),
                    _ if report.status.rejects() => self.route_rejection(around, name, report),
                    _ => {}
                }
            }
            Event::Decided { task, choice }
                if self.holding().is_some_and(|case| case.id == *task) =>
            {
                match (choice, &mut self.registers.heatsink_halt) {
                    (Choice::Answer(_), Some(hold)) => hold.ruling = None,
                    _ => _ = self.registers.apply(Tick::Rule(Ruling::Proceed)),
                }
            }
            Event::ProofsChecked { proofs } => super::proofs::enter(self, work, proofs),
            Event::Reverted { reopened, .. } => self.reopen_cases(reopened),
            Event::Unchanged { .. }
            | Event::Joined { .. }
            | Event::BatchJoined { .. }
            | Event::Decided { .. }
            | Event::Adopted { .. } => {}
            _ => return false,
        }
        true
    }

    /// The open cases whose every finding the Judge has let pass, or whose work comes off the branch.
    pub(super) fn idle(&self, finished: &FinishedTasks) -> Vec<String> {
        let open = self.open.iter().filter(|case| finished.find(&case.id).is_none());
        let awaited: HashSet<_> =
            open.clone().filter(|case| !case.is_planned()).map(|case| &case.origin.task).collect();
        let is_refuted = |id: &String| self.refuted.as_ref().is_some_and(|it| it.0.id == *id);
        let idle = open.filter(|case| {
            is_refuted(&case.id) || (case.matters.is_empty() && !awaited.contains(&case.id))
        });
        idle.map(|case| case.id.clone()).collect()
    }

    /// Closes the finished cases, and brings the registers up to `head`.
    pub(super) fn catch_up(&mut self, work: &Work, finished: &FinishedTasks, head: &str) {
        let closed: Vec<_> =
            self.open.extract_if(.., |it| finished.find(&it.id).is_some()).collect();
        closed.iter().for_each(|case| self.follow_repair(work, case, head));
        self.closed.extend(closed);
        self.doubted.retain(|id, _| finished.find(id).is_none());
        if self.ticked != head && self.registers.apply(Tick::Add(head.into())).is_ok() {
            head.clone_into(&mut self.ticked);
        }
        let judged = self.holding().filter(|it| it.route == Route::Judge).and_then(Case::gravest);
        if let Some(finding) = judged.filter(|_| self.refuted.is_none()).cloned() {
            // Refused if the hold has begun already.
            _ = self.registers.apply(Tick::Pause(finding));
        }
    }

    fn refer(&mut self, work: &Work, task: &str, route: Route, agent: &str, matters: &[Matter]) {
        let origin = Origin::of(task);
        let (own, others): (Vec<_>, Vec<_>) = (matters.iter().cloned())
            .partition(|it| route != Route::Builder || Route::of(&it.finding) == route);
        self.route(work, others, &origin);
        let (id, agent) = (task.into(), agent.into());
        self.open.push(Case {
            id,
            route,
            role: route.role(),
            agent,
            matters: own,
            origin,
            said: None,
            refutation: None,
        });
    }

    /// The findings on a unit that has just been finished.
    pub(super) fn route_findings(&mut self, work: &Work, name: &str, unit: &Unit) {
        if self.case(name).is_some_and(|case| case.route != Route::Builder) {
            return;
        }
        let review = &unit.review;
        let late = review.claims.iter().filter(|_| is_late(name, unit));
        let late: Vec<_> = late.flat_map(Report::all_findings).collect();
        let reports = review.claims.iter().chain(review.verdicts.iter().map(|it| &it.report));
        // What the host has undone is not in the tree, and so leaves nothing to mend.
        let findings = reports.flat_map(|report| &report.findings).chain(&unit.findings);
        let findings = findings.chain(&review.earlier_findings).chain(&late);
        self.raise(work, name, unit, findings.collect(), &late, false);
    }

    /// The Warden checks what is on the branch, so only the Judge hears of a rejected change.
    fn route_rejection(&mut self, around: &Around, name: &str, report: &Report) {
        let goes_on = |unit: &&Unit| !matches!(unit.review.step(), Step::Stop(..));
        let grave = |found: &&Finding| Route::in_plan(found) == Some(Route::Judge);
        if let Some(unit) = around.units.get(name).filter(goes_on) {
            let findings = report.findings.iter().filter(grave).collect();
            self.raise(around.work, name, unit, findings, &[], true);
        }
    }

    /// Of the `late` findings, those that are important are routed in any kind of work.
    fn raise(
        &mut self,
        work: &Work,
        name: &str,
        unit: &Unit,
        findings: Vec<&Finding>,
        late: &[Finding],
        in_review: bool,
    ) {
        let depth = self.case(name).map_or(0, |case| case.origin.depth + 1);
        let is_routed = |found: &Finding| match work.source {
            Source::Single => false,
            _ if depth > 0 => {
                depth <= unit.review.rules.repair_depth
                    && Route::in_plan(found).is_some_and(|route| route != Route::Builder)
            }
            Source::Workflow { .. } => true,
            _ if found.severity >= Finding::IMPORTANT && late.contains(found) => true,
            _ => Route::in_plan(found).is_some(),
        };
        let mut matters = Vec::<Matter>::new();
        for found in findings.into_iter().filter(|found| is_routed(found)) {
            let cases = self.open.iter().chain(&self.closed);
            let earlier = cases.filter(|it| it.origin.task == name).flat_map(|it| &it.matters);
            if !earlier.chain(&matters).any(|matter| matter.finding == *found) {
                matters.push(found.clone().into());
            }
        }
        let change = (unit.head() != unit.base).then(|| (unit.base.clone(), unit.head().into()));
        let is_late = is_late(name, unit);
        self.route(
            work,
            matters,
            &Origin { change, in_review, is_late, depth, ..Origin::of(name) },
        );
    }

    /// Opens a case for each of the three that has something to do.
    pub(super) fn route(&mut self, work: &Work, mut matters: Vec<Matter>, origin: &Origin) {
        for route in [Route::Warden, Route::Judge, Route::Builder] {
            let own: Vec<_> =
                matters.extract_if(.., |it| Route::of(&it.finding) == route).collect();
            if !own.is_empty() {
                self.open_case(work, route, own, origin, None);
            }
        }
    }

    pub(super) fn open_case(
        &mut self,
        work: &Work,
        route: Route,
        matters: Vec<Matter>,
        origin: &Origin,
        said: Option<String>,
    ) {
        // A plan's own author mends what is found in its work after the last task.
        let is_plan = matches!(work.source, Source::Plan { .. } | Source::Mini { .. });
        let role = match route {
            Route::Builder if origin.is_late && is_plan => Role::Implementer,
            _ => route.role(),
        };
        let agent = role.name();
        let id = loop {
            self.opened += 1;
            let id = format!("{agent}-{}", self.opened);
            if work.tasks.iter().all(|task| task.id != id) {
                break id;
            }
        };
        let (agent, origin) = (agent.into(), origin.clone());
        self.open.push(Case { id, route, role, agent, matters, origin, said, refutation: None });
    }

    fn rule(&mut self, around: &Around, case: &Case, report: &Report) {
        let (ruling, word) = match report.status {
            Status::NeedsContext => (Ruling::Ask(report.in_full()), "ask"),
            status if status.accepts() => (Ruling::Proceed, "proceed"),
            status if status.rejects() => (Ruling::Repair, "repair"),
            _ => (Ruling::Halt, "halt"),
        };
        self.minute(case, word, report);
        let said = Some(report.in_full());
        if ruling == Ruling::Repair && !case.origin.in_review && case.origin.check.is_none() {
            // One repair for each origin: after it, the positions of further edits are stale.
            let waiting = self.open.iter_mut().find(|other| {
                (other.route, &other.origin.task) == (Route::Builder, &case.origin.task)
                    && !around.units.contains_key(&other.id)
            });
            let matters = case.matters.clone();
            match waiting {
                Some(repair) => {
                    repair.matters.extend(matters);
                    repair.said = said;
                }
                None => self.open_case(around.work, Route::Builder, matters, &case.origin, said),
            }
        } else if let Some(open) = self.open.iter_mut().find(|open| open.id == case.id) {
            open.said = said;
        }
        _ = self.registers.apply(Tick::Rule(ruling.clone()));
        self.follow_ruling(case, &ruling, around.head);
    }

    pub(super) fn minute(&mut self, case: &Case, outcome: &str, report: &Report) {
        let findings: Vec<_> = case.matters.iter().map(|it| it.finding.to_string()).collect();
        self.minutes.push(format!(
            "{} on task {}: {outcome}. {} Findings: {}",
            case.agent,
            case.origin.task,
            report.summary,
            findings.join("; ")
        ));
    }

    /// A task that is done again raises its findings again. Any other undone repair is still owed.
    fn reopen_cases(&mut self, reopened: &[String]) {
        self.refuted = None;
        self.unchecked.retain(|task| !reopened.contains(task));
        self.proofs.retain(|proofs| !reopened.contains(&proofs.task));
        self.open.retain(|case| !reopened.contains(&case.origin.task));
        // What only served a check goes with its own work.
        self.closed.retain(|case| match case.origin.check.is_some() || case.origin.is_final {
            true => !reopened.contains(&case.id),
            false => !reopened.contains(&case.origin.task),
        });
        self.open.extend(self.closed.extract_if(.., |case| reopened.contains(&case.id)));
    }
}

/// Whether the unit looks at finished work, so that no review loop will deal with what it finds.
fn is_late(name: &str, unit: &Unit) -> bool {
    unit.review.rules.mends_late_findings && [TESTER_TASK, BRANCH_REVIEW].contains(&name)
}
