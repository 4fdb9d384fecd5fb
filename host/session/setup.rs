//! Runs `project.setup`: once in each worktree, and again when the dependencies change.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Command, Desk, Stopping, Worktree, failure};
use crate::{
    ecosystems::{fetches_packages, is_manifest},
    error::{Doing, Result},
    events::{Event, Reason, Stop},
    files,
    runtime::Scope,
};

/// Kept beside a worktree: what its dependencies were fetched for.
#[derive(Serialize, Deserialize)]
struct Fetched {
    command: String,
    /// The tree before setup, and after it if it updated a lock file.
    trees: Vec<String>,
}

/// Remembered, so that setup is not tried again until the manifests change.
pub struct Failure {
    tree: String,
    message: String,
}

impl Desk {
    fn fetched_path(&self, worktree: &Worktree) -> PathBuf {
        self.slots.join(&worktree.name).join("setup.json")
    }

    fn fetched(&self, worktree: &Worktree, command: &str) -> Vec<String> {
        let stored = files::read(&self.fetched_path(worktree)).unwrap_or_default();
        let fetched = serde_json::from_slice::<Fetched>(&stored).ok();
        fetched
            .filter(|fetched| fetched.command == command)
            .map(|fetched| fetched.trees)
            .unwrap_or_default()
    }

    fn remember(&self, worktree: &Worktree, command: &str, trees: Vec<String>) -> Result<()> {
        let json =
            serde_json::to_vec(&Fetched { command: command.into(), trees }).doing("encode")?;
        files::write_private(&self.fetched_path(worktree), &json)
    }

    /// The first setup runs on the user's own code, so no agent's code gets the network by it.
    pub async fn first_setup(&self, worktree: &mut Worktree) -> Stopping<()> {
        let Some(grant) = &self.kit.setup else { return Ok(()) };
        if !self.fetched(worktree, &grant.command).is_empty() {
            return Ok(());
        }
        let (repo, start) =
            (self.repo()?, self.recorder.read(|state| state.foundation().to_owned()));
        let tree = repo.trees().id(&start)?;
        worktree.slot.checkout(&start, &start).await?;
        if let Some(failure) = self.run_setup(worktree, &grant.command, &tree).await? {
            if !fetches_packages(&grant.command)
                || repo.trees().files(&start)?.iter().any(|path| is_manifest(path))
            {
                let next = "correct `project.setup`, which `triumvir sandbox --network -- COMMAND` can try";
                return Err(Stop::new(Reason::Infra, failure, next));
            }
            self.recorder
                .remark("Setup failed at the start, when the project had no manifest yet.")?;
        }
        worktree.slot.exclude(&worktree.slot.untracked().await?)?;
        Ok(self.remember(worktree, &grant.command, vec![tree])?)
    }

    /// Runs setup again if the manifests in the worktree have changed, and says how it failed.
    /// `author` is who has worked there, and since which revision.
    pub async fn refresh_dependencies(
        &self,
        worktree: &mut Worktree,
        author: Option<(&Scope, &str)>,
    ) -> Stopping<Option<String>> {
        let Some(grant) = &self.kit.setup else { return Ok(None) };
        let (repo, tree) = (self.repo()?, worktree.slot.snapshot().await?);
        let changed_since = |earlier: &str| -> Result<Option<String>> {
            Ok(repo.diffs().paths(earlier, &tree)?.into_iter().find(|path| is_manifest(path)))
        };
        for earlier in self.fetched(worktree, &grant.command) {
            if changed_since(&earlier)?.is_none() {
                return Ok(None);
            }
        }
        if let Some((scope, before)) = author {
            // That change will be undone, and must not win its author the network first.
            let forbidden = |path: &String| is_manifest(path) && scope.check_write(path).is_err();
            if repo.diffs().paths(before, &tree)?.iter().any(forbidden) {
                return Ok(None);
            }
        }
        if let Some(failed) = &worktree.failed_setup
            && changed_since(&failed.tree)?.is_none()
        {
            return Ok(Some(failed.message.clone()));
        }
        if !grant.new_dependencies {
            let manifest =
                changed_since(&self.recorder.read(|state| state.foundation().to_owned()))?;
            return Err(Stop::new(
                Reason::NeedsGrant,
                format!(
                    "{} has changed, so setup must run again, with the network, on code that an agent wrote.",
                    manifest.as_deref().unwrap_or("A manifest")
                ),
                "allow that: `triumvir resume ID --allow-new-dependencies`",
            ));
        }

        let failure = self.run_setup(worktree, &grant.command, &tree).await?;
        // A lock file that setup has made belongs in the commit. What it has fetched does not.
        let mut made = worktree.slot.untracked().await?;
        made.retain(|path| !is_manifest(path));
        worktree.slot.exclude(&made)?;
        let after = worktree.slot.snapshot().await?;
        worktree.failed_setup =
            failure.clone().map(|message| Failure { tree: after.clone(), message });
        if failure.is_none() {
            self.remember(worktree, &grant.command, vec![tree, after])?;
        }
        Ok(failure)
    }

    async fn run_setup(
        &self,
        worktree: &mut Worktree,
        script: &str,
        tree: &str,
    ) -> Result<Option<String>> {
        worktree.slot.copies().remove()?;
        let (slot, tree) = (worktree.name.clone(), tree.to_owned());
        self.record(Event::SettingUp { slot: slot.clone(), tree })?;
        let command = Command {
            script,
            seconds: self.limits().setup_seconds,
            network: self.kit.setup.as_ref().is_some_and(|grant| !grant.offline),
            ..Command::default()
        };
        let outcome = self.command(worktree, command).await?;
        let output = self.recorder.blobs.put(&outcome.output)?;
        self.record(Event::SetUp { slot, status: outcome.status, output })?;
        self.copy_in(worktree)?;
        Ok((outcome.status != 0)
            .then(|| failure(&format!("The setup command `{script}`"), &outcome)))
    }
}
