//! Commits and their ancestry.

use git2::Repository;

use super::{
    Repo,
    program::text,
    repo::{commit_at, optional},
};
use crate::{error::Result, events::LogEntry};

#[derive(Clone, Copy)]
pub(crate) struct History<'a> {
    pub(super) repo: &'a Repo,
}

impl History<'_> {
    /// From a linked worktree, libgit2 does not see where a shallow clone's history ends.
    fn with_history<T>(
        self,
        action: impl std::fmt::Display,
        work: impl FnOnce(&Repository) -> Result<T, git2::Error>,
    ) -> Result<T> {
        let common = self.repo.common_dir();
        if self.repo.git_dir() == common || !common.join("shallow").exists() {
            return self.repo.with(action, work);
        }
        self.repo.with(action, |_| work(&Repository::open(common)?))
    }

    /// Whether `ancestor` is `descendant` or in its history.
    pub fn is_ancestor(self, ancestor: &str, descendant: &str) -> Result<bool> {
        self.with_history(format_args!("compare {ancestor} with {descendant}"), |git| {
            let (old, new) = (commit_at(git, ancestor)?.id(), commit_at(git, descendant)?.id());
            Ok(old == new || git.graph_descendant_of(new, old)?)
        })
    }

    pub fn merge_base(self, a: &str, b: &str) -> Result<Option<String>> {
        self.with_history(format_args!("find the merge base of {a} and {b}"), |git| {
            let base = git.merge_base(commit_at(git, a)?.id(), commit_at(git, b)?.id());
            Ok(optional(base)?.map(|id| id.to_string()))
        })
    }

    /// Up to `count` commits along first parents, newest first.
    pub fn log(self, head: &str, count: usize) -> Result<Vec<LogEntry>> {
        self.with_history(format_args!("read the history of {head}"), |git| {
            let parent =
                |commit: &git2::Commit| commit.parent_ids().next().map(|id| git.find_commit(id));
            std::iter::successors(Some(commit_at(git, head)), |last| parent(last.as_ref().ok()?))
                .take(count)
                .map(|commit| Ok(describe(&commit?)))
                .collect()
        })
    }

    /// The commits that `head` has and `base` lacks, along first parents, oldest first.
    pub fn range(self, base: &str, head: &str) -> Result<Vec<LogEntry>> {
        self.with_history(format_args!("read {base}..{head}"), |git| {
            let mut walk = git.revwalk()?;
            walk.push(commit_at(git, head)?.id())?;
            walk.hide(commit_at(git, base)?.id())?;
            walk.simplify_first_parent()?;
            walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::REVERSE)?;
            walk.map(|id| Ok(describe(&git.find_commit(id?)?))).collect()
        })
    }
}

fn describe(commit: &git2::Commit) -> LogEntry {
    let author = commit.author();
    LogEntry {
        id: commit.id().to_string(),
        author: text(author.name_bytes()),
        time: author.when().seconds(),
        message: text(commit.message_bytes()),
    }
}
