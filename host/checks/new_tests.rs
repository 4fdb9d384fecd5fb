//! Runs a change's new tests on the old code. One that passes there does not show that it works.

use futures_util::future::BoxFuture;

use super::{
    Candidate, Check, Evidence,
    graft::{Sides, side},
    runner::Runner,
};
use crate::{
    ecosystems::{Side, added_tests},
    error::Result,
    events::{Rules, Tests},
    session::{Session, Stopping, Worktree},
    state::Footing,
    text,
};

pub struct NewTests;

impl Check for NewTests {
    fn name(&self) -> &str {
        Rules::NEW_TESTS
    }

    fn applies(&self, session: &Session, candidate: &Candidate) -> Result<bool> {
        Ok(session.project().test.is_some() && trial(session, candidate)?.is_some())
    }

    fn run<'a>(
        &'a self,
        session: &'a Session,
        worktree: &'a mut Worktree,
        candidate: &'a Candidate,
    ) -> BoxFuture<'a, Stopping<Evidence>> {
        Box::pin(async move {
            let (runner, commit) = (Runner::of_suite(session)?, &candidate.commit);
            let Some((tree, names)) = trial(session, candidate)? else {
                return Ok(Tests::not_run(commit).into());
            };
            let run = match candidate.suite.as_ref().filter(|run| run.tree.as_ref() == Some(&tree))
            {
                // The change is only tests, so they have just run on the old code.
                Some(run) => {
                    Tests { doubts: Vec::new(), output: String::new().into(), ..run.clone() }
                }
                None => match runner.recall(candidate, &tree, &Footing::default())? {
                    Some(known) => known,
                    None => {
                        runner.fetch(worktree, commit).await?;
                        runner.once(worktree, &tree, commit, &Footing::default()).await?.tests
                    }
                },
            };
            let is_only_tests = candidate.suite.as_ref().is_some_and(|it| it.tree == run.tree);
            let aside = if is_only_tests { " The change touches no code." } else { "" };
            let gist = outcome(&run, names, &candidate.footing) + aside;
            Ok(Tests { gist, ..run }.into())
        })
    }
}

/// The tree to run, and the names of the new tests that are in it.
fn trial(session: &Session, candidate: &Candidate) -> Result<Option<(String, Vec<String>)>> {
    let sides = Sides::new_tests(session, candidate)?;
    let mut changes = sides.with_tests();
    // The tests inside a new source file cannot run without it.
    changes.retain(|it| !it.is_new || side(session, &it.path) == Side::Tests);
    let names: Vec<_> = added_tests(&changes).into_iter().map(String::from).collect();
    Ok(if names.is_empty() { None } else { sides.graft()?.map(|tree| (tree, names)) })
}

fn outcome(run: &Tests, names: Vec<String>, footing: &Footing) -> String {
    let Some(failed) = run.known_failures() else {
        let names = text::some(&names);
        return format!(
            "With the new tests ({names}), the suite fails as a whole on the old code."
        );
    };
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let names_it = |failure: &String, name: &str| {
        failure.match_indices(name).any(|(at, _)| {
            !failure[..at].ends_with(is_word) && !failure[at + name.len()..].starts_with(is_word)
        })
    };
    let (red, green): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| failed.iter().any(|it| names_it(it, name)));
    let listed =
        |names: &[String]| if names.is_empty() { "none".into() } else { text::some(names) };
    // A script can report its tests under names of their own, so it may be behind these.
    let others = failed
        .iter()
        .filter(|it| !footing.excused.contains(*it) && !red.iter().any(|name| names_it(it, name)));
    let others: Vec<_> = others.cloned().collect();
    let rest = if others.is_empty() { "Passing or skipped there" } else { "Not named as failing" };
    format!("Failing there: {}. {rest}: {}.", listed(&[red, others].concat()), listed(&green))
}
