//! A command that every change must pass. Nobody is blamed for a failure that the base has too.

use futures_util::future::BoxFuture;

use super::{
    Candidate, Check, Evidence,
    runner::{Run, Runner, blamed},
    sarif,
};
use crate::{
    error::Result,
    events::{Doubt, DoubtKind, NamedCommand, Reason, Resume, Rules, Stop, TestResult, Tests},
    sandbox::was_killed,
    session::{Session, Stopping, Worktree, killed},
    state::Footing,
    text,
};

const BROKEN_BEFORE: &str = "The base fails too, and nothing is excused, as it did not build or its \
    runner stopped before it had named every failure. ";

impl Check for NamedCommand {
    fn name(&self) -> &str {
        &self.name
    }

    /// One that a limit ended at the baseline, such as a server, is tried again only at the end.
    fn applies(
        &self,
        _: &Session,
        Candidate { footing, is_whole, .. }: &Candidate,
    ) -> Result<bool> {
        let was_ended = footing.last.as_ref().is_some_and(|last| last.status > Some(128));
        Ok(*is_whole || self.sarif.is_some() || !(footing.is_waived && was_ended))
    }

    fn run<'a>(
        &'a self,
        session: &'a Session,
        worktree: &'a mut Worktree,
        candidate: &'a Candidate,
    ) -> BoxFuture<'a, Stopping<Evidence>> {
        let runner = Runner { session, name: &self.name, script: &self.command };
        match &self.sarif {
            Some(report) => Box::pin(sarif::judge(runner, report, worktree, candidate)),
            None => Box::pin(judge(runner, worktree, candidate)),
        }
    }
}

/// A failure is tried again on the candidate, and then on the base.
pub async fn judge(
    runner: Runner<'_>,
    worktree: &mut Worktree,
    candidate: &Candidate,
) -> Stopping<Evidence> {
    let Candidate { commit, footing, expects_red, .. } = candidate;
    // A failure may be flaky, or mended outside the tree.
    if let Some(known) = runner.recall(candidate, commit, footing)?.filter(|run| !run.is_red()) {
        return Ok(known.into());
    }
    let Run { mut tests, outcome } = runner.test(worktree, commit, footing, !expects_red).await?;
    let Some(outcome) = outcome.filter(|_| tests.is_red()) else { return Ok(tests.into()) };
    let last = footing.last.as_ref();
    let was_broken = last.is_some_and(Tests::is_broken);
    if was_killed(&outcome) && !(was_broken && last.is_some_and(|it| it.status == tests.status)) {
        let pause = Some(killed(&format!("`{}`", runner.script), &outcome));
        return Ok(Evidence { pause, ..tests.into() });
    }
    if was_broken {
        tests.gist.insert_str(0, BROKEN_BEFORE);
    }
    if *expects_red || was_broken {
        return Ok(tests.into());
    }
    let mut beside = beside(runner.session, worktree)?;
    let base = runner.test(&mut beside, &candidate.base, &Footing::default(), false).await?;
    let pause = (outcome.stopped_by.is_some() && base.is_cut_off()).then(|| {
        let says =
            format!("No change is to blame: the base reaches a limit too. {}", base.tests.gist);
        Stop::new(Reason::Machine, says, "free the machine, or raise that limit")
    });
    if base.tests.is_red() && outcome.stopped_by.is_none() {
        excuse(runner, &mut tests, &base.tests, footing)?;
    }
    Ok(Evidence { pause, ..tests.into() })
}

/// The stop for a base that has passed before. It may have done so on files that it left out.
fn base_fails(session: &Session, Tests { commit, gist, .. }: &Tests) -> Stop {
    let left_out = session.recorder.read(|state| {
        let beneath = state.units.values().filter(|unit| unit.head() == commit);
        let beneath = beneath.map(|unit| (unit.task(), unit.doubts(&[])));
        let done = state.finished.iter().rev().map(|done| (&*done.task, done.doubts.clone()));
        beneath.chain(done).find_map(|(task, doubts)| {
            let doubt = doubts.iter().find(|doubt| doubt.kind == DoubtKind::LeftOut)?;
            Some(format!("It may need what task {task} left out. {}", doubt.text))
        })
    });
    let (says, fix) = match left_out {
        Some(left_out) => (
            format!("The base fails too, on a fresh checkout. {left_out} {gist}"),
            "commit what is missing on the branch (`git add -f`), or mend another cause, then run ",
        ),
        None => (
            format!("No change is to blame: the base fails now too. {gist}"),
            "mend the cause, such as a service, a clock or a flaky test, then run ",
        ),
    };
    Stop::new(Reason::Infra, says, Resume::Plain.between(fix, ""))
}

/// For a red run whose base is red too.
fn excuse(runner: Runner, tests: &mut Tests, base: &Tests, footing: &Footing) -> Stopping<()> {
    match (blamed(tests, footing), base.named_failures(), &footing.last) {
        (Some(own), Some(there), last) => {
            // A test that was to turn green here, or that was mended once, has no excuse.
            let due = last.iter().flat_map(|last| last.named_failures().unwrap_or_default());
            let due: Vec<_> = due.chain(&footing.mended).collect();
            if own.iter().all(|name| there.contains(name) && !due.contains(&name)) {
                tests.result = TestResult::Excused;
                let doubt = Doubt::flaky(&text::some(&own), "the base, and failed on the change");
                tests.doubts.extend(last.is_some().then_some(doubt));
            }
        }
        (_, None, Some(last)) if last.result != TestResult::NotRun => {
            return Err(base_fails(runner.session, base));
        }
        // A plan's command may well fail on the base, which lacks the plan's work.
        (_, None, None)
            if runner.name != Rules::SUITE && !runner.name.starts_with(Rules::OF_PLAN) =>
        {
            tests.result = TestResult::Excused;
        }
        _ => {}
    }
    Ok(())
}

/// A worktree for runs on the base, where nothing that the candidate left can make them fail.
pub fn beside(session: &Session, worktree: &Worktree) -> Result<Worktree> {
    Worktree::open(session, &base_slot(&worktree.name))
}

pub fn base_slot(slot: &str) -> String {
    format!("{slot}-base")
}
