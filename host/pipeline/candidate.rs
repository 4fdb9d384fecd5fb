//! From what an author left in the worktree to a candidate commit.

use super::{
    Pipeline, hooks,
    left_out::{self, LeftOut},
    litter,
};
use crate::{
    checks::protected::{self, MOST_FINDINGS},
    ecosystems::FileChange,
    error::Result,
    events::{Commit, Event, Finding, Role, Source, TESTER_TASK},
    files,
    review::Step,
    runtime::Scope,
    session::{Session, Stopping, Worktree, failure, setup},
    state::Unit,
    text,
};

/// The severity of a write that the host has undone.
const OUT_OF_BOUNDS: u8 = 70;

/// The author's latest work that git has.
pub fn draft(unit: &Unit) -> &str {
    unit.draft.as_deref().unwrap_or(unit.head())
}

/// Takes the worktree's files into git, and undoes what the author may not write.
/// Gives the edits in submodules, which are not among them.
pub async fn stage(
    pipeline: &Pipeline,
    name: &str,
    unit: &Unit,
    worktree: &mut Worktree,
) -> Stopping<Vec<String>> {
    let session = &pipeline.session;
    let (left, strays) = match unit.saved.as_deref().filter(|_| worktree.slot.is_new()) {
        // The author was on a worker, which has sent its files.
        Some(saved) => (session.repo()?.trees().id(saved)?, LeftOut::default()),
        None => {
            // First, so that a lock file which setup updates is part of the change.
            if !matches!(unit.review.step(), Step::Stop(..)) {
                let author = (authors_scope(pipeline, name)?, draft(unit));
                setup::refresh(session, worktree, Some(author)).await?;
            }
            let is_last = *unit.review.step() == Step::Commit(unit.tasks.len().saturating_sub(1));
            // A commit hook would run first, and the sandbox would be made in vain.
            if is_last && pipeline.executor.is_local() && !worktree.slot.hooks().exist() {
                worktree.expect_suite(session).await?;
            }
            left_out::snapshot(session, name, worktree).await?
        }
    };
    let (tree, undone) = permitted(pipeline, name, unit, left)?;
    let (unit, left_out, litter) = (name.into(), strays.all, Vec::new());
    session.record(Event::Staged { unit, tree, undone, left_out, litter })?;
    Ok(strays.in_submodules)
}

/// Sends work back that would otherwise be committed without its edits in submodules.
pub fn refuse_submodule_edits(session: &Session, name: &str, edits: &[String]) -> Result<()> {
    let brief = format!(
        "The edits to {} are in a submodule, which is another repository, so no commit here can \
         hold them. They are undone. Do the task without them, or answer `blocked`.",
        text::some(edits)
    );
    session.record(Event::Refused { unit: name.into(), brief })
}

/// Commands cannot be held to write globs, so their work is checked afterwards.
pub fn permitted(
    pipeline: &Pipeline,
    name: &str,
    unit: &Unit,
    mut tree: String,
) -> Result<(String, Vec<Finding>)> {
    let (session, repo) = (&pipeline.session, pipeline.session.repo()?);
    let (scope, before) = (authors_scope(pipeline, name)?, draft(unit));
    let (mut paths, mut undone) = (Vec::new(), Vec::new());
    for path in repo.diffs().paths(before, &tree)? {
        let allowed = match red_test(pipeline) {
            // A test inside a source file cannot be kept apart from the fix.
            Some(test) if test == path && session.project().test_paths.matches(test) => {
                Err(scope.deny(format!("writing `{path}`"), "the red test must pass as it is"))
            }
            _ => scope.check_write(&path),
        };
        let Err(denial) = allowed else { continue };
        if undone.len() < MOST_FINDINGS {
            let message = format!("The host undid a change to this file: {}.", denial.setting);
            undone.push(Finding::tamper(OUT_OF_BOUNDS, Some(path.clone()), message));
            session.record(Event::Denied { dispatch: None, denial })?;
        }
        paths.push(path);
    }
    if !paths.is_empty() {
        tree = repo.trees().restore_paths(&tree, before, &paths)?;
    }
    Ok((tree, undone))
}

fn authors_scope<'a>(pipeline: &'a Pipeline, name: &str) -> Result<&'a Scope> {
    // Of a role's agents, it is the one that wrote, unless the configuration has lost that one.
    let wrote = pipeline.read(|state| {
        let last = state.dispatches.iter().rfind(|it| it.unit == name && it.commit.is_none());
        pipeline.session.resources.agents.get(&last?.agent.name)
    });
    let unplanned = pipeline.case(name).map_or(Role::Tester, |case| case.role);
    let post = pipeline.task(name).map_or(unplanned.name(), |task| &task.agent);
    let author = wrote.or_else(|| pipeline.session.staff(post).next());
    Ok(&author.map_or_else(|| pipeline.session.agent(post), Ok)?.scope)
}

fn red_test(pipeline: &Pipeline) -> Option<&str> {
    match &pipeline.work.source {
        Source::Mini { red_test, .. } => Some(red_test),
        _ => None,
    }
}

pub async fn commit(
    pipeline: &Pipeline,
    name: &str,
    unit: &Unit,
    position: usize,
    worktree: &mut Worktree,
) -> Stopping<()> {
    let (session, repo) = (&pipeline.session, pipeline.session.repo()?);
    let (task, parent) = (&unit.tasks[position], unit.parent(position));
    let mut tree = litter::sweep(pipeline, name, unit, worktree).await?;
    if (name == TESTER_TASK || pipeline.case(name).is_some()) && tree == repo.trees().id(parent)? {
        return Ok(session.record(Event::Unchanged { unit: name.into() })?);
    }
    let refuse = |brief| Ok(session.record(Event::Refused { unit: name.into(), brief })?);
    let mut message = pipeline.subject(task);

    if worktree.slot.hooks().exist() {
        worktree.show(session, &tree, parent).await?;
        let ran = hooks::run(session, worktree, &message).await?;
        let refusal = ran.refusal(session, &message, &repo.diffs().paths(parent, &tree)?)?;
        // A formatter's edits are kept, whether or not it then refuses.
        let status = refusal.map_or(0, |outcome| outcome.status);
        let swept = Unit { draft: Some(tree), ..unit.clone() };
        let undone;
        (tree, undone) = permitted(pipeline, name, &swept, worktree.slot.snapshot().await?)?;
        session.record(Event::Hooked { unit: name.into(), status, tree: tree.clone(), undone })?;
        if let Some(outcome) = refusal {
            return refuse(failure("The repository's commit hook refused the commit: it", outcome));
        }
        let edited = worktree.slot.hooks().message()?;
        message = session.recorder.secrets.redact(&text::visible(&edited)).into_owned();
    }

    let changes = repo.diffs().lines(&unit.base, &tree)?;
    let places = changes.iter().filter_map(|change| secret_in(session, &unit.base, &tree, change));
    if let places @ [_, ..] = &places.collect::<Vec<_>>()[..] {
        return refuse(format!(
            "{} holds one of the user's keys, or the mark that the host put in its place. No \
             secret is committed: read the value from the environment, or leave it as it was.",
            text::some(places)
        ));
    }
    let tree = pipeline.ticks()?.ticked(&tree, std::slice::from_ref(task))?;
    let id = repo.commit(&tree, parent, &message).await?;
    if unit.commits.len() > position {
        session.save(name, unit.head())?;
    }
    (worktree.written, worktree.ran) = Default::default();
    let subject = message.lines().next().unwrap_or_default().into();
    let commit = Commit { task: task.clone(), id, tree, subject };
    let findings = protected::findings(session.project(), red_test(pipeline), &changes);
    Ok(session.record(Event::Committed { unit: name.into(), commit, findings })?)
}

/// Where a change would commit a secret, or the mark that the host has put in the place of one.
fn secret_in(session: &Session, base: &str, tree: &str, change: &FileChange) -> Option<String> {
    let (secrets, path) = (&session.recorder.secrets, &change.path);
    let removes_one = change.removed.iter().any(|line| secrets.is_in(line));
    let line = change.added.iter().find(|(_, line)| secrets.bars(line, removes_one));
    let holds_one = |rev, path| {
        let file = session.repo().ok()?.trees().read_file(rev, path, files::MAX_BYTES).ok()??;
        secrets.is_in(&String::from_utf8_lossy(&file)).then_some(())
    };
    // A binary file has no lines.
    let is_binary = change.added.is_empty() && change.removed.is_empty();
    let whole = || {
        is_binary && holds_one(tree, path).is_some() && holds_one(base, change.source()).is_none()
    };
    line.map(|(number, _)| format!("{path}:{number}")).or_else(|| whole().then(|| path.clone()))
}
