//! Runs `project.setup`: once in each worktree, and again when the dependencies change.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Command, Lack, Serving, Session, SetupGrant, Stopping, Worktree, failure, killed};
use crate::{
    ecosystems::{fetches_packages, is_manifest},
    error::{Doing, Result},
    events::{Event, Reason, Resume, Stop},
    files,
    runtime::Scope,
    sandbox::{Outcome, was_killed},
    web::{Network, as_needed},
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

fn fetched_path(session: &Session, worktree: &Worktree) -> PathBuf {
    session.slots.join(&worktree.name).join("setup.json")
}

fn fetched(session: &Session, worktree: &Worktree, command: &str) -> Vec<String> {
    let stored = files::read(&fetched_path(session, worktree)).unwrap_or_default();
    match serde_json::from_slice::<Fetched>(&stored) {
        Ok(fetched) if fetched.command == command => fetched.trees,
        _ => Vec::new(),
    }
}

fn remember(
    session: &Session,
    worktree: &Worktree,
    command: &str,
    trees: Vec<String>,
) -> Result<()> {
    let json = serde_json::to_vec(&Fetched { command: command.into(), trees }).doing("encode")?;
    files::write_private(&fetched_path(session, worktree), &json)
}

/// The first setup runs on the user's own code, so no agent's code gets the network by it.
pub(super) async fn first(session: &Session, worktree: &mut Worktree) -> Stopping<()> {
    let Some(grant) = &session.resources.setup else { return Ok(()) };
    if !fetched(session, worktree, &grant.command).is_empty() {
        return Ok(());
    }
    let (repo, start) = (session.repo()?, session.foundation());
    let tree = repo.trees().id(&start)?;
    worktree.slot.checkout(&start, &start).await?;
    if let Some(outcome) = run_setup(session, worktree, &grant.command, &tree).await? {
        if !fetches_packages(&grant.command)
            || repo.trees().files(&start)?.iter().any(|path| is_manifest(path))
        {
            if let Some(stop) = lacks_hosts(&grant.command, &outcome).await {
                return Err(stop);
            }
            let usual =
                "correct `project.setup`, which `triumvir sandbox --network -- COMMAND` can try";
            let lack = Lack::of(session, &outcome)?.filter(Lack::is_outside_the_project);
            let next = lack.map(|it| it.fix(session)).transpose()?.unwrap_or(usual.into());
            return Err(Stop::new(Reason::Infra, failed(&grant.command, &outcome), next));
        }
        session
            .recorder
            .remark("Setup failed at the start, when the project had no manifest yet.")?;
    }
    worktree.slot.exclude(&worktree.slot.untracked().await?)?;
    Ok(remember(session, worktree, &grant.command, vec![tree])?)
}

/// Runs setup again if the manifests in the worktree have changed, and says how it failed.
/// `author` is who has worked there, and since which revision.
pub async fn refresh(
    session: &Session,
    worktree: &mut Worktree,
    author: Option<(&Scope, &str)>,
) -> Stopping<Option<String>> {
    let Some(grant) = &session.resources.setup else { return Ok(None) };
    let (repo, tree) = (session.repo()?, worktree.slot.snapshot().await?);
    let changed_since = |earlier: &str| -> Result<Option<String>> {
        Ok(repo.diffs().paths(earlier, &tree)?.into_iter().find(|path| is_manifest(path)))
    };
    for earlier in fetched(session, worktree, &grant.command) {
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
        let manifest = changed_since(&session.foundation())?;
        return Err(Stop::new(
            Reason::NeedsGrant,
            format!(
                "{} has changed, so setup must run again, with the network, on code that an agent wrote.",
                manifest.as_deref().unwrap_or("A manifest")
            ),
            Resume::AllowNewDependencies.between("allow that: ", ""),
        ));
    }

    let failure = run_setup(session, worktree, &grant.command, &tree).await?;
    let failure = failure.map(|outcome| failed(&grant.command, &outcome));
    // A lock file that setup has made belongs in the commit. What it has fetched does not.
    let mut made = worktree.slot.untracked().await?;
    made.retain(|path| !is_manifest(path));
    worktree.slot.exclude(&made)?;
    let after = worktree.slot.snapshot().await?;
    worktree.failed_setup = failure.clone().map(|message| Failure { tree: after.clone(), message });
    if failure.is_none() {
        remember(session, worktree, &grant.command, vec![tree, after])?;
    }
    Ok(failure)
}

/// The entries that a list would need, less what no list can hold.
fn grantable(outcome: &Outcome) -> Vec<String> {
    let entries = outcome.refused.iter().map(|refusal| refusal.entry.clone());
    entries.filter(|entry| Network::is_entry(entry)).collect()
}

/// The user's own code needs hosts that are not on the list.
async fn lacks_hosts(script: &str, outcome: &Outcome) -> Option<Stop> {
    let entries = as_needed(grantable(outcome)).await.join(",");
    let entries = shlex::try_quote(&entries).ok().filter(|_| !entries.is_empty())?;
    let says = format!("The setup command `{script}` failed, and was refused {entries}.");
    let next =
        format!("if it should reach that, run `triumvir init --allow-setup-hosts={entries}`");
    Some(Stop::new(Reason::NeedsGrant, says, next))
}

fn failed(script: &str, outcome: &Outcome) -> String {
    failure(&format!("The setup command `{script}`"), outcome)
}

/// Gives the outcome if it failed.
async fn run_setup(
    session: &Session,
    worktree: &mut Worktree,
    script: &str,
    tree: &str,
) -> Stopping<Option<Outcome>> {
    worktree.slot.copies().remove()?;
    let (slot, tree) = (worktree.name.clone(), tree.to_owned());
    session.record(Event::SettingUp { slot: slot.clone(), tree })?;
    let reach = session.resources.setup.as_ref().map(SetupGrant::reach).unwrap_or_default();
    // Setup has no servers of its own, so a registry on loopback is this machine's.
    let direct = ["no_proxy", "NO_PROXY"].into_iter().filter(|_| reach.network.hosts().is_some());
    let env = direct.map(|name| (name.into(), String::new())).collect();
    let command = Command {
        script,
        seconds: session.limits().setup_seconds,
        reach,
        env,
        serving: Serving::Off,
        ..Command::default()
    };
    let outcome = worktree.run(session, command).await?;
    session.record_refused(None, "project.setup", &outcome.refused)?;
    worktree.refused_to_setup = grantable(&outcome);
    let output = session.recorder.blobs.put(&outcome.output)?;
    session.record(Event::SetUp { slot, status: outcome.status, output })?;
    worktree.copy_in(session)?;
    if was_killed(&outcome) {
        return Err(killed(&format!("The setup command `{script}`"), &outcome));
    }
    Ok((outcome.status != 0).then_some(outcome))
}
