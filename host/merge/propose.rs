//! Builds the commit that a merge would land, and refuses what needs no test to refuse.

use super::{
    listed,
    message::Messages,
    rebase::{Base, Rebased, rebase},
};
use crate::{
    config::CommitType,
    context::HostContext,
    ecosystems::runs_later,
    error::{Error, Result},
    events::{MergeRequest, Proposal, Reason},
    pattern::pattern,
    records::{self, index},
    run::{Moved, inspect_branch},
    session::{Session, refuse_checked_out},
    state::{Ending, State},
    text,
};

pub async fn propose(
    host: &HostContext,
    session: &Session,
    request: MergeRequest,
) -> Result<Proposal> {
    let (repo, state) = (host.repo()?, &session.recorder.read(State::clone));
    check_finished(state, request.partial)?;
    let tip = match inspect_branch(repo, &session.id, state).map_err(Error::into_refusal)? {
        Moved::ByUser(tip) => tip,
        _ => state.tip.clone(),
    };
    check_wardens_pass(host, state, &request, &tip)?;
    if request.delete_branch {
        refuse_checked_out(repo, &state.branch()).map_err(Error::into_refusal)?;
    }
    repo.check_identity().await?;
    session.wait_until_idle().await?;

    let base = base_for(host, state, request.into.as_deref())?;
    let rebased = rebase(session, state, &base, &tip, request.no_journal).await?;
    let mut commits = match &rebased.head {
        Some(head) => format!("{}..{head}", base.onto),
        None if state.head == state.start => format!("{0}..{0}", base.onto),
        None => records::commit_range(state),
    };
    let files = merge_records(host, state, &request, &rebased, &commits)?;
    let tree = repo.trees().edit(&rebased.tip, &files)?;
    if !request.allow_sensitive_files {
        refuse_sensitive(host, &base.onto, &tree, "merge", "merge")?;
    }
    let (parent, mut message) = if request.squash {
        let messages = Messages::new(session, state, host.config.project.subject.as_ref())?;
        let work = Vec::from_iter(rebased.work.iter().map(|(task, old)| (task.as_deref(), old)));
        let summary = request.summary.as_ref().map(|it| session.recorder.secrets.redact(it));
        (&base.onto, messages.of_all(&work, summary.as_deref()))
    } else {
        let title = if request.no_journal { "say what is new" } else { "index the journal" };
        (&rebased.tip, session.subject(None, CommitType::Chore, title))
    };
    if tip != state.tip && !request.squash {
        message += "\n\nThe caller changed the branch after its last review.";
    }
    let commit = match request.no_journal && tree == repo.trees().id(parent)? {
        true => parent.clone(),
        false => repo.commit(&tree, parent, &message).await?,
    };
    if request.squash {
        commits = format!("{}..{commit}", base.onto);
    }
    let Base { name, at: from, onto } = base;
    repo.landing(&name, from.as_deref(), &commit).check().await?;
    Ok(Proposal { request, tip, base: name, from, onto, commit, commits, rebased: rebased.moved })
}

fn base_for(host: &HostContext, state: &State, into: Option<&str>) -> Result<Base> {
    let repo = host.repo()?;
    if let Some(name) = into.or(state.base.as_deref()) {
        return Base::find(repo, state, name.into());
    }
    let usual = Base::find(repo, state, repo.branches().default()?)?;
    if repo.history().is_ancestor(&state.start, &usual.onto)? {
        return Ok(usual);
    }
    Err(Error::refused(
        format!("{} started from a commit that {} does not have", state.branch(), usual.name),
        "name the branch to merge into with --into",
    ))
}

/// The files of the merge's own commit.
fn merge_records(
    host: &HostContext,
    state: &State,
    request: &MergeRequest,
    rebased: &Rebased,
    commits: &str,
) -> Result<Vec<(String, Option<Vec<u8>>)>> {
    let (repo, secrets) = (host.repo()?, host.secrets());
    let read = |path: &str| repo.trees().read_text(&rebased.tip, path).map_err(Error::into_refusal);
    let stop = match &state.ending {
        Ending::Stopped(stop) => Some(stop),
        _ => None,
    };
    let fresh = |text: String| secrets.redact(&text).into_owned();

    let journal_path = records::journal_path(state);
    let journal = read(&journal_path)?.unwrap_or_else(|| fresh(records::journal(state, stop)));
    // No commit can hold its own id.
    let named =
        if request.squash { "Squashed into the commit that added this file." } else { commits };
    let mut journal = index::with_section(&journal, "Commits", named).unwrap_or(journal);
    if let Some(summary) = &request.summary {
        let summary = text::markdown(&secrets.redact(summary));
        journal = index::with_section(&journal, "Summary", &summary).ok_or_else(|| {
            Error::refused(
                format!("{journal_path} has no `## Summary` to replace"),
                "put the heading back on the branch, or merge without --summary",
            )
        })?;
    }

    let stats_path = records::stats_path(state);
    let mut stats = read(&stats_path)?.unwrap_or_else(|| fresh(records::stats(state, stop)));
    if !request.squash {
        let ranged = stats.replace(&records::commit_range(state), commits);
        let renamed = |id: &regex::Captures| {
            rebased.renamed.get(&id[0]).map_or(&id[0], String::as_str).to_owned()
        };
        stats = pattern!("[0-9a-f]{40,}").replace_all(&ranged, renamed).into_owned();
    }

    let headline = index::headline(state, stop.is_some());
    let mut files = Vec::new();
    if let Some(path) = host.config.merge.whats_new.as_deref() {
        let summary = index::section(&journal, "Summary").unwrap_or_default();
        let page = index::announced(read(path)?.as_deref(), &state.date, &headline, summary);
        files.push((path.into(), page));
    }
    if !request.no_journal {
        let index_path = index::index_path(&state.settings.project.journals);
        let index = index::indexed(read(&index_path)?.as_deref(), state, &headline);
        files.extend([(stats_path, stats), (index_path, index), (journal_path, journal)]);
    }
    Ok(files.into_iter().map(|(path, text)| (path, Some(text.into_bytes()))).collect())
}

/// `what` makes the change, and `verb` is how to ask for it again.
pub fn refuse_sensitive(
    host: &HostContext,
    from: &str,
    to: &str,
    what: &str,
    verb: &str,
) -> Result<()> {
    let repo = host.repo()?;
    let mut scripts = repo.scripts();
    let commands = host.config.merge.notify.iter().chain(&host.config.run.notify);
    commands.for_each(|command| scripts.add_command(command));
    let mut paths = repo.diffs().paths(from, to)?;
    paths.retain(|path| runs_later(path) || scripts.contains(path));
    if paths.is_empty() {
        return Ok(());
    }
    Err(Error::refused(
        format!(
            "the {what} changes {} that would later run outside the sandbox: {}",
            text::count(paths.len(), "file"),
            listed(&paths)
        ),
        format!("read `git diff {from:.12} {to:.12}`, then {verb} with --allow-sensitive-files"),
    ))
}

fn check_finished(state: &State, partial: bool) -> Result<()> {
    let (id, done) = (&state.iter, state.completed().count());
    let (problem, other_way) = match &state.ending {
        Ending::Done => return Ok(()),
        Ending::Stopped(_) if done == 0 => (
            "has no finished task".to_owned(),
            format!(", or drop it with `triumvir discard {id}`"),
        ),
        Ending::Stopped(_) if partial => return Ok(()),
        Ending::Stopped(stop) if stop.reason == Reason::Doubts => {
            let fix = stop.next.clause(&format!("resume {id}")) + ", then merge again";
            return Err(Error::refused(format!("iteration `{id}` stopped on its doubts"), fix));
        }
        Ending::Stopped(stop) => (
            format!(
                "stopped ({}) with {done} of {} tasks finished",
                stop.reason,
                state.work.tasks.len()
            ),
            ", or merge what is finished with --partial".into(),
        ),
        _ => ("was killed before it ended".into(), String::new()),
    };
    Err(Error::refused(
        format!("iteration `{id}` {problem}"),
        format!("continue it with `triumvir resume {id}`{other_way}"),
    ))
}

/// Work that has failed the Warden's check needs its pass, even if no setting asks for one.
fn check_wardens_pass(
    host: &HostContext,
    state: &State,
    request: &MergeRequest,
    tip: &str,
) -> Result<()> {
    let has_failed = state.ending != Ending::Done && !state.docket.doubted.is_empty();
    let is_asked = host.config.merge.require_warden || state.settings.require_warden;
    if !request.require_warden.unwrap_or(is_asked || has_failed) {
        return Ok(());
    }
    let registers = &state.docket.registers;
    let problem = match registers.stark_trace.last() {
        _ if tip == state.tip && state.head == state.start => return Ok(()),
        None => "the Warden has checked none of it",
        Some(check) if has_failed || !check.valid => "the Warden's check failed",
        Some(_) if tip != state.tip || !registers.warden_valid => {
            "it has changed since the Warden's check"
        }
        Some(_) => return Ok(()),
    };
    let id = &state.iter;
    Err(Error::refused(
        format!("iteration `{id}` needs the Warden's pass, and {problem}"),
        format!(
            "have it checked with `triumvir resume {id} --require-warden`, or merge with \
             --no-require-warden"
        ),
    ))
}
