//! A task's worktree, and the commands that run in it.

use std::path::PathBuf;

use super::{Desk, Stopping, setup::Failure};
use crate::{
    agents::External,
    config::seconds,
    error::{Error, Result},
    files,
    git::Slot,
    sandbox::{Job, Outcome},
};

pub struct Worktree {
    pub name: String,
    pub slot: Slot,
    /// The user's files that were copied in.
    pub copies: Vec<String>,
    /// The tree that the files are known to hold, and the commit that is HEAD for commands.
    shows: Option<(String, String)>,
    pub failed_setup: Option<Failure>,
}

#[derive(Default)]
pub struct Command<'a> {
    pub script: &'a str,
    pub stdin: Option<String>,
    pub seconds: u64,
    pub network: bool,
    pub read: Vec<PathBuf>,
    /// The grants of the agent whose command this is.
    pub external: Option<&'a External>,
}

impl Worktree {
    /// To be called before anything may change the files.
    pub fn touch(&mut self) {
        self.shows = None;
    }
}

impl Desk {
    pub fn open_worktree(&self, name: &str) -> Result<Worktree> {
        let slot = Slot::open(self.repo()?, &self.slots.join(name))?;
        let mut worktree = Worktree {
            name: name.into(),
            slot,
            copies: Vec::new(),
            shows: None,
            failed_setup: None,
        };
        if !worktree.slot.is_new() {
            self.copy_in(&mut worktree)?;
        }
        Ok(worktree)
    }

    pub fn copy_in(&self, worktree: &mut Worktree) -> Result<()> {
        worktree.copies = worktree.slot.copies().lend(&self.project().copy)?;
        for path in &worktree.copies {
            let contents = files::read(&self.repo()?.root().join(path)).unwrap_or_default();
            self.recorder.secrets.add_from(&String::from_utf8_lossy(&contents));
        }
        Ok(())
    }

    /// Makes the files those of `rev`, with `head` as HEAD. A new worktree is set up first.
    pub async fn show(&self, worktree: &mut Worktree, rev: &str, head: &str) -> Stopping<()> {
        let wanted = Some((self.repo()?.trees().id(rev)?, head.to_owned()));
        if worktree.shows != wanted {
            let new = worktree.slot.is_new();
            self.first_setup(worktree).await?;
            worktree.slot.checkout(rev, head).await?;
            if new {
                self.copy_in(worktree)?;
            }
            worktree.shows = wanted;
        }
        Ok(())
    }

    /// Runs a command in the sandbox. Its output holds none of the user's keys.
    pub async fn command(&self, worktree: &mut Worktree, command: Command<'_>) -> Result<Outcome> {
        let sandbox =
            self.kit.sandbox.as_ref().ok_or_else(|| Error::unexpected("there is no sandbox"))?;
        worktree.touch();
        let (slot, access) = (&worktree.slot, worktree.slot.access());
        let job = Job {
            script: command.script.into(),
            stdin: command.stdin,
            tree: slot.tree().into(),
            home: slot.home().into(),
            tmp: slot.tmp().into(),
            write: access.write,
            read: [access.read, command.read].concat(),
            env: access.env,
            network: command.network,
            timeout: seconds(command.seconds),
            guard: self.guard.clone(),
        };
        let secrets = &self.recorder.secrets;
        secrets.scrub(match command.external {
            Some(external) => external.run(sandbox, job, &self.slots, secrets).await?,
            None => sandbox.run(job).await?,
        })
    }
}

/// How a command failed, with the end of its output.
pub fn failure(what: &str, outcome: &Outcome) -> String {
    let how = match &outcome.stopped_by {
        Some(limit) => format!("was stopped by {limit}"),
        None => format!("exited with status {}", outcome.status),
    };
    let denial = outcome.denial.as_ref().map_or(String::new(), |denial| {
        format!(
            " The sandbox seems to have refused {}; `{}` would allow it.",
            denial.resource, denial.setting
        )
    });
    format!("{what} {how}.{denial}\n{}", crate::text::head_and_tail(outcome.output.trim(), 3_000))
}
