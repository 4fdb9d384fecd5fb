//! Checks a whole change where nothing that an agent left can help: in a new worktree and home.

use super::{Candidate, Evidence, When, command::base_slot, own};
use crate::{
    error::Result,
    events::{Event, Finding, Rules, Tests},
    git::Slot,
    session::{Session, Stopping, Worktree},
    state::{Footing, State, run_of},
};

const SLOT: &str = "clean";

/// Removes its files when it is dropped.
pub struct Checkout<'s> {
    session: &'s Session,
    pub worktree: Worktree,
}

impl<'s> Checkout<'s> {
    pub fn new(session: &'s Session) -> Result<Self> {
        remove(session)?;
        Ok(Self { session, worktree: Worktree::open(session, SLOT)? })
    }

    pub async fn run(&mut self, check: &str, candidate: &Candidate) -> Stopping<Tests> {
        Ok(super::run(self.session, check, &mut self.worktree, candidate).await?.run)
    }
}

impl Drop for Checkout<'_> {
    fn drop(&mut self) {
        _ = remove(self.session);
    }
}

fn remove(session: &Session) -> Result<()> {
    [SLOT, &base_slot(SLOT)].iter().try_for_each(|slot| Slot::remove(&session.slots.join(slot)))
}

/// What the checks on a whole change came to.
#[derive(Default)]
pub struct Verdict {
    /// The gate that failed. No check after it was run, unless reviews follow and it is red only
    /// for its [`Tests::new_findings`]: the first such gate is here if no other has failed.
    pub red: Option<(String, Tests)>,
    pub findings: Vec<Finding>,
}

/// Runs and records each check that `commit` has yet to pass. With `trials`, reviews are to follow.
pub async fn verify(
    session: &Session,
    worktree: &mut Worktree,
    commit: &str,
    trials: bool,
) -> Stopping<Verdict> {
    let (gates, mut verdict) = (&session.settings.rules.checks, Verdict::default());
    for check in gates.iter().cloned().chain(own(&[When::Trial]).filter(|_| trials)).chain(last()) {
        let is_gate = gates.contains(&check);
        let stands = |run: &Tests| !(is_gate && run.is_red());
        if session.recorder.read(|state| run_of(&state.verified, &check).is_some_and(stands)) {
            continue;
        }
        let candidate = session.recorder.read(|state| Candidate::whole(state, &check, commit));
        if !is_gate && !super::find(session, &check)?.applies(session, &candidate)? {
            continue;
        }
        let Evidence { run, findings, .. } =
            super::run(session, &check, worktree, &candidate).await?;
        verdict.findings.extend(findings);
        session.record(Event::Verified { check: check.clone(), tests: run.clone() })?;
        if trials && run.new_findings().is_some() {
            verdict.red.get_or_insert((check, run));
        } else if !stands(&run) {
            return Ok(Verdict { red: Some((check, run)), ..verdict });
        }
    }
    Ok(verdict)
}

/// The checks that run on a whole change once its gates have passed.
pub fn last() -> impl Iterator<Item = String> {
    own(&[When::TrialAndLast, When::Last])
}

impl Candidate {
    /// All that the branch has changed, up to `commit`.
    pub fn whole(state: &State, check: &str, commit: &str) -> Self {
        let own = super::judged_by(&state.footings, check);
        let last = run_of(&state.baselines, own).cloned();
        let earlier = state.finished.iter().filter_map(|done| run_of(&done.evidence, check));
        Self {
            commit: commit.into(),
            base: last.as_ref().map_or(&state.start, |baseline| &baseline.commit).clone(),
            footing: Footing { last, ..state.footing(own) },
            suite: run_of(&state.verified, Rules::SUITE).cloned(),
            earlier: earlier.filter(|run| run.is_red()).cloned().collect(),
            known: Vec::new(),
            expects_red: false,
            is_whole: true,
        }
    }

    /// The same change on `base` as it is now, which has not been run and gives the excuses.
    pub fn onto(state: &State, check: &str, base: &str, commit: &str) -> Self {
        let whole = Self::whole(state, check, commit);
        let Footing { mended, has_counted, is_waived, .. } = whole.footing;
        let is_waived = is_waived && check.starts_with(Rules::OF_PLAN);
        Self {
            base: base.into(),
            footing: Footing { mended, has_counted, is_waived, ..Footing::default() },
            suite: state.merge.as_ref().and_then(|it| run_of(&it.retests, Rules::SUITE)).cloned(),
            ..whole
        }
    }
}
