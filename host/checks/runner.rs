//! Runs a check's command on a tree, and says whether what came of it is red.

use super::{Candidate, reports::Reports};
use crate::{
    ecosystems::{count_run, is_manifest, means_no_tests},
    error::{Error, Result},
    events::{Denial, Doubt, DoubtKind, Event, Reason, Rules, Stop, TestResult, Tests},
    sandbox::{AllowedBy, Outcome},
    session::{Command, Session, Stopping, Worktree, failure, setup},
    state::Footing,
    text,
};

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub session: &'a Session,
    pub name: &'a str,
    pub script: &'a str,
}

pub struct Run {
    pub tests: Tests,
    /// Absent if setup failed, so that the command did not run.
    pub outcome: Option<Outcome>,
}

impl Run {
    /// A limit or a failed setup ended it, so another try would only take as long.
    pub fn is_cut_off(&self) -> bool {
        self.outcome.as_ref().is_none_or(|outcome| outcome.stopped_by.is_some())
    }
}

impl<'a> Runner<'a> {
    pub fn of_suite(session: &'a Session) -> Result<Self> {
        let script = session.project().test.as_deref();
        let script = script.ok_or_else(|| Error::unexpected("there is no test command"))?;
        Ok(Self { session, name: Rules::SUITE, script })
    }

    /// Runs on `commit` with the dependencies that it asks for, and again if that is red.
    pub async fn test(
        self,
        worktree: &mut Worktree,
        commit: &str,
        footing: &Footing,
        tries_again: bool,
    ) -> Stopping<Run> {
        if let Some(run) = self.failed_setup(worktree, commit).await? {
            return Ok(run);
        }
        match tries_again {
            true => self.twice(worktree, commit, commit, footing).await,
            false => self.once(worktree, commit, commit, footing).await,
        }
    }

    /// The run that was made on the tree of `rev` with the candidate's dependencies, judged anew.
    pub fn recall(
        self,
        candidate: &Candidate,
        rev: &str,
        footing: &Footing,
    ) -> Result<Option<Tests>> {
        let repo = self.session.repo()?;
        let tree = Some(repo.trees().id(rev)?);
        // A limit or a signal may end a run on any tree.
        let ended = |run: &&Tests| run.tree == tree && run.status <= Some(128);
        let Some(run) = candidate.known.iter().rfind(ended) else { return Ok(None) };
        if repo.diffs().paths(&run.commit, &candidate.commit)?.iter().any(|it| is_manifest(it)) {
            return Ok(None);
        }
        let mut run = Tests { commit: candidate.commit.clone(), reused: true, ..run.clone() };
        run.doubts.retain(|doubt| doubt.kind == DoubtKind::Flaky);
        run.result = judge(&run, footing).unless_waived(footing.is_waived);
        Ok(Some(run))
    }

    /// Gives the worktree the dependencies of `commit`, or says how that failed.
    pub async fn fetch(self, worktree: &mut Worktree, commit: &str) -> Stopping<Option<String>> {
        if self.session.resources.setup.is_none() {
            return Ok(None);
        }
        worktree.show(self.session, commit, commit).await?;
        setup::refresh(self.session, worktree, None).await
    }

    /// As [`Self::fetch`], with the failure as a red run.
    pub async fn failed_setup(
        self,
        worktree: &mut Worktree,
        commit: &str,
    ) -> Stopping<Option<Run>> {
        Ok(self.fetch(worktree, commit).await?.map(|gist| {
            let (result, status) = (TestResult::Red, Some(1));
            Run { tests: Tests { result, status, gist, ..Tests::not_run(commit) }, outcome: None }
        }))
    }

    /// A failure counts only if a second run repeats it. One that does not is named as flaky.
    pub async fn twice(
        self,
        worktree: &mut Worktree,
        rev: &str,
        commit: &str,
        footing: &Footing,
    ) -> Stopping<Run> {
        let first = self.once(worktree, rev, commit, footing).await?;
        if !first.tests.is_red() || first.is_cut_off() {
            return Ok(first);
        }
        let mut second = self.once(worktree, rev, commit, footing).await?;
        let (tests, before) = (&mut second.tests, blamed(&first.tests, footing));
        let flaky = match (before, blamed(tests, footing)) {
            (Some(before), Some(now)) => {
                if tests.is_red() && !now.iter().any(|name| before.contains(name)) {
                    tests.result = TestResult::Excused;
                }
                let once = before
                    .iter()
                    .chain(&now)
                    .filter(|it| !(before.contains(it) && now.contains(it)));
                let once: Vec<_> = once.collect();
                (!once.is_empty()).then(|| text::some(&once))
            }
            _ => (!tests.is_red()).then(|| format!("`{}`", self.script)),
        };
        tests.doubts.extend(flaky.map(|what| Doubt::flaky(&what, "one commit")));
        Ok(second)
    }

    /// Runs on the tree of `rev`, with `commit` as HEAD and the dependencies that are there.
    pub async fn once(
        self,
        worktree: &mut Worktree,
        rev: &str,
        commit: &str,
        footing: &Footing,
    ) -> Stopping<Run> {
        let Self { session, name, script } = self;
        worktree.show(session, rev, commit).await?;
        let junit = session.project().junit.as_deref().filter(|_| name == Rules::SUITE);
        let reports = junit.map(|glob| Reports::expect(worktree.slot.tree(), glob));

        let seconds = session.limits().test_seconds;
        let reach = session.resources.check_networks.get(name).cloned().unwrap_or_default();
        let command = Command { script, seconds, reach, starts_afresh: true, ..Command::default() };
        let outcome = worktree.run(session, command).await?;
        session.record_refused(None, &super::setting_of(name), &outcome.refused)?;
        self.note_denial(&outcome)?;
        let reports = reports.map(|reports| reports.read(worktree.slot.tree()));
        let mut tests = Tests {
            tree: Some(session.repo()?.trees().id(rev)?),
            status: Some(outcome.status),
            counts: count_run(&outcome.output, reports.as_deref()),
            output: session.recorder.blobs.put(&outcome.output)?,
            ..Tests::not_run(commit)
        };
        let is_cut_off = outcome.stopped_by.is_some();
        let result = if is_cut_off { TestResult::Red } else { judge(&tests, footing) };
        tests.result = result.unless_waived(footing.is_waived);
        if tests.has_failures() {
            let although = match (outcome.status, tests.ran()) {
                (0, Some(1..)) => "counts failures, although it",
                (0, _) => "no longer counts a test that ran, although it",
                _ => "",
            };
            tests.gist = failure(format!("`{script}` {although}").trim_end(), &outcome);
        }
        Ok(Run { tests, outcome: Some(outcome) })
    }

    /// No repair can give tests a network, so that is the user's to decide.
    fn note_denial(self, outcome: &Outcome) -> Stopping<()> {
        let Some(refused) = &outcome.denial else { return Ok(()) };
        let (session, is_suite) = (self.session, self.name == Rules::SUITE);
        let denial = Denial {
            plugin: super::setting_of(self.name),
            resource: refused.resource.clone(),
            setting: format!("`{}` would allow it", refused.setting),
        };
        session.record(Event::Denied { dispatch: None, denial })?;
        let has_loopback =
            session.settings.protection.as_ref().is_some_and(|it| it.private_loopback);
        if is_suite && refused.setting == AllowedBy::Network && !has_loopback {
            return Err(Stop::new(
                Reason::NeedsGrant,
                failure("The test command needs a network, and", outcome),
                "install bubblewrap, which gives tests a private loopback, or set `network = true` \
                 under [sandbox] in your own configuration",
            ));
        }
        Ok(())
    }
}

/// What the output counts outweighs the exit status.
fn judge(tests: &Tests, footing: &Footing) -> TestResult {
    let red = |tests: &Tests| tests.counts.as_ref().map_or(0, |counts| counts.red);
    let (status, none_ran) = (tests.status.unwrap_or_default(), tests.ran() == Some(0));
    // As with `pytest | tail`, which can cut the names off.
    let as_before = footing.last.as_ref().is_some_and(|last| {
        (status, last.status) == (0, Some(0))
            && last.named_failures().is_none()
            && (1..=red(last)).contains(&red(tests))
    });
    if footing.has_counted && tests.ran().unwrap_or(0) == 0 {
        TestResult::Red
    } else if none_ran && (status == 0 || means_no_tests(status)) {
        TestResult::NotRun
    } else if status == 0 && red(tests) == 0 {
        TestResult::Green
    } else if as_before
        || (red(tests) > 0 && blamed(tests, footing).is_some_and(|it| it.is_empty()))
    {
        TestResult::Excused
    } else {
        TestResult::Red
    }
}

/// The failures that have no excuse, if all of a run's failures have names.
pub fn blamed(tests: &Tests, footing: &Footing) -> Option<Vec<String>> {
    let failed = tests.known_failures()?;
    Some(failed.iter().filter(|name| !footing.excused.contains(*name)).cloned().collect())
}
