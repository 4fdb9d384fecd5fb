//! Runs the base's tests, fixtures and runner settings on the new code.

use futures_util::future::BoxFuture;

use super::{
    Candidate, Check, Evidence,
    graft::Sides,
    runner::{Runner, blamed},
};
use crate::{
    error::Result,
    events::{DoubtKind, Rules, TestResult, Tests},
    pattern::pattern,
    session::{Session, Stopping, Worktree},
    state::Footing,
    text,
};

pub struct OldTests;

impl Check for OldTests {
    fn name(&self) -> &str {
        Rules::OLD_TESTS
    }

    fn applies(&self, session: &Session, candidate: &Candidate) -> Result<bool> {
        Ok(session.project().test.is_some() && tree(session, candidate)?.is_some())
    }

    fn run<'a>(
        &'a self,
        session: &'a Session,
        worktree: &'a mut Worktree,
        candidate: &'a Candidate,
    ) -> BoxFuture<'a, Stopping<Evidence>> {
        Box::pin(async move {
            let (runner, commit) = (Runner::of_suite(session)?, &candidate.commit);
            let Some(tree) = tree(session, candidate)? else {
                return Ok(Tests::not_run(commit).into());
            };
            // An old failure that the change has edited away has no excuse here.
            let failing = candidate.suite.iter().chain(&candidate.earlier);
            let failing = failing.flat_map(Tests::named_failures).flatten();
            let footing =
                Footing { excused: failing.cloned().collect(), ..candidate.footing.clone() };
            let mut run = match runner.recall(candidate, &tree, &footing)? {
                Some(known) => known,
                None => {
                    runner.fetch(worktree, commit).await?;
                    runner.twice(worktree, &tree, commit, &footing).await?.tests
                }
            };

            let ran = footing.last.as_ref().and_then(Tests::ran).zip(run.ran());
            let mut said = candidate.suite.iter().flat_map(|run| &run.doubts);
            if run.is_red() {
                let named = run.counts.iter().flat_map(|counts| &counts.failed);
                let named = || named.filter(|it| !footing.excused.contains(*it)).cloned().collect();
                let says = match blamed(&run, &footing).unwrap_or_else(named).as_slice() {
                    [] => {
                        let error = pattern!(r"(?m)^.*(?:[eE]rror(?:\[\w+\])?: |undefined).*")
                            .find(&run.gist);
                        let error = error.map_or(String::new(), |it| {
                            format!(" ({})", text::short(it.as_str(), 160))
                        });
                        format!(
                            "The old tests fail on the new code, or no longer build or load{error}."
                        )
                    }
                    names => format!("The old tests fail on the new code: {}.", text::some(names)),
                };
                run.doubts.push(DoubtKind::ChangedExpectation.says(says));
            } else if let Some((before, now)) = ran.filter(|(before, now)| now < before)
                && !said.any(|doubt| doubt.kind == DoubtKind::RemovedTests)
            {
                let says =
                    format!("Only {now} of the {before} old tests still run on the new code.");
                run.doubts.push(DoubtKind::RemovedTests.says(says));
            }
            Ok(run.into())
        })
    }
}

/// The tree to run, unless the result is known without that.
fn tree(session: &Session, candidate: &Candidate) -> Result<Option<String>> {
    let Candidate { footing, suite, earlier, .. } = candidate;
    let sides = Sides::old_tests(session, candidate)?;
    let Some(tree) = sides.graft()? else { return Ok(None) };
    let is_known = match &footing.last {
        Some(last) if last.result == TestResult::NotRun => true,
        Some(last) if last.result == TestResult::Green => last.tree.as_ref() == Some(&tree),
        // The change makes the first tests that work, or the suite is still broken.
        Some(last) => {
            last.is_broken() && (sides.only_lacks() || suite.as_ref().is_some_and(Tests::is_broken))
        }
        None => false,
    };
    Ok((!is_known && !earlier.iter().any(Tests::is_broken)).then_some(tree))
}
