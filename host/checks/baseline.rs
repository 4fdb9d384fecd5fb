//! Each check before any task: what is already red is not held against an agent.

use std::fs;

use super::{
    graft::{side, text_at},
    runner::{Run, Runner},
    sarif,
    scope::Change,
};
use crate::{
    config::CommitType,
    ecosystems::{self, Side},
    error::Doing,
    events::{DoubtKind, Event, Reason, Rules, Source, Stop, Tests},
    session::{Session, Stopping, Worktree},
    state::{Footing, run_of},
};

/// The checks that have no baseline yet.
pub fn missing(session: &Session) -> Vec<String> {
    let mut checks = session.settings.rules.checks.to_vec();
    session.recorder.read(|state| checks.retain(|it| run_of(&state.baselines, it).is_none()));
    checks
}

/// Takes and records the baselines, whatever they show. If `head` is the only change to come, it
/// takes those that will be needed.
pub async fn record(
    session: &Session,
    worktree: &mut Worktree,
    head: Option<&str>,
) -> Stopping<()> {
    let start = Start::prepare(session, worktree).await?;
    for check in missing(session) {
        if let Some(head) = head
            && (report_of(session, &check).is_some()
                || Change::new(session, &start.commit, head)?.skips_check(&check)?.is_some())
        {
            continue;
        }
        let run = run(session, worktree, &check, &start.commit).await?;
        start.record(session, worktree, check, run.tests).await?;
    }
    Ok(())
}

/// Where the baselines are taken.
pub struct Start {
    pub commit: String,
    /// The file of a mini run's test, which is meant to fail.
    pub red_test: Option<String>,
}

impl Start {
    pub async fn prepare(session: &Session, worktree: &mut Worktree) -> Stopping<Self> {
        let mut start = session.recorder.read(|state| Self {
            commit: state.start.clone(),
            red_test: match &state.work.source {
                Source::Mini { red_test, .. } if state.head == state.start => {
                    Some(red_test.clone())
                }
                _ => None,
            },
        });
        if let Some(path) = &start.red_test {
            add_red_test(session, worktree, path).await?;
            start.commit = session.recorder.read(|state| state.tip.clone());
        }
        // Also without tests, so that a failing setup stops the run before any agent is paid.
        worktree.show(session, &start.commit, &start.commit).await?;
        Ok(start)
    }

    pub async fn record(
        &self,
        session: &Session,
        worktree: &mut Worktree,
        check: String,
        mut tests: Tests,
    ) -> Stopping<()> {
        let excused = match self.red_test.as_ref().filter(|_| check == Rules::SUITE) {
            Some(path) => others_failures(session, worktree, path, &mut tests).await?,
            None => tests.named_failures().unwrap_or_default().to_vec(),
        };
        Ok(session.record(Event::Baseline { check, tests, excused })?)
    }
}

/// Runs a check on a commit that has no excuses.
pub async fn run(
    session: &Session,
    worktree: &mut Worktree,
    name: &str,
    commit: &str,
) -> Stopping<Run> {
    let Some(script) = session.command(name) else {
        return Ok(Run { tests: Tests::not_run(commit), outcome: None });
    };
    let runner = Runner { session, name, script };
    match report_of(session, name) {
        Some(report) => Ok(sarif::lint(runner, report, worktree, commit).await?.0),
        None => runner.test(worktree, commit, &Footing::default(), true).await,
    }
}

fn report_of<'s>(session: &'s Session, check: &str) -> Option<&'s str> {
    session.settings.check(check)?.sarif.as_deref()
}

/// The failures that remain without the red test's file. All others are that file's, and to be mended.
async fn others_failures(
    session: &Session,
    worktree: &mut Worktree,
    path: &str,
    with: &mut Tests,
) -> Stopping<Vec<String>> {
    let not_red = || {
        let says = format!("The tests in {path} pass before any fix, so they show no bug.");
        Err(Stop::new(Reason::TestNotRed, says, "make the test fail for the cause that you gave"))
    };
    if !with.is_red() {
        return not_red();
    }
    let (runner, commit) = (Runner::of_suite(session)?, with.commit.clone());
    let source = text_at(session, &commit, path).filter(|_| side(session, path) == Side::Mixed);
    // Some runners refuse an empty file, and a command that names the file needs one.
    let remains = match source {
        Some(text) => vec![Some(ecosystems::graft(path, Some(""), &text).unwrap_or(text).into())],
        None => vec![None, Some(Vec::new())],
    };
    let mut without = None;
    for rest in remains {
        let tree = session.repo()?.trees().edit(&commit, &[(path.into(), rest)])?;
        let run = runner.once(worktree, &tree, &commit, &Footing::default()).await?.tests;
        without = Some(run).filter(|run| !run.is_broken());
        if without.is_some() {
            break;
        }
    }
    let Some(without) = without else {
        let says = format!(
            "The suite fails without {path} too, naming no test, so nothing shows that this file was red."
        );
        with.doubts.push(DoubtKind::Unchecked.says(says));
        return Ok(Vec::new());
    };
    let others = without.named_failures().unwrap_or_default();
    match with.named_failures() {
        Some(all) if all.iter().all(|name| others.contains(name)) => not_red(),
        Some(all) => Ok(all.iter().filter(|name| others.contains(name)).cloned().collect()),
        None => Ok(others.to_vec()),
    }
}

/// Commits the test as it is in the user's checkout, if the branch lacks that.
async fn add_red_test(session: &Session, worktree: &mut Worktree, path: &str) -> Stopping<()> {
    let (repo, tip) = (session.repo()?, session.recorder.read(|state| state.tip.clone()));
    let original = repo.root().join(path);
    // Through a worktree, so that the file keeps its mode and passes git's filters.
    let with_file = repo.trees().edit(&tip, &[(path.into(), Some(Vec::new()))])?;
    worktree.show(session, &with_file, &tip).await?;
    worktree.touch();
    fs::copy(&original, worktree.slot.tree().join(path)).doing(format_args!("copy {path}"))?;
    let tree = worktree.slot.snapshot().await?;
    if tree != repo.trees().id(&tip)? {
        let subject = session.subject(None, CommitType::Test, "add the red test");
        let commit = repo.commit(&tree, &tip, &subject).await?;
        session.recorder.advance(repo, Event::Kept { commit })?;
    }
    Ok(())
}
