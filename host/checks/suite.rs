//! The host's own runs of `project.test`: the only evidence that tests pass.

use std::collections::BTreeSet;

use cap_std::{ambient_authority, fs::Dir};

use crate::{
    ecosystems::{count_junit, count_tests, means_no_tests},
    events::{Counts, Denial, Event, Light, Reason, Stop, Tests},
    git::Slot,
    sandbox::{AllowedBy, Outcome},
    session::{Command, Desk, Stopping, Worktree, failure},
};

const JUNIT_BYTES: u64 = 32 << 20;

impl Desk {
    /// Tests `commit`. Failures with these names do not make the run red.
    pub async fn test(
        &self,
        worktree: &mut Worktree,
        commit: &str,
        excused: &BTreeSet<String>,
    ) -> Stopping<Tests> {
        let mut tests = not_run(commit);
        let Some(script) = &self.project().test else { return Ok(tests) };
        self.show(worktree, commit, commit).await?;
        if let Some(failure) = self.refresh_dependencies(worktree, None).await? {
            return Ok(Tests { light: Light::Red, status: Some(1), gist: failure, ..tests });
        }
        let junit = self.project().junit.as_deref();
        let tree = || Dir::open_ambient_dir(worktree.slot.tree(), ambient_authority());
        // A report that is already there is not this run's.
        _ = junit.map(|path| tree()?.remove_file(path));

        let command = Command { script, seconds: self.limits().test_seconds, ..Command::default() };
        let outcome = self.command(worktree, command).await?;
        self.note_denial(&outcome)?;
        tests.counts = match junit {
            Some(path) => read_junit(worktree, path),
            None => count_tests(&outcome.output),
        };
        tests.status = Some(outcome.status);
        tests.output = self.recorder.blobs.put(&outcome.output)?;
        let none_ran = tests.ran() == Some(0);
        let known = |failed: &[String]| failed.iter().all(|name| excused.contains(name));
        tests.light = match outcome.status {
            0 if none_ran => Light::NotRun,
            0 => Light::Green,
            _ if outcome.stopped_by.is_some() => Light::Red,
            status if means_no_tests(status) && none_ran && !self.had_tests() => Light::NotRun,
            _ if tests.named_failures().is_some_and(known) => Light::Excused,
            _ => Light::Red,
        };
        if outcome.status != 0 {
            tests.gist = failure(&format!("`{script}`"), &outcome);
        }
        Ok(tests)
    }

    /// Tests `commit` in a new worktree and home, where nothing that an agent left can help.
    pub async fn test_clean(&self, commit: &str) -> Stopping<Tests> {
        if self.project().test.is_none() {
            return Ok(not_run(commit));
        }
        let folder = self.slots.join("clean");
        Slot::remove(&folder)?;
        let excused = self.recorder.read(|state| state.excused.clone());
        let tests = self.test(&mut self.open_worktree("clean")?, commit, &excused).await;
        Slot::remove(&folder)?;
        tests
    }

    fn had_tests(&self) -> bool {
        self.recorder.read(|state| state.tests.as_ref().is_some_and(|tests| tests.ran() > Some(0)))
    }

    /// No repair can give tests a network, so that is the user's to decide.
    fn note_denial(&self, outcome: &Outcome) -> Stopping<()> {
        let Some(refused) = &outcome.denial else { return Ok(()) };
        let setting = format!("`{}` would allow it", refused.setting);
        let denial =
            Denial { plugin: "project.test".into(), resource: refused.resource.clone(), setting };
        self.record(Event::Denied { dispatch: None, denial })?;
        let has_loopback =
            self.session.protection.as_ref().is_some_and(|protection| protection.private_loopback);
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
}

fn not_run(commit: &str) -> Tests {
    let output = String::new().into();
    Tests {
        commit: commit.into(),
        light: Light::NotRun,
        status: None,
        counts: None,
        gist: String::new(),
        output,
    }
}

/// The tests wrote it, so it may be a pipe, a link to elsewhere, or huge.
fn read_junit(worktree: &Worktree, path: &str) -> Option<Counts> {
    let tree = Dir::open_ambient_dir(worktree.slot.tree(), ambient_authority()).ok()?;
    tree.metadata(path).ok().filter(|file| file.is_file() && file.len() <= JUNIT_BYTES)?;
    count_junit(&tree.read_to_string(path).ok()?)
}
