//! What follows a Warden's check. A failed one is repaired and made again, and only then does the
//! Judge rule on whether the work stays on the branch.

use super::{
    Around, Case,
    docket::{Docket, Origin},
    finished::FinishedTasks,
};
use crate::{
    events::{BRANCH_REVIEW, Finding, Matter, Report, Route, Work},
    team::triage::{Check, Ruling, Tick},
};

/// The latest failed check of a Warden's case.
#[derive(Debug, Clone)]
pub struct Refutation {
    pub why: String,
    /// The host's own tests or its check of a proof failed. No ruling keeps such work.
    pub by_host: bool,
    /// The Judge has ruled that the work stays, and the run has yet to stop.
    pub is_kept: bool,
    commit: String,
    matters: Vec<Matter>,
    /// Those that the Builder has been given, since the run last stopped for this.
    repairs: u8,
}

impl Docket {
    /// The Warden's word alone validates nothing: the host's own tests and proof checks must agree.
    pub(super) fn check(&mut self, around: &Around, case: Case, report: &Report) {
        if !report.status.is_final() {
            return;
        }
        let proofs = self.proofs_of(&case.origin.task);
        let unproved: Vec<_> = proofs.iter().flat_map(|it| it.findings()).collect();
        let finding = |says: String| Finding::new(Finding::CRITICAL, "failed-check", says);
        let red = around.red.map(|it| format!("The tests fail on a clean checkout. {}", it.gist));
        let by_host = !unproved.is_empty() || red.is_some();
        let failure = match red {
            _ if !unproved.is_empty() => Some((unproved[0].to_string(), unproved)),
            red if !report.status.accepts() => {
                let said = [report.summary.clone()].into_iter().chain(red).map(finding);
                Some((report.in_full(), said.chain(report.findings.clone()).collect()))
            }
            red => red.map(|says| (says.clone(), vec![finding(says)])),
        };
        let valid = failure.is_none();
        self.minute(&case, if valid { "valid" } else { "not valid" }, report);
        let claim = case.gravest().map(|found| found.message.clone()).unwrap_or_default();
        let commit = self.registers.commit.clone();
        _ = self.registers.apply(Tick::Subtract(Check { commit, claim, valid }));

        let Some((why, findings)) = failure else {
            self.refuted = None;
            self.doubted.retain(|_, _| !case.is_last_check());
            return self.set_refutation(&case.id, None);
        };
        if !around.rules.repairs_failed_checks {
            return self.take_off(case, why);
        }
        self.doubted.insert(case.id.clone(), why.clone());
        let before = case.refutation.as_ref().map_or(0, |it| it.repairs);
        let may_repair = before < around.rules.repair_depth;
        let (commit, matters) =
            (around.head.into(), findings.into_iter().map(Into::into).collect());
        let repairs = before + u8::from(may_repair);
        let refutation = Refutation { why, by_host, is_kept: false, commit, matters, repairs };
        self.set_refutation(&case.id, Some(refutation));
        self.pass_on(around.work, &case.id, if may_repair { Route::Builder } else { Route::Judge });
    }

    fn set_refutation(&mut self, id: &str, refutation: Option<Refutation>) {
        if let Some(case) = self.open.iter_mut().find(|case| case.id == id) {
            case.refutation = refutation;
        }
    }

    /// Opens a case about the failed check of the Warden's case `id`, which then waits for it.
    fn pass_on(&mut self, work: &Work, id: &str, route: Route) {
        let Some(Case { origin, refutation: Some(failed), .. }) = self.case(id).cloned() else {
            return;
        };
        let at_stake = (self.registers.validated.clone(), failed.commit);
        let change = Some(at_stake).filter(|(from, to)| route == Route::Judge && from != to);
        let origin = Origin { check: Some(id.into()), change, is_late: false, ..origin };
        self.open_case(work, route, failed.matters, &origin, None);
    }

    /// The Warden's failed check that a case is about.
    pub fn refutation_for(&self, case: &Case) -> Option<&Refutation> {
        self.case(case.origin.check.as_ref()?)?.refutation.as_ref()
    }

    /// The Warden is not asked twice about one commit, so a repair that changed nothing was the last.
    pub(super) fn follow_repair(&mut self, work: &Work, closed: &Case, head: &str) {
        let is_unchanged = self.refutation_for(closed).is_some_and(|it| it.commit == head);
        if let Some(id) = closed.origin.check.as_ref().filter(|_| is_unchanged)
            && closed.route == Route::Builder
        {
            self.pass_on(work, id, Route::Judge);
        }
    }

    /// After the Judge's `ruling` on a failed check. If the caller has committed since, it is made again.
    pub(super) fn follow_ruling(&mut self, judged: &Case, ruling: &Ruling, head: &str) {
        let case = judged.origin.check.as_ref().and_then(|id| self.case(id)).cloned();
        let failed = self.refutation_for(judged).filter(|it| it.commit == head).cloned();
        let Some((case, failed)) = case.zip(failed) else { return };
        match ruling {
            Ruling::Proceed if !failed.by_host => {
                self.set_refutation(&case.id, Some(Refutation { is_kept: true, ..failed }));
            }
            Ruling::Proceed | Ruling::Repair => {
                self.set_refutation(&case.id, None);
                self.take_off(case, failed.why);
            }
            Ruling::Ask(_) | Ruling::Halt => {}
        }
    }

    fn take_off(&mut self, case: Case, why: String) {
        _ = self.registers.apply(Tick::GoBack);
        self.refuted = Some((case, why));
    }

    /// The run has stopped. Work that was kept gets new repairs when it goes on, and a check that
    /// follows other tasks waits for them again, as the caller may add some.
    pub(super) fn rest(&mut self) {
        self.open.retain_mut(|case| {
            let Some(kept) = case.refutation.as_mut().filter(|it| it.is_kept) else { return true };
            (kept.is_kept, kept.repairs) = (false, 0);
            !case.is_planned() && !case.is_last_check()
        });
    }

    /// The Warden's cases that its report has finished, and that are to be checked again.
    pub(super) fn unsettled(&self, finished: &FinishedTasks) -> Vec<String> {
        let failed = self.open.iter().filter(|case| case.refutation.is_some());
        failed.map(|case| case.id.clone()).filter(|id| finished.find(id).is_some()).collect()
    }

    pub(super) fn refer_branch(&mut self, around: &Around) {
        let claim = "The branch does all that its tasks ask for".into();
        let claim = Finding::new(Finding::CRITICAL, "claim", claim);
        let mut origin = Origin::of(BRANCH_REVIEW);
        origin.change = Some((around.start.into(), around.head.into()));
        origin.is_final = true;
        self.open_case(around.work, Route::Warden, vec![claim.into()], &origin, None);
    }
}
