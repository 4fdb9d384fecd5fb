//! `merge`: proposes a commit, tests it if need be, and lands it. Any step can be killed and redone.

mod discard;
mod follow;
mod message;
mod migrate;
mod notify;
mod propose;
mod publish;
mod rebase;
mod retest;

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    config::seconds,
    context::{HostContext, Options, remove_worktrees},
    error::{Error, ErrorKind, Result},
    events::{Event, MergeRequest, Proposal},
    records::{self, MergeReport},
    session::{
        Recorder, Resources, Session, SessionSettings, refuse_checked_out, settings::recorded,
    },
    state::{Ending, State},
    store::{IterId, Lock},
    text,
};
pub use discard::discard;
pub use follow::{FollowRequest, follow};
pub use migrate::migrate_journal;
pub use publish::{PublishRequest, publish};

/// No iteration's id starts like this.
const MERGE_LOCK: &str = "@merge";
const LISTED_PATHS: usize = 50;

/// Lands an iteration on its base. Of `options`, only the grants count.
pub async fn merge(
    host: &HostContext,
    id: &IterId,
    request: MergeRequest,
    options: &Options,
) -> Result<MergeReport> {
    if request.summary.as_deref().is_some_and(|summary| summary.trim().is_empty()) {
        return Err(Error::input("--summary is empty", "give a text, or leave the flag out"));
    }
    let _owner = own_idle(host, id).await?;
    let (mut session, delete_branch) = (closing_session(host, id)?, request.delete_branch);
    match session.recorder.read(|state| state.ending.clone()) {
        Ending::Merged => {}
        Ending::Discarded => {
            let message = format!("iteration `{id}` was discarded");
            return Err(Error::refused(message, "`triumvir run` starts it afresh"));
        }
        _ => {
            let _turn = take_turn(host).await?;
            land(host, &mut session, request, options).await?;
        }
    }
    wrap_up(host, &session, delete_branch).await
}

/// The terms of a merge that has begun, for `resume` to complete it with.
pub fn begun_merge(host: &HostContext, id: &IterId) -> Result<Option<MergeRequest>> {
    let Some(merge) = host.state(id)?.merge else { return Ok(None) };
    let mut request = merge.proposal.request;
    // The consent was to those files, and not to what has been committed since.
    request.allow_sensitive_files &=
        host.repo()?.refs().read(&id.branch_ref())? == Some(merge.proposal.tip);
    request.delete_branch &= !merge.wrapped_up;
    Ok(Some(request))
}

/// Only one command at a time moves a base.
async fn take_turn(host: &HostContext) -> Result<Lock> {
    let (store, limit) = (host.store()?, host.config.limits.git_seconds);
    let lock = host.env.interrupt.run_until_cancelled(store.lock(MERGE_LOCK, seconds(limit))).await;
    let lock = lock.ok_or_else(Error::interrupted)??;
    lock.ok_or_else(|| {
        Error::refused(
            format!("another merge is still at work after limits.git_seconds = {limit}"),
            "try again when it has ended",
        )
    })
}

async fn land(
    host: &HostContext,
    session: &mut Session,
    request: MergeRequest,
    options: &Options,
) -> Result<()> {
    let repo = host.repo()?;
    if let Some(Proposal { base, from, commit, .. }) =
        landed(host, &session.recorder.read(State::clone))?
    {
        // If the base has moved on since, the files came with it.
        if repo.refs().read(&format!("refs/heads/{base}"))?.as_ref() == Some(&commit) {
            repo.landing(&base, from.as_deref(), &commit).run().await?;
        }
    } else if let Err(error) = attempt(host, session, request, options).await {
        let state = session.recorder.read(State::clone);
        let refused = matches!(error.kind(), ErrorKind::Refused | ErrorKind::Input);
        if refused && state.merge.is_some() && landed(host, &state)?.is_none() {
            session.record(Event::Withdrawn)?;
            drop_scratch(session)?;
        }
        return Err(error);
    }
    session.record(Event::Merged)?;
    session.recorder.sync()
}

/// The proposal that the base has taken, if it has.
fn landed(host: &HostContext, state: &State) -> Result<Option<Proposal>> {
    let Some(merge) = state.merge.as_ref().filter(|merge| merge.landing) else {
        return Ok(None);
    };
    let (repo, proposal) = (host.repo()?, &merge.proposal);
    let Some(tip) = repo.refs().read(&format!("refs/heads/{}", proposal.base))? else {
        return Ok(None);
    };
    Ok(repo.history().is_ancestor(&proposal.commit, &tip)?.then(|| proposal.clone()))
}

async fn attempt(
    host: &HostContext,
    session: &mut Session,
    request: MergeRequest,
    options: &Options,
) -> Result<()> {
    let (repo, proposal) = (host.repo()?, propose::propose(host, session, request).await?);
    let retests = retest::equip(host, session, &proposal, options)?;
    repo.refs().save(&scratch(&session.id), &proposal.commit)?;
    session.record(Event::Merging { proposal: Box::new(proposal.clone()) })?;
    if retests {
        retest::run(host, session, &proposal).await?;
    }
    if proposal.request.strict.unwrap_or(host.config.review.strict || session.settings.strict) {
        refuse_doubts(session)?;
    }
    if host.env.interrupt.is_cancelled() {
        return Err(Error::interrupted());
    }
    let Proposal { base, from, commit, request, .. } = proposal;
    session.record(Event::Landing {
        base: base.clone(),
        from: from.clone(),
        commit: commit.clone(),
        delete_branch: request.delete_branch,
    })?;
    session.recorder.sync()?;
    repo.landing(&base, from.as_deref(), &commit).run().await
}

fn refuse_doubts(session: &Session) -> Result<()> {
    let doubts = session.recorder.read(records::doubts);
    if doubts.is_empty() {
        return Ok(());
    }
    let list: String =
        doubts.iter().map(|it| format!("\n- {}", text::short(&it.to_string(), 400))).collect();
    Err(Error::refused(
        format!("the merge is strict, and has {}:{list}", text::count(doubts.len(), "doubt")),
        format!("look at each, and accept them with `triumvir merge {} --no-strict`", session.id),
    ))
}

/// What follows the landing. None of it can undo the merge, so a failure is only a warning.
async fn wrap_up(
    host: &HostContext,
    session: &Session,
    delete_branch: bool,
) -> Result<MergeReport> {
    let mut report = session.recorder.read(MergeReport::new)?;
    let merge = session.recorder.read(|state| state.merge.clone());
    // There is none if its pull request was merged.
    let open = merge.as_ref().filter(|merge| !merge.wrapped_up);
    if delete_branch || open.is_some_and(|merge| merge.proposal.request.delete_branch) {
        let tip = merge.as_ref().map(|merge| merge.proposal.tip.clone());
        let tip = tip.unwrap_or_else(|| session.recorder.read(|state| state.tip.clone()));
        match delete_merged(session, &tip) {
            Ok(reference) => report.branch_saved_at = Some(reference),
            Err(error) => report.warnings.push(format!("the branch stays: {error}")),
        }
    }
    if open.is_none() {
        return Ok(report);
    }
    let saved = session.save_unfinished().await;
    match saved.and_then(|saved| remove_worktrees(&session.slots).map(|()| saved)) {
        Ok(saved) => report.saved = saved,
        Err(error) => report.warnings.push(format!("{} stays: {error}", session.slots.display())),
    }
    drop_scratch(session)?;
    if let Some(command) = &host.config.merge.notify {
        match notify::notify(host, session, command, &report).await {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            ended => report.warnings.extend(ended.err().map(|error| error.to_string())),
        }
    }
    session.record(Event::WrappedUp)?;
    session.recorder.sync().map(|()| report)
}

fn delete_merged(session: &Session, tip: &str) -> Result<String> {
    let (repo, reference) = (session.repo()?, session.id.saved_ref(tip));
    refuse_checked_out(repo, &format!("iter/{}", session.id))?;
    repo.refs().save(&reference, tip)?;
    repo.refs().delete(&session.id.branch_ref(), tip).map(|()| reference)
}

/// The ref that holds a proposal until it has landed.
fn scratch(id: &IterId) -> String {
    id.saved_refs() + "merge"
}

fn drop_scratch(session: &Session) -> Result<()> {
    let (repo, name) = (session.repo()?, scratch(&session.id));
    repo.refs().read(&name)?.map_or(Ok(()), |commit| repo.refs().delete(&name, &commit))
}

fn listed(paths: &[String]) -> String {
    let mut names: Vec<_> = paths.iter().take(LISTED_PATHS).map(|path| text::line(path)).collect();
    if paths.len() > LISTED_PATHS {
        names.push(format!("… {} more", paths.len() - LISTED_PATHS));
    }
    names.join(", ")
}

async fn own_idle(host: &HostContext, id: &IterId) -> Result<Lock> {
    let owned = host.store()?.own(id).await;
    owned.map_err(|error| error.into_refusal().with_fix("wait for it, or stop it"))
}

/// A session with no agents and no sandbox. The caller must own the iteration.
fn closing_session(host: &HostContext, id: &IterId) -> Result<Session> {
    let (store, observer) = (host.store()?, Arc::clone(&host.env.observer));
    let recorder = Recorder::of(host.repo()?, id, host.secrets(), observer)?;
    let settings = recorder.read(|state| recorded(&state.settings))?;
    let limits = host.config.limits.with_flags(&settings.limit_flags)?;
    let (settings, resources) =
        (SessionSettings { limits, ..settings }, Resources::new(host, BTreeMap::new())?);
    Ok(Session::new(id.clone(), recorder, settings, resources, host.slots(id)?, store.guard(id)))
}
