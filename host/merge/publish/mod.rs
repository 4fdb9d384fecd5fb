//! `publish`: makes a clean branch, pushes it, and opens or updates its pull request. Any step can
//! be killed and redone.

mod branch;
mod pull;

pub(super) use branch::Branch;

use super::{closing_session, message::Messages, own_idle, propose::refuse_sensitive, take_turn};
use crate::{
    context::{Destination, HostContext, NAME_THE_FORGE},
    error::{Error, Result},
    events::{Event, Publication},
    git::Repo,
    records::PublishReport,
    run::{Moved, inspect_branch},
    session::{Session, refuse_checked_out},
    state::{Ending, State},
    store::IterId,
    text,
};
use pull::Opening;

/// What is left out is as it was the last time.
#[derive(Debug, Default)]
pub struct PublishRequest {
    pub branch: Option<String>,
    pub squash: bool,
    pub no_push: bool,
    pub draft: bool,
    pub remote: Option<String>,
    pub into: Option<String>,
    pub allow_sensitive_files: bool,
    /// `follow` asks for it, so advice names that command.
    pub is_followed: bool,
}

pub async fn publish(
    host: &HostContext,
    id: &IterId,
    request: &PublishRequest,
) -> Result<PublishReport> {
    let _owner = own_idle(host, id).await?;
    let session = closing_session(host, id)?;
    let published = host.env.interrupt.run_until_cancelled(attempt(host, &session, request)).await;
    published.ok_or_else(Error::interrupted)?
}

async fn attempt(
    host: &HostContext,
    session: &Session,
    request: &PublishRequest,
) -> Result<PublishReport> {
    let (repo, state) = (host.repo()?, &session.recorder.read(State::clone));
    check_tested(repo, &session.id, state)?;
    let name = request.branch.clone().or_else(|| Some(state.published.latest()?.branch.clone()));
    let name = name.unwrap_or_else(|| {
        IterId::slug(&state.work.title).unwrap_or(session.id.clone()).to_string()
    });
    let is_known = state.published.latest().is_some_and(|latest| latest.branch == name);
    let (known, known_remote) = match is_known {
        true => (state.published.pull.as_ref(), state.published.remote.as_deref()),
        false => (None, None),
    };
    let base = request.into.as_ref().or(known.map(|pull| &pull.base)).or(state.base.as_ref());
    let base = base.cloned().map_or_else(|| repo.branches().default(), Ok)?;
    check_name(repo, &name, &base)?;
    repo.check_identity().await?;

    let to = match request.no_push {
        true => None,
        false => Some(Destination::find(host, request.remote.as_deref().or(known_remote)).await?),
    };
    let opening = match to.as_ref().and_then(|to| to.forge.as_ref()) {
        Some(fork) => Some(Opening::check(host, fork, &name, &base, known).await?),
        None => None,
    };
    let remote = to.as_ref().map(|to| to.remote.as_str());
    let branch = look_at(session, state, name, remote).await?;
    let (root, mut warnings) = (fork_point(repo, state, &base)?, Vec::new());
    let messages = Messages::new(session, state, host.config.project.subject.as_ref())?;
    let squash = request.squash || branch.latest().is_some_and(|latest| latest.squash);
    match (branch.build(&messages, &root, squash).await?, branch.latest()) {
        (Some(new), _) if new.commit == root => {
            let fix = format!("drop it with `triumvir discard {}`", session.id);
            return Err(Error::refused(
                format!("iter/{} has no change that {base} lacks", session.id),
                fix,
            ));
        }
        (Some(new), _) => {
            let is_live = remote.is_some() || repo.refs().checked_out_at(&branch.name)?.is_some();
            if is_live && !request.allow_sensitive_files {
                let seen = if remote.is_some() { &branch.remote } else { &branch.local };
                refuse_sensitive(
                    host,
                    seen.as_ref().unwrap_or(&root),
                    &new.commit,
                    "branch",
                    if request.is_followed { "follow" } else { "publish" },
                )?;
            }
            put(host, session, &branch, new, remote).await?;
        }
        (None, Some(latest))
            if branch.theirs()? == branch.remote.as_deref()
                && !branch.has_changed_since(&latest.tip)? =>
        {
            warnings
                .push("others have pushed to the branch; the evidence does not cover that".into());
        }
        (None, _) => return Err(outpaced(&branch, known.is_some())),
    }

    let upstream = opening.as_ref().map(Opening::remote).or(remote);
    warnings
        .extend(upstream.map(|it| unpushed_base(repo, it, &base, &root)).transpose()?.flatten());
    match opening {
        Some(opening) => opening.finish(session, &branch, messages.title(), request.draft).await?,
        None => warnings.extend(remote.map(|remote| {
            format!("no pull request was opened, since `{remote}` is on no forge that is known; {NAME_THE_FORGE}")
        })),
    }
    let state = session.recorder.read(State::clone);
    let commits =
        repo.history().range(&root, state.published.latest().map_or(&root, |it| &it.commit))?;
    PublishReport::new(&state, base, &commits, remote, warnings)
}

/// Finds the branch's tips: here, and on the remote if one is given.
pub(super) async fn look_at<'a>(
    session: &'a Session,
    state: &'a State,
    name: String,
    remote: Option<&str>,
) -> Result<Branch<'a>> {
    let repo = session.repo()?;
    let remote = match remote {
        Some(remote) => {
            repo.remotes().tip(remote, &name, &(session.id.saved_refs() + "theirs")).await?
        }
        None => None,
    };
    Ok(Branch {
        repo,
        state,
        local: repo.refs().read(&format!("refs/heads/{name}"))?,
        remote,
        name,
    })
}

/// Records the publication, and then moves the branch, here and on the remote.
async fn put(
    host: &HostContext,
    session: &Session,
    branch: &Branch<'_>,
    new: Publication,
    remote: Option<&str>,
) -> Result<()> {
    let (repo, name, commit) = (branch.repo, &branch.name, new.commit.clone());
    let local = branch.local.as_deref();
    let is_rewritten =
        local.map_or(Ok(false), |it| repo.history().is_ancestor(it, &commit).map(|is| !is))?;
    let turn = take_turn(host).await?;
    match is_rewritten {
        true => refuse_checked_out(repo, name).map_err(Error::into_refusal)?,
        false => repo.landing(name, local, &commit).check().await?,
    }
    if branch.latest() != Some(&new) {
        // A later squash, or the user, may leave it on no branch.
        repo.refs().save(&session.id.saved_ref(&commit), &commit)?;
        session.record(Event::Published { publication: new })?;
        session.recorder.sync()?;
    }
    match is_rewritten {
        true => repo.refs().update(&format!("refs/heads/{name}"), &commit, local)?,
        false => repo.landing(name, local, &commit).run().await?,
    }
    drop(turn);
    let Some(remote) = remote else { return Ok(()) };
    if branch.remote.as_ref() != Some(&commit) {
        (host.env.note)(&format!("pushing {name} to {remote}"));
        repo.remotes().push(remote, name, branch.remote.as_deref(), &commit).await?;
    }
    if !session.recorder.read(|state| state.published.is_at(remote)) {
        session.record(Event::Pushed { remote: remote.into() })?;
    }
    Ok(())
}

/// Only code that has passed its clean checks is published.
fn check_tested(repo: &Repo, id: &IterId, state: &State) -> Result<()> {
    let resume = format!("`triumvir resume {id}`");
    let (problem, fix) = match &state.ending {
        Ending::Done => match inspect_branch(repo, id, state).map_err(Error::into_refusal)? {
            Moved::ByUser(_) => {
                ("has changed since it was tested", format!("have it tested with {resume}"))
            }
            _ => return Ok(()),
        },
        Ending::Merged => ("is already merged", "push its base with git".into()),
        Ending::Discarded => ("was discarded", "`triumvir run` starts it afresh".into()),
        Ending::Open | Ending::Stopped(_) => ("is not DONE", format!("continue it with {resume}")),
    };
    Err(Error::refused(format!("iteration `{id}` {problem}"), fix))
}

fn check_name(repo: &Repo, name: &str, base: &str) -> Result<()> {
    if !repo.branches().is_name(name) || name.starts_with("iter/") || name == base {
        let message = format!("`{}` cannot be the published branch", text::short(name, 200));
        return Err(Error::input(
            message,
            "give --branch a name that git takes, outside iter/ and other than the base",
        ));
    }
    repo.branches().check_room_for(name)
}

/// Where the iteration leaves its base. That is its start, unless the user has rebased it.
fn fork_point(repo: &Repo, state: &State, base: &str) -> Result<String> {
    let mut root = state.start.clone();
    for (_, tip) in repo.branches().everywhere(base)? {
        if let Some(common) = repo.history().merge_base(&tip, &state.tip)?
            && repo.history().is_ancestor(&root, &common)?
        {
            root = common;
        }
    }
    Ok(root)
}

fn unpushed_base(repo: &Repo, remote: &str, base: &str, root: &str) -> Result<Option<String>> {
    let Some(theirs) = repo.refs().read(&format!("refs/remotes/{remote}/{base}"))? else {
        return Ok(None);
    };
    let commits = repo.history().range(&theirs, root)?;
    let subjects = Vec::from_iter(commits.iter().map(|commit| commit.subject()));
    Ok((!commits.is_empty()).then(|| {
        let count = text::count(commits.len(), "commit");
        format!(
            "the branch also has {count} of yours that {remote}/{base} lacks: {}",
            text::some(&subjects)
        )
    }))
}

fn outpaced(branch: &Branch, has_pull: bool) -> Error {
    let (name, id) = (&branch.name, &branch.state.iter);
    let otherwise = format!("and run `triumvir resume {id}`, or name another --branch");
    let lacks = format!("`{name}` has commits that iter/{id} lacks, so nothing was published");
    match branch.theirs() {
        Ok(Some(_)) if has_pull => Error::refused(
            lacks,
            format!("`triumvir follow {id}` takes them in, tests the whole and pushes"),
        ),
        Ok(Some(_)) => {
            Error::refused(lacks, format!("cherry-pick them onto iter/{id} {otherwise}"))
        }
        _ => Error::refused(
            format!("the commits of iter/{id} do not apply one by one"),
            format!("rebase it onto its base {otherwise}"),
        ),
    }
}
