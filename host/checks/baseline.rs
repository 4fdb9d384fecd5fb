//! The tests before any task: what is already red is not held against an agent.

use std::{collections::BTreeSet, fs, sync::Arc};

use super::suite;
use crate::{
    error::Doing,
    events::{Event, Reason, Source, Stop, TestResult},
    files,
    session::{Session, Stopping, Worktree},
    text,
};

pub async fn record(session: &Session, worktree: &mut Worktree) -> Stopping<()> {
    let (mut commit, untouched) =
        session.recorder.read(|state| (state.start.clone(), state.head == state.start));
    let work = session.recorder.read(|state| Arc::clone(&state.work));
    let red_test = match &work.source {
        Source::Mini { red_test, .. } if untouched => Some(red_test),
        _ => None,
    };
    let mut source = String::new();
    if let Some(path) = red_test {
        source = add_red_test(session, worktree, path).await?;
        commit = session.recorder.read(|state| state.tip.clone());
    }
    // Also without tests, so that a failing setup stops the run before any agent is paid.
    worktree.show(session, &commit, &commit).await?;
    let tests = suite::run(session, worktree, &commit, &BTreeSet::new()).await?;

    let mut excused = tests.named_failures().unwrap_or_default().to_vec();
    if let Some(path) = red_test {
        if tests.result != TestResult::Red {
            let says = format!("The tests pass with {path} before any fix, so it shows no bug.");
            return Err(Stop::new(
                Reason::TestNotRed,
                says,
                "make the test fail for the cause that you gave",
            ));
        }
        // A failure whose name is in the red test's file is the one to mend. If there is no
        // such name, there is no telling old failures from it, and none is excused.
        let own = |name: &String| source.contains(last_part(name)) || name.contains(path.as_str());
        let any_own = excused.iter().any(own);
        excused.retain(|name| any_own && !own(name));
    } else if tests.result == TestResult::Red && excused.is_empty() {
        let why = text::short(&tests.gist, 300);
        session.recorder.remark(format!(
            "The tests failed before any task, naming no test, so nothing is excused. {why}"
        ))?;
    }
    Ok(session.record(Event::Baseline { tests, excused })?)
}

/// Commits the test as it is in the user's checkout, if the branch lacks that. Gives its text.
async fn add_red_test(session: &Session, worktree: &mut Worktree, path: &str) -> Stopping<String> {
    let (repo, tip) = (session.repo()?, session.recorder.read(|state| state.tip.clone()));
    let original = repo.root().join(path);
    let contents = files::read(&original).doing(format_args!("read {path}"))?;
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
    Ok(String::from_utf8_lossy(&contents).into_owned())
}

/// `total` in `tests/a.py::Cart::total[2]`, `cart > total` or `total (tests.a.Cart.total)`.
fn last_part(name: &str) -> &str {
    let name = name.split(['[', '(']).next().unwrap_or(name);
    name.rsplit([':', '>', '›', '.']).next().unwrap_or(name).trim()
}
