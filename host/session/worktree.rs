//! A task's worktree, and the commands that run in it.

use std::{path::PathBuf, time::Duration};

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
    /// The files that its agent wrote by name, since they were last staged.
    pub written: Vec<String>,
    /// The tree of the last checkout, and the second in which that ended.
    checked_out: Option<(String, i64)>,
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
        let (copies, written, shows, checked_out, failed_setup) = Default::default();
        let mut worktree =
            Self { name: name.into(), slot, copies, shows, written, checked_out, failed_setup };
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
        let tree = session.repo()?.trees().id(rev)?;
        let wanted = Some((tree.clone(), head.to_owned()));
        if self.shows != wanted {
            let new = self.slot.is_new();
            setup::first(session, self).await?;
            self.outwait_caches(session, &tree).await?;
            self.slot.checkout(rev, head).await?;
            self.checked_out = Some((tree, jiff::Timestamp::now().as_second()));
            if new {
                self.copy_in(session)?;
            }
            self.shows = wanted;
        }
        Ok(())
    }

    /// Python's bytecode cache, for one, takes a file of the same size and second for the same.
    async fn outwait_caches(&self, session: &Session, tree: &str) -> Result<()> {
        // A file's time comes from a clock that lags by a tick.
        const LAG: i64 = 20;
        let Some((before, second)) = &self.checked_out else { return Ok(()) };
        let left = (second + 1) * 1_000 + LAG - jiff::Timestamp::now().as_millisecond();
        if left > 0 && session.repo()?.diffs().keeps_a_size(before, tree)? {
            tokio::time::sleep(Duration::from_millis(left.min(1_000 + LAG).unsigned_abs())).await;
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
