//! Finds the hosts that setup needs, without giving it any.

use super::trial::scratch;
use crate::{
    context::HostContext,
    ecosystems::{is_lock_file, sources},
    error::{Error, Result},
    files,
    session::{SetupGrant, Worktree},
    web::{Network, as_needed, entry_for},
};

/// A package manager that is refused gives up long before.
const MOST_SECONDS: u64 = 30;
/// Deeper lock files mostly belong to examples and fixtures.
const MOST_DEPTH: usize = 1;

/// The hosts that the package managers ask for when `setup` runs on `commit` with no network, and
/// those that its lock files name. `None` where no list can be enforced.
pub async fn propose_hosts(
    host: &HostContext,
    setup: &str,
    commit: &str,
) -> Result<Option<Vec<String>>> {
    if !host.sandbox(false).is_ok_and(|it| it.protection().private_loopback) {
        return Ok(None);
    }
    let scratch = scratch(host, commit.into(), false, |settings| {
        settings.project.setup = None;
        settings.limits.setup_seconds = settings.limits.setup_seconds.min(MOST_SECONDS);
    });
    let mut scratch = scratch?;
    scratch.session.resources.setup = Some(SetupGrant::once(setup, Network::Hosts(Vec::new())));
    scratch.session.recorder.mute();
    let mut worktree = Worktree::open(&scratch.session, "1")?;
    let asking = worktree.show(&scratch.session, commit, commit);
    let asked = host.env.interrupt.run_until_cancelled(asking).await;
    scratch.clear().await?;
    // It is expected to fail.
    drop(asked.ok_or_else(Error::interrupted)?);

    let (trees, mut hosts) = (host.repo()?.trees(), worktree.refused_to_setup.clone());
    let is_near = |path: &&String| is_lock_file(path) && path.matches('/').count() <= MOST_DEPTH;
    for path in trees.files(commit)?.iter().filter(is_near) {
        let bytes = trees.read_file(commit, path, files::MAX_BYTES).ok().flatten();
        let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
        hosts.extend(sources(&text).filter_map(|url| Some(entry_for(&url.parse().ok()?, false))));
    }
    hosts.retain(|entry| Network::is_entry(entry));
    Ok(Some(as_needed(hosts).await))
}
