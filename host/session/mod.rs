//! What every dispatch and command of one session shares.

mod budget;
mod consent;
mod recorder;
mod setup;
mod wakers;
mod worktree;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use crate::{
    agents::Member,
    config::{Limits, Project},
    context::Host,
    error::{Error, Result},
    events::{Event, Session},
    executors::Site,
    git::Repo,
    sandbox::Sandbox,
    store::IterId,
    web::Web,
};
pub use budget::{Budget, Promise, Reservation};
pub use consent::SetupGrant;
pub use recorder::{KILL_AFTER_EVENT, Recorder, refuse_checked_out};
pub use worktree::{Command, Worktree, failure};

pub struct Desk {
    pub id: IterId,
    pub recorder: Recorder,
    pub session: Arc<Session>,
    pub kit: Kit,
    pub budget: Budget,
    /// The folder of the worktrees.
    pub slots: PathBuf,
    /// Held by the sandbox while any command is alive.
    pub guard: PathBuf,
}

/// What is checked and made ready before anything is recorded.
pub struct Kit {
    pub members: BTreeMap<String, Member>,
    pub repo: Result<Repo>,
    /// Absent when nothing can run a command.
    pub sandbox: Option<Sandbox>,
    pub setup: Option<SetupGrant>,
    pub web: Web,
    pub site: Site,
}

impl Kit {
    /// Has no sandbox and no consent to setup yet.
    pub fn new(host: &Host, members: BTreeMap<String, Member>) -> Result<Self> {
        let credentials = host.config.credentials.iter();
        let web =
            Web::new(credentials.map(|(name, table)| {
                (name.clone(), table.clone(), host.variable(&table.key_env))
            }))?
            .with_endpoints(&host.config.endpoints)?;
        let (repo, site) = (host.repo().cloned(), Site::Alone);
        Ok(Self { members, repo, sandbox: None, setup: None, web, site })
    }
}

impl Host {
    pub fn sandbox(&self, unsandboxed: bool) -> Result<Sandbox> {
        Sandbox::new(self.config.sandbox.clone(), unsandboxed, &self.around.env)
    }
}

impl Desk {
    pub fn record(&self, event: Event) -> Result<()> {
        self.recorder.record(event)
    }

    pub fn repo(&self) -> Result<&Repo> {
        self.kit.repo.as_ref().map_err(Error::clone)
    }

    pub fn member(&self, name: &str) -> Result<&Member> {
        self.kit
            .members
            .get(name)
            .ok_or_else(|| Error::unexpected(format!("agent `{name}` is not enrolled")))
    }

    pub fn limits(&self) -> &Limits {
        &self.session.limits
    }

    pub fn project(&self) -> &Project {
        &self.session.project
    }

    /// Commits work that no check has passed, with the user's keys taken out of it.
    pub fn keepsake(&self, tree: &str, parent: &str, subject: &str) -> Result<String> {
        let (repo, secrets) = (self.repo()?, &self.recorder.secrets);
        let mut redacted = Vec::new();
        for change in repo.diffs().lines(parent, tree)? {
            if change.added.iter().any(|(_, line)| secrets.is_in(line)) {
                let file =
                    repo.trees().read_file(tree, &change.path, usize::MAX)?.unwrap_or_default();
                let text = secrets.redact(&String::from_utf8_lossy(&file)).into_owned();
                redacted.push((change.path, Some(text.into_bytes())));
            }
        }
        repo.commit_unchecked(&repo.trees().edit(tree, &redacted)?, parent, subject)
    }

    /// Puts work that is on no branch under a ref, and gives the ref's name.
    pub fn save(&self, unit: &str, commit: &str) -> Result<String> {
        let reference = self.id.saved_ref(commit);
        self.repo()?.refs().save(&reference, commit)?;
        self.record(Event::Saved { unit: unit.into(), reference: reference.clone() })?;
        Ok(reference)
    }
}

/// Why work on an iteration ends early. Any error is one, with the reason `infra`.
pub type Stopping<T> = Result<T, crate::events::Stop>;
