//! Keeps what test runs leave behind out of a commit.
//!
//! The host takes the new files that the author did not name out of the worktree, and runs the
//! checks. Those that come back are litter.

use std::{collections::HashSet, path::Path};

use super::{Pipeline, candidate::draft};
use crate::{
    checks::{Runner, scope::Change},
    ecosystems::{is_generated, is_lock_file, is_manifest, is_source},
    error::Result,
    events::{Event, Rules},
    pattern::pattern,
    session::{Session, Stopping, Worktree},
    state::{Footing, Unit},
    team, text,
};

/// Gives the tree of the author's draft, less the litter. What it leaves out, it says.
pub async fn sweep(
    pipeline: &Pipeline,
    name: &str,
    unit: &Unit,
    worktree: &mut Worktree,
) -> Stopping<String> {
    let (session, repo) = (&pipeline.session, pipeline.session.repo()?);
    let (tree, before) = (repo.trees().id(draft(unit))?, unit.head());
    let new = unnamed(pipeline, unit, worktree, repo.diffs().added(before, &tree)?)?;
    let (mut litter, mut suspects): (Vec<_>, Vec<_>) = new.into_iter().partition(|it| is_cache(it));
    let changed = repo.diffs().paths(before, &tree)?;
    let has_new_needs = changed.iter().any(|path| is_manifest(path) && !is_lock_file(path));
    suspects.retain(|path| match is_lock_file(path) {
        true => !has_new_needs,
        false => is_generated(path) || !(is_source(path) || is_manifest(path) || is_expected(path)),
    });
    // A new worktree means that the author and its tests were on a worker.
    if !suspects.is_empty() && !worktree.slot.is_new() {
        let bare = repo.trees().restore_paths(&tree, before, &[&*litter, &*suspects].concat())?;
        litter.extend(made_again(session, worktree, &bare, before, suspects).await?);
    }
    if litter.is_empty() {
        return Ok(tree);
    }
    let tree = repo.trees().restore_paths(&tree, before, &litter)?;
    let (task, files) = (text::line(unit.task()), text::some(&litter));
    session
        .recorder
        .remark(format!("Left out of task {task}, as test runs make them: {files}."))?;
    let (unit, undone, left_out) = (name.into(), Vec::new(), Vec::new());
    session.record(Event::Staged { unit, tree: tree.clone(), undone, left_out, litter })?;
    Ok(tree)
}

/// Those of `paths` that neither the task nor its author named as a file to write.
fn unnamed(
    pipeline: &Pipeline,
    unit: &Unit,
    worktree: &Worktree,
    mut paths: Vec<String>,
) -> Result<Vec<String>> {
    let session = &pipeline.session;
    let mut named: HashSet<_> = worktree.written.iter().cloned().collect();
    for task in unit.tasks.iter().filter_map(|id| pipeline.task(id)) {
        named.extend(task.files.iter().cloned());
        named.extend(team::written::files(&session.recorder.blobs.get(&task.text)?));
    }
    let commands =
        commands(session).fold(worktree.ran.join("\n"), |ran, (_, it)| ran.replace(it, ""));
    let writing = pattern!(r#">\s*("[^"]*"|'[^']*'|[^\s;&|]+)|\b(?:touch|cp|mv|ln)\s([^;&|\n]*)"#);
    let targets =
        writing.captures_iter(&commands).flat_map(|it| shlex::split(it.extract::<1>().1[0]));
    // A command may have changed its folder first.
    let targets: Vec<_> = targets.flatten().collect();
    let targets: HashSet<_> = targets.iter().filter_map(|it| Path::new(it).file_name()).collect();
    let is_target = |path: &str| Path::new(path).file_name().is_some_and(|it| targets.contains(it));
    paths.retain(|path| !named.contains(path) && !is_target(path));
    Ok(paths)
}

/// The suite and the project's other checks, as name and command.
fn commands(session: &Session) -> impl Iterator<Item = (&str, &str)> {
    let suite = session.project().test.as_deref().map(|test| (Rules::SUITE, test));
    let others = session.settings.checks.iter().filter(|it| !it.name.starts_with(Rules::OF_PLAN));
    suite.into_iter().chain(others.map(|check| (&*check.name, &*check.command)))
}

/// The `suspects` that the checks make, when they run on `bare`, which lacks them all.
async fn made_again(
    session: &Session,
    worktree: &mut Worktree,
    bare: &str,
    head: &str,
    mut suspects: Vec<String>,
) -> Stopping<Vec<String>> {
    let (trees, mut litter) = (session.repo()?.trees(), Vec::new());
    for (name, script) in commands(session) {
        if Change::new(session, head, bare)?.skips_check(name)?.is_some() {
            continue;
        }
        Runner { session, name, script }.once(worktree, bare, head, &Footing::default()).await?;
        let made: HashSet<_> = worktree.slot.strays().added().await?.into_iter().collect();
        let folders: HashSet<_> = made.iter().flat_map(|path| folders_of(path)).collect();
        let filled: HashSet<_> =
            folders.into_iter().filter(|it| is_generated(it) && !trees.has(bare, it)).collect();
        // A file that the author's run did not make has a name that changes from run to run.
        let known: HashSet<_> = suspects.iter().collect();
        let varying: HashSet<_> =
            made.iter().filter(|it| !known.contains(it)).map(|it| shape(it)).collect();
        litter.extend(suspects.extract_if(.., |path| {
            made.contains(path)
                || folders_of(path).any(|folder| filled.contains(folder))
                || varying.contains(&shape(path))
        }));
        if suspects.is_empty() {
            break;
        }
    }
    Ok(litter)
}

/// Each with its final slash.
fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..=at])
}

/// A path less what may be a time, a process's number or a random suffix.
pub fn shape(path: &str) -> String {
    let varying = pattern!(r"(?i)\b(te?mp)[\w.-]{6,}|[0-9a-f-]{8,}|[0-9]+");
    varying.replace_all(path, "$1#").into_owned()
}

/// No project commits these, whichever command made them.
fn is_cache(path: &str) -> bool {
    pattern!(r"(?:^|/)(?:__pycache__|\.(?:pytest|mypy|ruff)_cache|\.nyc_output|\.tox)/")
        .is_match(path)
}

/// A runner writes these on its first run, so that they are committed.
fn is_expected(path: &str) -> bool {
    pattern!(r"(?i)snapshot|\.snap$|golden|\.approved\.|cassettes/|testdata/|regressions")
        .is_match(path)
}
