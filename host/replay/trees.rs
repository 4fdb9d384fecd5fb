//! The host's own recorded steps, done again: staging, hooks, checks, commits, rebases and proofs.

use std::collections::HashSet;

use serde_json::json;

use super::{
    Checked, Divergence,
    walk::{Walk, damaged},
};
use crate::{
    checks::{self, Candidate, clean::Checkout, proofs},
    config::REPOSITORY_FILE,
    error::Result,
    events::{Commit, Event, Member, Proofs, Rules, Sarif, Tests},
    pipeline::{candidate, checkout, furnish, hooks, litter, skipped_stage},
    proof,
    state::{State, Unit},
    store, text,
};

const DIFF_BYTES: usize = 1 << 20;

impl Walk<'_> {
    /// Makes a unit's worktree ready for a dispatch, and gives its name and its HEAD.
    pub async fn enter(
        &mut self,
        name: &str,
        tree: Option<&str>,
        beside: Option<usize>,
    ) -> Checked<Option<(String, String)>> {
        let Some(tree) = tree else { return Ok(None) };
        let unit = self.unit(name)?;
        let unit = beside.map(|stage| unit.at_stage(stage)).unwrap_or(unit);
        let (rev, head) = checkout(&unit);
        self.unsettled.remove(name);
        self.same_tree("the tree that an agent starts from", tree, rev)?;
        let session = &self.pipeline.session;
        let worktree = self.worktrees.get(session, unit.slot.as_deref())?;
        furnish(session, &unit, worktree).await?;
        Ok(Some((worktree.name.clone(), head.into())))
    }

    pub async fn staged(&mut self, name: &str, recorded: &str) -> Checked {
        let unit = self.unit(name)?;
        if self.unsettled.remove(name) {
            self.assume(format!("what a cut-off or external agent left of task {}", unit.task()));
            return Ok(());
        }
        let session = &self.pipeline.session;
        let worktree = self.worktrees.get(session, unit.slot.as_deref())?;
        candidate::stage(&self.pipeline, name, &unit, worktree).await?;
        let tree = self.unit(name)?.draft.unwrap_or_default();
        if tree != recorded && self.differ_in_litter(recorded, &tree)? {
            self.assume(format!("what test runs left in task {}", unit.task()));
            return Ok(());
        }
        self.same_tree("the tree that the author left", recorded, &tree)
    }

    /// Logs and caches hold times, and the run has left them out of its commits.
    fn differ_in_litter(&self, recorded: &str, replayed: &str) -> Result<bool> {
        let mut shapes = HashSet::new();
        for record in store::records(&self.recording.folder)? {
            if let Event::Staged { litter, .. } = record?.event {
                shapes.extend(litter.iter().map(|path| litter::shape(path)));
            }
        }
        let paths = self.recording.repo.diffs().paths(recorded, replayed)?;
        Ok(paths.iter().all(|path| shapes.contains(&litter::shape(path))))
    }

    /// Which files are litter is the run's choice.
    pub fn swept(&mut self, name: &str, litter: &[String], recorded: &str) -> Checked {
        let (unit, trees) = (self.unit(name)?, self.recording.repo.trees());
        let tree = trees.restore_paths(candidate::draft(&unit), unit.head(), litter)?;
        self.same_tree("the tree without what the tests left", recorded, &tree)
    }

    pub async fn hooked(&mut self, name: &str, status: i32, recorded: &str) -> Checked {
        let (session, unit) = (&self.pipeline.session, self.unit(name)?);
        let position = unit.tasks.iter().position(|task| task == unit.task()).unwrap_or(0);
        let worktree = self.worktrees.get(session, unit.slot.as_deref())?;
        worktree.show(session, candidate::draft(&unit), unit.parent(position)).await?;
        let ran = hooks::run(session, worktree, &self.pipeline.subject(unit.task())).await?;
        let Some(outcome) = ran.last().cloned() else {
            self.assume("what the commit hooks did, as they are not here".into());
            return Ok(());
        };
        same_status("the commit hooks", Some(status), Some(outcome.status), outcome.output)?;
        let left = worktree.slot.snapshot().await?;
        let (tree, _) = candidate::permitted(&self.pipeline, name, &unit, left)?;
        self.same_tree("the tree that the commit hooks left", recorded, &tree)
    }

    pub fn committed(&mut self, name: &str, commit: &Commit) -> Checked {
        let unit = self.unit(name)?;
        let draft = candidate::draft(&unit);
        let tree = self.pipeline.ticks()?.ticked(draft, std::slice::from_ref(&commit.task))?;
        self.same_commit(commit, &tree)
    }

    pub fn rebased(
        &mut self,
        name: &str,
        base: &str,
        commits: &[Commit],
        recorded: &str,
    ) -> Checked {
        let tree = self.restacked(name, base, commits)?;
        self.same_tree("the rebased tree", recorded, &tree)
    }

    pub fn batched(&mut self, members: &[Member]) -> Checked {
        let mut base = self.pipeline.read(|state| state.tip.clone());
        for Member { unit, commits } in members {
            let tree = self.restacked(unit, &base, commits)?;
            base = commits.last().map_or(base, |last| last.id.clone());
            self.same_tree("a tree of the batch", &self.recording.repo.trees().id(&base)?, &tree)?;
        }
        Ok(())
    }

    /// Moves a unit onto `base` again, and gives the tree that it comes to.
    fn restacked(&mut self, name: &str, base: &str, commits: &[Commit]) -> Checked<String> {
        self.need(base)?;
        commits.iter().try_for_each(|commit| self.need(&commit.id))?;
        let unit = self.unit(name)?;
        if commits.len() != unit.commits.len() {
            let what = "the number of rebased commits";
            return Err(Divergence::new(what, commits.len(), unit.commits.len()).into());
        }
        let (mut tree, mut clean, mut conflicted) = (base.to_owned(), base.to_owned(), false);
        for (position, (old, new)) in unit.commits.iter().zip(commits).enumerate() {
            let merged = self.pipeline.ticks()?.transplant(unit.parent(position), old, &tree)?;
            (tree, conflicted) = (merged.tree, conflicted || !merged.conflicts.is_empty());
            if !conflicted {
                clean.clone_from(&tree);
            }
            self.same_commit(new, &clean)?;
        }
        Ok(tree)
    }

    pub async fn proved(&mut self, recorded: &Proofs) -> Checked {
        let (pipeline, task) = (&self.pipeline, text::line(&recorded.task));
        let sandbox = pipeline.session.resources.sandbox.as_ref();
        if sandbox.is_some_and(|sandbox| proof::require(sandbox).is_err()) {
            self.assume(format!("the check of task {task}'s proofs, as Lean is not here"));
            return Ok(());
        }
        self.need(&pipeline.read(|state| state.head.clone()))?;
        let is_alone = recorded.checks.iter().all(|check| check.basis.is_none());
        let actual = match proofs::check(&pipeline.session, &recorded.task, is_alone).await {
            // Such as a package that is not on this machine.
            Err(lack) if !is_alone && lack.kind() == crate::error::ErrorKind::Input => {
                self.assume(format!(
                    "the check of task {task}'s proofs, as {}",
                    text::line(&lack.to_string())
                ));
                return Ok(());
            }
            actual => actual?,
        };
        // Lean's own words may differ from one run to the next.
        let gist = |proofs: &Proofs| {
            let checks = proofs.checks.iter();
            let checks = checks.map(|it| json!([it.verdict.reason, it.goal, it.file, it.source]));
            json!(checks.collect::<Vec<_>>())
        };
        let (expected, actual) = (gist(recorded), gist(&actual));
        if expected != actual {
            return Err(Divergence::new("the check of its proofs", expected, actual).into());
        }
        self.result.matched.proofs += recorded.checks.len();
        Ok(())
    }

    pub async fn baseline(&mut self, check: &str, recorded: &Tests) -> Checked {
        self.need(&recorded.commit)?;
        let session = &self.pipeline.session;
        let worktree = self.worktrees.get(session, Some(&self.pipeline.free_slot()))?;
        let tests = checks::baseline::run(session, worktree, check, &recorded.commit).await?.tests;
        self.same_run(check, recorded, tests)
    }

    pub async fn tested(&mut self, name: &str, check: &str, recorded: &Tests) -> Checked {
        let unit = self.unit(name)?;
        let candidate = self.pipeline.read(|state| Candidate::of(&unit, state, check));
        self.in_worktree(&unit, check, candidate, recorded).await
    }

    pub fn skipped(&self, name: &str, recorded: &Event) -> Checked {
        let unit = self.unit(name)?;
        self.need(&unit.base).and(self.need(unit.head()))?;
        let (expected, actual) =
            (json!(recorded), json!(skipped_stage(&self.pipeline, name, &unit)?));
        if expected != actual {
            return Err(Divergence::new("the stage that is skipped", expected, actual).into());
        }
        Ok(())
    }

    pub async fn batch_tested(&mut self, name: &str, check: &str, recorded: &Tests) -> Checked {
        let of_batch =
            |state: &State| Some(Candidate::of_batch(state.batch.as_ref()?, state, check));
        let candidate =
            self.pipeline.read(of_batch).ok_or_else(|| damaged("no batch has begun"))?;
        self.in_worktree(&self.unit(name)?, check, candidate, recorded).await
    }

    async fn in_worktree(
        &mut self,
        unit: &Unit,
        check: &str,
        candidate: Candidate,
        recorded: &Tests,
    ) -> Checked {
        let (candidate, session) = (self.as_recorded(candidate, recorded)?, &self.pipeline.session);
        let worktree = self.worktrees.get(session, unit.slot.as_deref())?;
        let mut tests = checks::run(session, check, worktree, &candidate).await?.run;
        if (tests.status, &tests.sarif) != (recorded.status, &recorded.sarif) {
            // The run may have had a new worktree, without the ignored files of earlier tasks.
            tests = Checkout::new(session)?.run(check, &candidate).await?;
        }
        self.same_run(check, recorded, tests)
    }

    pub async fn verified(&mut self, check: &str, recorded: &Tests) -> Checked {
        let candidate =
            self.pipeline.read(|state| Candidate::whole(state, check, &recorded.commit));
        self.on_clean_checkout(check, candidate, recorded).await
    }

    async fn on_clean_checkout(
        &mut self,
        check: &str,
        candidate: Candidate,
        recorded: &Tests,
    ) -> Checked {
        let candidate = self.as_recorded(candidate, recorded)?;
        let tests = Checkout::new(&self.pipeline.session)?.run(check, &candidate).await?;
        self.same_run(check, recorded, tests)
    }

    /// A merge's run, on the commit that it proposed.
    pub async fn retested(&mut self, check: &str, recorded: &Tests) -> Checked {
        let (start, onto) =
            self.pipeline.read(|state| (state.start.clone(), state.foundation().to_owned()));
        let repo = &self.recording.repo;
        // No ref keeps the commit of a merge that was refused, and a recording leaves out the base.
        let why = if self.need(&recorded.commit).and(self.need(&onto)).is_err() {
            "whose commit is not here"
        } else if repo.diffs().paths(&start, &onto)?.iter().any(|path| path == REPOSITORY_FILE) {
            "which may have had another command"
        } else {
            let candidate =
                self.pipeline.read(|it| Candidate::onto(it, check, &onto, &recorded.commit));
            return self.on_clean_checkout(check, candidate, recorded).await;
        };
        self.assume(format!("a merge's test run, {why}"));
        Ok(())
    }

    /// A failure that the record has too needs no second try, and what ran then runs now.
    fn as_recorded(&self, mut candidate: Candidate, recorded: &Tests) -> Checked<Candidate> {
        self.need(&recorded.commit).and(self.need(&candidate.base))?;
        candidate.known.retain(|run| recorded.reused && self.need(&run.commit).is_ok());
        let (commit, expects_red) = (recorded.commit.clone(), recorded.status != Some(0));
        Ok(Candidate { commit, expects_red, ..candidate })
    }

    fn same_run(&mut self, check: &str, recorded: &Tests, tests: Tests) -> Checked {
        let output = self.pipeline.session.recorder.blobs.get(&tests.output)?;
        let what =
            format!("the {} of {}", Rules::label(check), text::abbreviated(&recorded.commit));
        let [expected, actual] =
            [recorded, &tests].map(|it| it.sarif.as_ref().map(Sarif::to_string));
        if let Some((expected, actual)) = expected.zip(actual).filter(|(one, other)| one != other) {
            let output = Some(tests.gist);
            return Err(Divergence { output, ..Divergence::new(what, expected, actual) }.into());
        }
        let said = if output.is_empty() { tests.gist } else { output };
        same_status(&what, recorded.status, tests.status, said)?;
        self.result.matched.test_runs += usize::from(tests.status.is_some() && !tests.reused);
        Ok(())
    }

    fn same_commit(&mut self, commit: &Commit, tree: &str) -> Checked {
        self.need(&commit.id)?;
        let what = format!("the tree of task {}'s commit", commit.task);
        let held = self.recording.repo.trees().id(&commit.id)?;
        if held != commit.tree {
            return Err(Divergence::new(what, &commit.tree, held).into());
        }
        self.same_tree(&what, &held, tree)
    }

    fn same_tree(&mut self, what: &str, recorded: &str, rev: &str) -> Checked {
        let (repo, project) = (&self.recording.repo, self.pipeline.session.project());
        let (actual, counts) = (repo.trees().id(rev)?, |path: &str| !project.is_record(path));
        // Git may have pruned a recorded tree that no commit holds. A replay that is the same makes it anew.
        let changed = repo.diffs().paths(recorded, &actual);
        if changed.is_ok_and(|paths| !paths.iter().any(|path| counts(path))) {
            self.result.matched.trees += 1;
            return Ok(());
        }
        let diff = repo.diffs().patch(recorded, &actual, &counts, DIFF_BYTES).ok().flatten();
        let (expected, actual) = (format!("tree {recorded}"), format!("tree {actual}"));
        Err(Divergence { diff, ..Divergence::new(what, expected, actual) }.into())
    }
}

fn same_status(what: &str, recorded: Option<i32>, actual: Option<i32>, output: String) -> Checked {
    if recorded == actual {
        return Ok(());
    }
    let [expected, actual] = [recorded, actual]
        .map(|status| status.map_or("not run".into(), |status| format!("exit status {status}")));
    Err(Divergence { output: Some(output), ..Divergence::new(what, expected, actual) }.into())
}
