//! From what an author left in the worktree to a candidate commit.

use crate::{
    config::{Globs, Project},
    ecosystems::{self, FileChange, PROTECTED_PATHS},
    error::Result,
    events::{Commit, Event, Finding, Role, Source, TESTER_TASK},
    records,
    run::Run,
    runtime::Scope,
    session::{Command, Stopping, Worktree, failure},
    state::Unit,
    text,
};

const OUT_OF_BOUNDS: u8 = 70;
/// More findings than this on one change tell a reviewer nothing new.
const MOST_FINDINGS: usize = 50;

impl Run {
    /// Takes the worktree's files into git, and undoes what the author may not write.
    pub async fn stage(&self, name: &str, unit: &Unit, worktree: &mut Worktree) -> Stopping<()> {
        // The author was on a worker, which has sent its files.
        if let Some(saved) = unit.saved.as_deref().filter(|_| worktree.slot.is_new()) {
            let (tree, undone) =
                self.within_scope(name, unit, self.desk.repo()?.trees().id(saved)?)?;
            return Ok(self.desk.record(Event::Staged { unit: name.into(), tree, undone })?);
        }
        // First, so that a lock file which setup updates is part of the change.
        if !matches!(unit.review.step(), crate::review::Step::Stop(..)) {
            let before = unit.draft.as_deref().unwrap_or(unit.head());
            self.desk
                .refresh_dependencies(worktree, Some((self.authors_scope(name)?, before)))
                .await?;
        }
        let (tree, undone) = self.permitted(name, unit, worktree).await?;
        Ok(self.desk.record(Event::Staged { unit: name.into(), tree, undone })?)
    }

    /// Commands cannot be held to write globs, so their work is checked afterwards.
    pub async fn permitted(
        &self,
        name: &str,
        unit: &Unit,
        worktree: &mut Worktree,
    ) -> Result<(String, Vec<Finding>)> {
        self.within_scope(name, unit, worktree.slot.snapshot().await?)
    }

    fn within_scope(
        &self,
        name: &str,
        unit: &Unit,
        tree: String,
    ) -> Result<(String, Vec<Finding>)> {
        let (desk, repo) = (&self.desk, self.desk.repo()?);
        let scope = self.authors_scope(name)?;
        let before = unit.draft.as_deref().unwrap_or(unit.head());
        let (mut paths, mut undone) = (Vec::new(), Vec::new());
        for path in repo.diffs().paths(before, &tree)? {
            let allowed = match self.red_test() {
                // A test inside a source file cannot be kept apart from the fix.
                Some(test) if test == path && desk.project().test_paths.matches(test) => {
                    Err(scope.deny(format!("writing `{path}`"), "the red test must pass as it is"))
                }
                _ => scope.check_write(&path),
            };
            let Err(denial) = allowed else { continue };
            if undone.len() < MOST_FINDINGS {
                let message = format!("The host undid a change to this file: {}.", denial.setting);
                undone.push(Finding::tamper(OUT_OF_BOUNDS, Some(path.clone()), message));
                desk.record(Event::Denied { dispatch: None, denial })?;
            }
            paths.push(path);
        }
        Ok((
            if paths.is_empty() {
                tree
            } else {
                repo.trees().restore_paths(&tree, before, &paths)?
            },
            undone,
        ))
    }

    fn authors_scope(&self, name: &str) -> Result<&Scope> {
        // Of a role's agents, it is the one that wrote, unless the configuration has lost that one.
        let wrote = self.read(|state| {
            let last = state.dispatches.iter().rfind(|it| it.unit == name && it.commit.is_none());
            self.desk.kit.members.get(&last?.agent.name)
        });
        let unplanned = self.case(name).map_or(Role::Tester, |case| case.route.role());
        let post = self.task(name).map_or(unplanned.name(), |task| &task.agent);
        let author = wrote.or_else(|| self.desk.staff(post).next());
        Ok(&author.map_or_else(|| self.desk.member(post), Ok)?.scope)
    }

    pub fn title(&self, task: &str) -> String {
        let unplanned = || self.case(task).map_or("Add end-to-end tests".into(), |it| it.title());
        self.task(task).map_or_else(unplanned, |task| task.title.clone())
    }

    fn red_test(&self) -> Option<&str> {
        match &self.work.source {
            Source::Mini { red_test, .. } => Some(red_test),
            _ => None,
        }
    }

    pub async fn commit(
        &self,
        name: &str,
        unit: &Unit,
        position: usize,
        worktree: &mut Worktree,
    ) -> Stopping<()> {
        let (desk, repo) = (&self.desk, self.desk.repo()?);
        let (task, parent) = (&unit.tasks[position], unit.parent(position));
        let mut tree = repo.trees().id(unit.draft.as_deref().unwrap_or(unit.head()))?;
        if (name == TESTER_TASK || self.case(name).is_some()) && tree == repo.trees().id(parent)? {
            return Ok(desk.record(Event::Unchanged { unit: name.into() })?);
        }
        let refuse = |brief| Ok(desk.record(Event::Refused { unit: name.into(), brief })?);
        let mut message = records::subject(&desk.id.to_string(), task, &self.title(task));

        if worktree.slot.hooks().exist() {
            desk.show(worktree, &tree, parent).await?;
            if let Some(hooks) = worktree.slot.hooks().prepare(&message)? {
                let seconds = desk.limits().hook_seconds;
                let command = Command {
                    script: &hooks.script,
                    read: hooks.read,
                    seconds,
                    ..Command::default()
                };
                let outcome = desk.command(worktree, command).await?;
                // A formatter's edits are kept, whether or not it then refuses.
                let undone;
                (tree, undone) = self.permitted(name, unit, worktree).await?;
                desk.record(Event::Hooked {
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
                message = desk
                    .recorder
                    .secrets
                    .redact(&text::visible(&worktree.slot.hooks().message()?))
                    .into_owned();
            }
        }

        let changes = repo.diffs().lines(&unit.base, &tree)?;
        let leaks = |change: &&FileChange| {
            change.added.iter().any(|(_, line)| desk.recorder.secrets.is_in(line))
        };
        if let Some(change) = changes.iter().find(leaks) {
            return refuse(format!(
                "`{}` holds one of the user's keys. Remove the key.",
                change.path
            ));
        }
        let tree = self.ticks()?.ticked(&tree, std::slice::from_ref(task))?;
        let id = repo.commit(&tree, parent, &message).await?;
        if unit.commits.len() > position {
            desk.save(name, unit.head())?;
        }
        let subject = message.lines().next().unwrap_or_default().into();
        let commit = Commit { task: task.clone(), id, tree, subject };
        Ok(desk.record(Event::Committed {
            unit: name.into(),
            commit,
            findings: tampering(desk.project(), self.red_test(), &changes),
        })?)
    }
}

/// The host's findings on a change. `red_test` is protected too.
pub fn tampering(
    project: &Project,
    red_test: Option<&str>,
    changes: &[FileChange],
) -> Vec<Finding> {
    static PROTECTED: std::sync::LazyLock<Globs> =
        std::sync::LazyLock::new(|| Globs::built_in(PROTECTED_PATHS));
    let protected = |path: &str| {
        PROTECTED.matches(path) || project.protected_paths.matches(path) || red_test == Some(path)
    };
    let mut found =
        ecosystems::tampering(changes, |path| project.test_paths.matches(path), protected);
    found.sort_by_key(|found| std::cmp::Reverse(found.severity));
    let more = found.len().saturating_sub(MOST_FINDINGS);
    let shown = found.into_iter().take(MOST_FINDINGS);
    shown
        .map(|found| Finding {
            line: found.line,
            ..Finding::tamper(found.severity, Some(found.file), found.message)
        })
        .chain((more > 0).then(|| {
            Finding::tamper(OUT_OF_BOUNDS, None, format!("There are {more} more such changes."))
        }))
        .collect()
}
