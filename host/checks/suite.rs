//! The host's own runs of `project.test`: the only evidence that tests pass.

use std::collections::BTreeSet;

use cap_std::{ambient_authority, fs::Dir};
use futures_util::future::BoxFuture;

use super::{Candidate, Check, Evidence, tamper::fewer_tests};
use crate::{
    config::Project,
    ecosystems::{count_junit, count_tests, means_no_tests},
    events::{Counts, Denial, Event, Reason, Rules, Stop, TestResult, Tests},
    git::Slot,
    sandbox::{AllowedBy, Outcome},
    session::{Command, Session, Stopping, Worktree, failure, setup},
};

const JUNIT_BYTES: u64 = 32 << 20;

pub struct Suite;

impl Check for Suite {
    fn name(&self) -> &'static str {
        Rules::SUITE
    }

    fn applies(&self, project: &Project) -> bool {
        project.test.is_some()
    }

    fn run<'a>(
        &self,
        session: &'a Session,
        worktree: &'a mut Worktree,
        candidate: &'a Candidate,
    ) -> BoxFuture<'a, Stopping<Evidence>> {
        Box::pin(async move {
            let run = run(session, worktree, &candidate.commit, &candidate.excused).await?;
            // A red run may have stopped early.
            let ran = run.ran().filter(|_| run.result != TestResult::Red);
            Ok(Evidence { findings: Vec::from_iter(fewer_tests(candidate.ran_before, ran)), run })
        })
    }
}

/// Tests `commit`. Failures with these names do not make the run red.
pub async fn run(
    session: &Session,
    worktree: &mut Worktree,
    commit: &str,
    excused: &BTreeSet<String>,
) -> Stopping<Tests> {
    let mut tests = Tests::not_run(commit);
    let Some(script) = &session.project().test else { return Ok(tests) };
    worktree.show(session, commit, commit).await?;
    if let Some(failure) = setup::refresh(session, worktree, None).await? {
        return Ok(Tests { result: TestResult::Red, status: Some(1), gist: failure, ..tests });
    }
    let junit = session.project().junit.as_deref();
    let tree = || Dir::open_ambient_dir(worktree.slot.tree(), ambient_authority());
    // A report that is already there is not this run's.
    _ = junit.map(|path| tree()?.remove_file(path));

    let command = Command { script, seconds: session.limits().test_seconds, ..Command::default() };
    let outcome = worktree.run(session, command).await?;
    note_denial(session, &outcome)?;
    tests.counts = match junit {
        Some(path) => read_junit(worktree, path),
        None => count_tests(&outcome.output),
    };
    tests.status = Some(outcome.status);
    tests.output = session.recorder.blobs.put(&outcome.output)?;
    let none_ran = tests.ran() == Some(0);
    let known = |failed: &[String]| failed.iter().all(|name| excused.contains(name));
    tests.result = match outcome.status {
        0 if none_ran => TestResult::NotRun,
        0 => TestResult::Green,
        _ if outcome.stopped_by.is_some() => TestResult::Red,
        status if means_no_tests(status) && none_ran && !had_tests(session) => TestResult::NotRun,
        _ if tests.named_failures().is_some_and(known) => TestResult::Excused,
        _ => TestResult::Red,
    };
    if outcome.status != 0 {
        tests.gist = failure(&format!("`{script}`"), &outcome);
    }
    Ok(tests)
}

/// Tests `commit` in a new worktree and home, where nothing that an agent left can help.
pub async fn run_clean(session: &Session, commit: &str) -> Stopping<Tests> {
    if session.project().test.is_none() {
        return Ok(Tests::not_run(commit));
    }
    let folder = session.slots.join("clean");
    Slot::remove(&folder)?;
    let excused = session.recorder.read(|state| state.excused.clone());
    let tests = run(session, &mut Worktree::open(session, "clean")?, commit, &excused).await;
    Slot::remove(&folder)?;
    tests
}

fn had_tests(session: &Session) -> bool {
    session.recorder.read(|state| state.tests.as_ref().is_some_and(|tests| tests.ran() > Some(0)))
}

/// No repair can give tests a network, so that is the user's to decide.
fn note_denial(session: &Session, outcome: &Outcome) -> Stopping<()> {
    let Some(refused) = &outcome.denial else { return Ok(()) };
    let setting = format!("`{}` would allow it", refused.setting);
    let denial =
        Denial { plugin: "project.test".into(), resource: refused.resource.clone(), setting };
    session.record(Event::Denied { dispatch: None, denial })?;
    let has_loopback =
        session.settings.protection.as_ref().is_some_and(|protection| protection.private_loopback);
    if refused.setting == AllowedBy::Network && !has_loopback {
        return Err(Stop::new(
            Reason::NeedsGrant,
            failure("The test command needs a network, and", outcome),
            "install bubblewrap, which gives tests a private loopback, or set `network = true` \
             under [sandbox] in your own configuration",
        ));
    }
    Ok(())
}

/// The tests wrote it, so it may be a pipe, a link to elsewhere, or huge.
fn read_junit(worktree: &Worktree, path: &str) -> Option<Counts> {
    let tree = Dir::open_ambient_dir(worktree.slot.tree(), ambient_authority()).ok()?;
    tree.metadata(path).ok().filter(|file| file.is_file() && file.len() <= JUNIT_BYTES)?;
    count_junit(&tree.read_to_string(path).ok()?)
}
