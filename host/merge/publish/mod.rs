//! `publish`: makes a clean branch, pushes it, and opens or updates its pull request. Any step can
//! be killed and redone.

mod base;
mod branch;
mod pull;

pub(super) use base::Base;
pub(super) use branch::{Branch, has_change};

use super::{closing_session, message::Messages, own_idle, propose::refuse_sensitive, take_turn};
use crate::{
    context::{Destination, HostContext, NAME_THE_FORGE},
    error::{Error, Result},
    events::{Event, Publication, PullRequest},
    git::Repo,
    records::PublishReport,
    run::{Moved, inspect_branch},
    session::{Session, refuse_checked_out},
    state::{Ending, State},
    store::IterId,
    text,
};
use pull::Opening;

const NAME_CHARS: usize = 48;
const OUTPACED: &str = "others have pushed to the branch; the evidence does not cover that";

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

/// Which branch goes where: as it is asked, or else as it was.
struct Aim<'a> {
    name: String,
    base: String,
    remote: Option<&'a str>,
    /// The one that this branch has already.
    pull: Option<&'a PullRequest>,
}

impl<'a> Aim<'a> {
    fn new(session: &Session, state: &'a State, request: &'a PublishRequest) -> Result<Self> {
        let (branches, published) = (session.repo()?.branches(), &state.published);
        let last = published.latest().map(|latest| &latest.branch);
        let usual = || slug(&state.work.title).unwrap_or_else(|| session.id.to_string());
        let name = request.branch.as_ref().or(last).cloned().unwrap_or_else(usual);
        let before = Some(published).filter(|_| last == Some(&name));
        let pull = before.and_then(|it| it.pull.as_ref());
        let base = request.into.as_ref().or(pull.map(|it| &it.base)).or(state.base.as_ref());
        let base = base.cloned().map_or_else(|| branches.default(), Ok)?;
        if !branches.is_name(&name) || name.starts_with("iter/") || name == base {
            return Err(Error::input(
                format!("`{}` cannot be the published branch", text::short(&name, 200)),
                "give --branch a name that git takes, outside iter/ and other than the base",
            ));
        }
        branches.check_room_for(&name)?;
        let remote = request.remote.as_deref().or(before.and_then(|it| it.remote.as_deref()));
        Ok(Self { name, base, remote, pull })
    }
}

/// The first words of a title, in any script.
fn slug(title: &str) -> Option<String> {
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut length = 0;
    let fitting = words.take_while(|word| {
        length += word.chars().count() + 1;
        length <= NAME_CHARS
    });
    Some(Vec::from_iter(fitting).join("-").to_lowercase()).filter(|slug| !slug.is_empty())
}

async fn attempt(
    host: &HostContext,
    session: &Session,
    request: &PublishRequest,
) -> Result<PublishReport> {
    let (repo, id, state) = (host.repo()?, &session.id, &session.recorder.read(State::clone));
    check_tested(repo, id, state)?;
    let Aim { name, base: into, remote, pull } = Aim::new(session, state, request)?;
    repo.check_identity().await?;
    let to = if request.no_push { None } else { Some(Destination::find(host, remote).await?) };
    let opening = match to.as_ref().and_then(|to| to.forge.as_ref()) {
        Some(fork) => Some(Opening::check(host, fork, &name, &into, pull).await?),
        None => None,
    };
    let remote = to.as_ref().map(|to| to.remote.as_str());

    let upstream = opening.as_ref().map(Opening::remote).or(remote);
    let base = Base::find(repo, id, &into, upstream).await?;
    if opening.is_some() && !base.is_upstream() {
        let message = format!("the forge has no branch `{}`", text::short(&into, 200));
        return Err(Error::input(message, "push it first, or name another base with --into"));
    }
    let branch = look_at(session, state, name, remote).await?;
    let (root, mut warnings) = (base.fork_point(state, &state.tip)?, Vec::new());
    let messages = Messages::new(session, state, host.config.project.subject.as_ref())?;
    let tip = match branch.build(&messages, &root, request.squash).await? {
        Some(new) if new.commit == root => {
            let message = format!("iter/{id} has no change that {into} lacks");
            return Err(Error::refused(message, format!("drop it with `triumvir discard {id}`")));
        }
        Some(new) => {
            // Once it is pushed or checked out, CI or the user's tools act on it.
            let is_live = remote.is_some() || repo.refs().checked_out_at(&branch.name)?.is_some();
            if is_live && !request.allow_sensitive_files {
                let seen = if remote.is_some() { &branch.remote } else { &branch.local };
                let seen = seen.as_ref().unwrap_or(&root);
                refuse_sensitive(host, seen, &new.commit, "branch", "give the same command")?;
            }
            put(host, session, &branch, &new, remote).await?;
            new.commit
        }
        None if branch.is_all_pushed()? => {
            warnings.push(OUTPACED.into());
            branch.remote.clone().unwrap_or_default()
        }
        None => return Err(outpaced(&branch, pull.is_some())),
    };

    warnings.extend(base.unpushed(&root)?.into_iter().chain(base.conflicts(&tip)?));
    match (opening, remote) {
        (Some(it), _) => it.finish(session, &branch, messages.title(), request.draft).await?,
        (None, Some(remote)) => warnings.push(format!(
            "no pull request was opened, since `{remote}` is on no forge that is known; \
             {NAME_THE_FORGE}"
        )),
        (None, None) => {}
    }
    let commits = repo.history().range(&base.fork_point(state, &tip)?, &tip)?;
    let report =
        |now: &State| PublishReport::new(now, into.clone(), tip, &commits, remote, warnings);
    Ok(session.recorder.read(report))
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
            repo.remotes().pushed_tip(remote, &name, &(session.id.saved_refs() + "theirs")).await?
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
    new: &Publication,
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
    if branch.latest() != Some(new) {
        // A later squash, or the user, may leave it on no branch.
        repo.refs().save(&session.id.saved_ref(&commit), &commit)?;
        session.record(Event::Published { publication: new.clone() })?;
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
        Ending::Merged => ("is already merged", "push or pull its base with git".into()),
        Ending::Discarded => ("was discarded", "`triumvir run` starts it afresh".into()),
        Ending::Open | Ending::Stopped(_) => ("is not DONE", format!("continue it with {resume}")),
    };
    Err(Error::refused(format!("iteration `{id}` {problem}"), fix))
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
