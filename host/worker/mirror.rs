//! A worker's copy of the commits of one coordinator's repository.

use std::{collections::HashMap, path::PathBuf};

use super::{Worker, uplink::ask_only};
use crate::{
    cluster::{Link, Parcel},
    config::seconds,
    error::{Error, Result},
    executors::workers::{Ask, Job, MOST_KNOWN},
    files,
    git::Repo,
};

/// By the names of their repositories.
pub type Mirrors = tokio::sync::Mutex<HashMap<String, Mirror>>;

pub struct Mirror {
    repo: Repo,
    /// Commits whose whole history is here, the latest used first.
    known: Vec<String>,
    known_file: PathBuf,
}

impl Worker {
    /// The copy of `repository`, with the job's commits in it.
    pub async fn mirror(&self, repository: &str, job: &Job, link: &Link) -> Result<Repo> {
        // Held throughout, so that the other jobs find the history instead of fetching it too.
        let mut mirrors = self.mirrors.lock().await;
        let mirror = match mirrors.remove(repository) {
            Some(mirror) => mirror,
            None => self.open_mirror(repository, job).await?,
        };
        let Mirror { repo, known, known_file } = mirrors.entry(repository.into()).or_insert(mirror);
        if job.commits.iter().all(|commit| known.contains(commit)) {
            return Ok(repo.clone());
        }
        repo.transfer().take_after(&job.likeness)?;
        let asked = ask_only::<Option<String>>(link, Ask::Commits { known: known.clone() });
        let Parcel { value: history, bundle } = asked.await?;
        if let Some(history) = history {
            repo.transfer().receive(&self.nats.fetch(&history).await?).await?;
        }
        repo.transfer().receive(&bundle).await?;
        if !job.commits.iter().all(|commit| repo.refs().has_commit(commit)) {
            return Err(Error::unexpected("the coordinator's bundle lacks a commit"));
        }
        known.retain(|commit| !job.commits.contains(commit));
        known.splice(..0, job.commits.iter().cloned());
        known.truncate(MOST_KNOWN);
        files::write_private(known_file, known.join("\n").as_bytes())?;
        Ok(repo.clone())
    }

    async fn open_mirror(&self, repository: &str, job: &Job) -> Result<Mirror> {
        let (folder, host) = (self.folder.join("repositories").join(repository), &self.host);
        let (env, patience) = (&host.env.vars, seconds(self.limits.git_seconds));
        let repo = Repo::scratch(&folder, job.likeness.sha256, env, patience).await?;
        repo.transfer().take_after(&job.likeness)?;
        let known_file = repo.common_dir().join("known-commits");
        let listed = files::read_short_text(&known_file).unwrap_or_default();
        let known = listed.lines().filter(|commit| repo.refs().has_commit(commit));
        Ok(Mirror { known: known.map(Into::into).collect(), repo, known_file })
    }
}
