//! A task's worktree, and the commands that run in it.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use tempfile::TempDir;

use super::{
    Session, Stopping, beside,
    setup::{self, Failure},
};
use crate::{
    agents::External,
    config::seconds,
    error::{Doing, Result},
    events::{Reason, Stop},
    files,
    git::{Names, Slot},
    sandbox::{Job, Launched, Outcome, Reach, Sandbox, Services, Ties, full_disk},
};

pub struct Worktree {
    pub name: String,
    pub slot: Slot,
    /// The user's files that were copied in.
    pub copies: Vec<String>,
    /// The tree that the files are known to hold, and the commit that is HEAD for commands.
    pub(super) shows: Option<(String, String)>,
    /// The files that its agent wrote by name, since the last commit.
    pub written: Vec<String>,
    /// The commands that its agent ran, since the last commit.
    pub ran: Vec<String>,
    /// The tree of the last checkout, and the second in which that ended.
    checked_out: Option<(String, i64)>,
    pub(super) failed_setup: Option<Failure>,
    /// What a list of hosts would have needed for the last setup.
    pub refused_to_setup: Vec<String>,
    /// Gains the milliseconds that its commands lose to those of other tasks.
    pub waited: Arc<AtomicU64>,
    /// Made for its first command.
    outside: Option<Outside>,
    /// A command that is expected next, and waits in its sandbox.
    early: Option<Box<(Job, Launched)>>,
}

/// What a worktree's commands get outside its slot.
struct Outside {
    links: Vec<PathBuf>,
    /// A socket's path has 107 bytes at most, so without mounts the folder itself must be near.
    tmp: Option<PathBuf>,
}

impl Drop for Outside {
    fn drop(&mut self) {
        _ = self.tmp.as_deref().map(Slot::remove);
    }
}

/// Whether the project's services run beside a command.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Serving {
    /// If one fails, so does the command.
    #[default]
    Required,
    Optional,
    Off,
}

#[derive(Default)]
pub struct Command<'a> {
    pub script: &'a str,
    pub stdin: Option<String>,
    pub seconds: u64,
    pub reach: Reach,
    pub env: Vec<(String, String)>,
    pub ties: Ties,
    pub read: Vec<PathBuf>,
    /// The grants of the agent whose command this is.
    pub external: Option<&'a External>,
    pub serving: Serving,
    /// In place of the session's.
    pub sandbox: Option<&'a Sandbox>,
    /// If it has to be run again, the files are first put back as [`Worktree::show`] left them.
    pub starts_afresh: bool,
}

impl Worktree {
    /// To be called before anything may change the files.
    pub fn touch(&mut self) {
        self.shows = None;
    }

    pub fn open(session: &Session, name: &str) -> Result<Self> {
        let slot = Slot::open(session.repo()?, &session.slots.join(name))?.named(names(session));
        let (copies, written, ran, shows, checked_out, failed_setup) = Default::default();
        let (name, outside, early) = (name.into(), None, None);
        let mut worktree = Self {
            name,
            slot,
            copies,
            shows,
            written,
            ran,
            checked_out,
            failed_setup,
            refused_to_setup: Vec::new(),
            waited: Arc::default(),
            outside,
            early,
        };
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
            // Whoever runs a check's command, its report is in no commit.
            let reports = session.settings.checks.iter().filter_map(|it| it.sarif.clone());
            self.slot.exclude(&Vec::from_iter(reports))?;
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

    /// Has the sandbox for the suite made on another core, while the files are staged and committed.
    pub async fn expect_suite(&mut self, session: &Session) -> Result<()> {
        let Some(script) = session.project().test.as_deref() else { return Ok(()) };
        let (sandbox, seconds) = (session.sandbox()?, session.limits().test_seconds);
        let job = self.job(session, sandbox, &Command { script, seconds, ..Command::default() })?;
        let services = Services { all: &session.settings.services, are_optional: false };
        let ties = Ties { is_early: true, ..Ties::default() };
        self.early = Some(Box::new((job.clone(), sandbox.start(job, services, ties).await?)));
        Ok(())
    }

    /// Ends the sandbox that was made for the suite, if it has not run.
    pub fn expect_nothing(&mut self) {
        self.early = None;
    }

    fn job(&mut self, session: &Session, sandbox: &Sandbox, command: &Command) -> Result<Job> {
        let (slot, access) = (&self.slot, self.slot.access());
        let outside = match &mut self.outside {
            Some(outside) => outside,
            none => none.insert(Outside {
                links: beside::link(session, slot.tree())?,
                tmp: (!sandbox.has_mounts())
                    .then(files::temporary_folder)
                    .transpose()?
                    .map(TempDir::keep),
            }),
        };
        let cores = sandbox.share_of_cores(session.recorder.read(|state| state.units.len()));
        Ok(Job {
            script: command.script.into(),
            stdin: command.stdin.clone(),
            tree: slot.tree().into(),
            home: slot.home().into(),
            tmp: outside.tmp.as_deref().unwrap_or(slot.tmp()).into(),
            write: access.write,
            read: [&*access.read, &command.read, &outside.links].concat(),
            env: [cores, access.env, command.env.clone()].concat(),
            reach: command.external.map_or(&command.reach, |external| &external.reach).clone(),
            timeout: seconds(command.seconds),
            guard: session.guard.clone(),
        })
    }

    /// Starts a command in the sandbox. `own` is the folder of an agent that is kept apart.
    pub async fn start(
        &mut self,
        session: &Session,
        command: Command<'_>,
        own: Option<&Path>,
    ) -> Result<Launched> {
        let sandbox = command.sandbox.map_or_else(|| session.sandbox(), Ok)?;
        self.touch();
        let mut job = self.job(session, sandbox, &command)?;
        command.external.zip(own).inspect(|(external, own)| external.set_apart(&mut job, own));
        // The repository's commands must not run beside the user's login.
        let is_off =
            command.serving == Serving::Off || command.external.is_some_and(External::is_exposed);
        let all = if is_off { &[][..] } else { &session.settings.services };
        let services = Services { all, are_optional: command.serving == Serving::Optional };
        let is_usual = command.sandbox.is_none() && command.serving == Serving::Required;
        match self.early.take().filter(|early| is_usual && early.0 == job) {
            Some(early) => Ok(early.1),
            None => sandbox.start(job, services, command.ties).await,
        }
    }

    /// Runs a command in the sandbox. Its output holds none of the user's keys.
    pub async fn run(&mut self, session: &Session, command: Command<'_>) -> Stopping<Outcome> {
        let (external, secrets) = (command.external, &session.recorder.secrets);
        let own = external.filter(|it| it.is_apart).map(|_| tempfile::tempdir_in(&session.slots));
        let own = own.transpose().doing("create an external agent's home")?;
        let outcome = self.run_in_turn(session, command, own.as_ref().map(TempDir::path)).await;
        external.inspect(|external| external.learn_tokens(secrets));
        let mut outcome = outcome?;
        outcome.output.extend(outcome.refused.iter().map(|it| format!("\n[sandbox] {it}\n")));
        let tmp = self.outside.as_ref().and_then(|it| it.tmp.as_deref()).unwrap_or(self.slot.tmp());
        if let Some((folder, free)) = full_disk(&outcome, [self.slot.tree(), tmp]) {
            let (folder, free) = (folder.display(), free >> 20);
            let says =
                format!("The disk is full: a command failed with {free} MB free in {folder}.");
            return Err(Stop::new(Reason::Machine, says, "make room"));
        }
        Ok(secrets.scrub(outcome)?)
    }

    /// Removes the files, for a step that works on them elsewhere.
    pub fn vacate(&mut self) -> Result<()> {
        self.touch();
        self.slot.vacate()
    }
}

fn names(session: &Session) -> Option<Names> {
    session.settings.rules.users_git.then(|| {
        session.recorder.read(|state| Names {
            // Work that is not kept has no iteration.
            branch: if state.iter.is_empty() {
                "work".into()
            } else {
                format!("iter/{}", session.id)
            },
            base: state.base.clone().map(|name| (name, state.foundation().into())),
        })
    })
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
    let output = crate::ecosystems::plain(&outcome.output);
    format!("{what} {how}.{denial}\n{}", crate::text::head_and_tail(output.trim(), 3_000))
}

/// The pause for a command that something other than its limits has ended.
pub fn killed(what: &str, outcome: &Outcome) -> Stop {
    let says = format!("A command was killed from outside. {}", failure(what, outcome));
    Stop::new(Reason::Machine, says, "find what killed it, such as a lack of memory")
}
