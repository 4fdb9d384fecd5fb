//! Each check before any task: what is already red is not held against an agent.

use std::{fs, sync::Arc};

use super::{
    graft::{side, text_at},
    runner::Runner,
};
use crate::{
    ecosystems::{self, Side},
    error::Doing,
    events::{DoubtKind, Event, Reason, Rules, Source, Stop, Tests},
    session::{Session, Stopping, Worktree},
    state::{Footing, run_of},
    text,
};

/// The checks that have no baseline yet.
pub fn missing(session: &Session) -> Vec<String> {
    let mut checks = session.settings.rules.checks.to_vec();
    session.recorder.read(|state| checks.retain(|it| run_of(&state.baselines, it).is_none()));
    checks
}

pub async fn record(session: &Session, worktree: &mut Worktree) -> Stopping<()> {
    let (mut commit, untouched) =
        session.recorder.read(|state| (state.start.clone(), state.head == state.start));
    let work = session.recorder.read(|state| Arc::clone(&state.work));
    let red_test = match &work.source {
        Source::Mini { red_test, .. } if untouched => Some(red_test),
        _ => None,
    };
    if let Some(path) = red_test {
        add_red_test(session, worktree, path).await?;
        commit = session.recorder.read(|state| state.tip.clone());
    }
    // Also without tests, so that a failing setup stops the run before any agent is paid.
    worktree.show(session, &commit, &commit).await?;
    for check in missing(session) {
        let mut tests = run(session, worktree, &check, &commit).await?;
        let mut excused = tests.named_failures().unwrap_or_default().to_vec();
        if let Some(path) = red_test.filter(|_| check == Rules::SUITE) {
            excused = others_failures(session, worktree, path, &mut tests).await?;
        } else if tests.is_red()
            && excused.is_empty()
            && check == Rules::SUITE
            && tests.status != Some(0)
        {
            let why = text::short(&tests.gist, 300);
            session.recorder.remark(format!(
                "The tests failed before any task, naming no test, so nothing is excused. {why}"
            ))?;
        }
        session.record(Event::Baseline { check, tests, excused })?;
    }
    Ok(())
}

/// Runs a check on a commit that has no excuses.
pub async fn run(
    session: &Session,
    worktree: &mut Worktree,
    name: &str,
    commit: &str,
) -> Stopping<Tests> {
    let named = session.settings.checks.iter().find(|it| it.name == name).map(|it| &it.command);
    let Some(script) = named.or(session.project().test.as_ref()) else {
        return Ok(Tests::not_run(commit));
    };
    let runner = Runner { session, name, script };
    Ok(runner.test(worktree, commit, &Footing::default(), true).await?.tests)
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
        let commit =
            repo.commit(&tree, &tip, &format!("iter {}: add the red test", session.id)).await?;
        session.recorder.advance(repo, Event::Kept { commit })?;
    }
    Ok(())
}
