//! A task's worktree, and the commands that run in it.

use std::path::PathBuf;

use super::{
    Session, Stopping,
    setup::{self, Failure},
};
use crate::{
    agents::External,
    config::seconds,
    error::Result,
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
    pub(super) failed_setup: Option<Failure>,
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

    pub fn open(session: &Session, name: &str) -> Result<Self> {
        let slot = Slot::open(session.repo()?, &session.slots.join(name))?;
        let mut worktree =
            Self { name: name.into(), slot, copies: Vec::new(), shows: None, failed_setup: None };
        if !worktree.slot.is_new() {
            worktree.copy_in(session)?;
        }
        Ok(worktree)
    }

    pub(super) fn copy_in(&mut self, session: &Session) -> Result<()> {
        self.copies = self.slot.copies().lend(&session.project().copy)?;
        for path in &self.copies {
            let contents = files::read(&session.repo()?.root().join(path)).unwrap_or_default();
            session.recorder.secrets.add_from(&String::from_utf8_lossy(&contents));
        }
        Ok(())
    }

    /// Makes the files those of `rev`, with `head` as HEAD. A new worktree is set up first.
    pub async fn show(&mut self, session: &Session, rev: &str, head: &str) -> Stopping<()> {
        let wanted = Some((session.repo()?.trees().id(rev)?, head.to_owned()));
        if self.shows != wanted {
            let new = self.slot.is_new();
            setup::first(session, self).await?;
            self.slot.checkout(rev, head).await?;
            if new {
                self.copy_in(session)?;
            }
            self.shows = wanted;
        }
        Ok(())
    }

    /// Runs a command in the sandbox. Its output holds none of the user's keys.
    pub async fn run(&mut self, session: &Session, command: Command<'_>) -> Result<Outcome> {
        let sandbox = session.sandbox()?;
        self.touch();
        let (slot, access) = (&self.slot, self.slot.access());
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
            guard: session.guard.clone(),
        };
        let secrets = &session.recorder.secrets;
        secrets.scrub(match command.external {
            Some(external) => external.run(sandbox, job, &session.slots, secrets).await?,
            None => sandbox.run(job).await?,
        })
    }

    /// Removes the files, for a step that works on them elsewhere.
    pub fn vacate(&mut self) -> Result<()> {
        self.touch();
        self.slot.vacate()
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
