//! From what an author left in the worktree to a candidate commit.

use super::Pipeline;
use crate::{
    checks::tamper::{MOST_FINDINGS, OUT_OF_BOUNDS, tampering},
    ecosystems::FileChange,
    error::Result,
    events::{Commit, Event, Finding, Role, Source, TESTER_TASK},
    records,
    runtime::Scope,
    session::{Command, Stopping, Worktree, failure, setup},
    state::Unit,
    text,
};

/// Takes the worktree's files into git, and undoes what the author may not write.
pub async fn stage(
    pipeline: &Pipeline,
    name: &str,
    unit: &Unit,
    worktree: &mut Worktree,
) -> Stopping<()> {
    // The author was on a worker, which has sent its files.
    if let Some(saved) = unit.saved.as_deref().filter(|_| worktree.slot.is_new()) {
        let (tree, undone) =
            within_scope(pipeline, name, unit, pipeline.session.repo()?.trees().id(saved)?)?;
        return Ok(pipeline.session.record(Event::Staged { unit: name.into(), tree, undone })?);
    }
    // First, so that a lock file which setup updates is part of the change.
    if !matches!(unit.review.step(), crate::review::Step::Stop(..)) {
        let before = unit.draft.as_deref().unwrap_or(unit.head());
        setup::refresh(&pipeline.session, worktree, Some((authors_scope(pipeline, name)?, before)))
            .await?;
    }
    let (tree, undone) = permitted(pipeline, name, unit, worktree).await?;
    Ok(pipeline.session.record(Event::Staged { unit: name.into(), tree, undone })?)
}

/// Commands cannot be held to write globs, so their work is checked afterwards.
pub async fn permitted(
    pipeline: &Pipeline,
    name: &str,
    unit: &Unit,
    worktree: &mut Worktree,
) -> Result<(String, Vec<Finding>)> {
    within_scope(pipeline, name, unit, worktree.slot.snapshot().await?)
}

fn within_scope(
    pipeline: &Pipeline,
    name: &str,
    unit: &Unit,
    tree: String,
) -> Result<(String, Vec<Finding>)> {
    let (session, repo) = (&pipeline.session, pipeline.session.repo()?);
    let scope = authors_scope(pipeline, name)?;
    let before = unit.draft.as_deref().unwrap_or(unit.head());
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
    Ok((
        if paths.is_empty() { tree } else { repo.trees().restore_paths(&tree, before, &paths)? },
        undone,
    ))
}

fn authors_scope<'a>(pipeline: &'a Pipeline, name: &str) -> Result<&'a Scope> {
    // Of a role's agents, it is the one that wrote, unless the configuration has lost that one.
    let wrote = pipeline.read(|state| {
        let last = state.dispatches.iter().rfind(|it| it.unit == name && it.commit.is_none());
        pipeline.session.resources.agents.get(&last?.agent.name)
    });
    let unplanned = pipeline.case(name).map_or(Role::Tester, |case| case.route.role());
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
    let mut tree = repo.trees().id(unit.draft.as_deref().unwrap_or(unit.head()))?;
    if (name == TESTER_TASK || pipeline.case(name).is_some()) && tree == repo.trees().id(parent)? {
        return Ok(session.record(Event::Unchanged { unit: name.into() })?);
    }
    let refuse = |brief| Ok(session.record(Event::Refused { unit: name.into(), brief })?);
    let mut message = records::subject(&session.id.to_string(), task, &pipeline.title(task));

    if worktree.slot.hooks().exist() {
        worktree.show(session, &tree, parent).await?;
        if let Some(hooks) = worktree.slot.hooks().prepare(&message)? {
            let seconds = session.limits().hook_seconds;
            let command =
                Command { script: &hooks.script, read: hooks.read, seconds, ..Command::default() };
            let outcome = worktree.run(session, command).await?;
            // A formatter's edits are kept, whether or not it then refuses.
            let undone;
            (tree, undone) = permitted(pipeline, name, unit, worktree).await?;
            session.record(Event::Hooked {
                unit: name.into(),
                status: outcome.status,
                tree: tree.clone(),
                undone,
            })?;
            if outcome.status != 0 {
                return refuse(failure(
                    "The repository's commit hook refused the commit: it",
                    &outcome,
                ));
            }
            message = session
                .recorder
                .secrets
                .redact(&text::visible(&worktree.slot.hooks().message()?))
                .into_owned();
        }
    }

    let changes = repo.diffs().lines(&unit.base, &tree)?;
    let leaks = |change: &&FileChange| {
        change.added.iter().any(|(_, line)| session.recorder.secrets.is_in(line))
    };
    if let Some(change) = changes.iter().find(leaks) {
        return refuse(format!("`{}` holds one of the user's keys. Remove the key.", change.path));
    }
    let tree = pipeline.ticks()?.ticked(&tree, std::slice::from_ref(task))?;
    let id = repo.commit(&tree, parent, &message).await?;
    if unit.commits.len() > position {
        session.save(name, unit.head())?;
    }
    let subject = message.lines().next().unwrap_or_default().into();
    let commit = Commit { task: task.clone(), id, tree, subject };
    Ok(session.record(Event::Committed {
        unit: name.into(),
        commit,
        findings: tampering(session.project(), red_test(pipeline), &changes),
    })?)
}
