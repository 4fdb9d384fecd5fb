//! Everything that touches git: the user's repository, and the slots in which tasks are worked on.
//!
//! libgit2 serves reads, diffs, refs and in-memory trees. The `git` program serves whatever must
//! honour filters, signing or credentials. Object ids are lower-case hex, and a `rev` is the id of
//! a commit or a tree.
//!
//! [`Repo`] and [`Slot`] lend small views, one for each topic, such as `repo.refs()`.

mod branches;
mod bundle;
mod commit;
mod config;
mod diff;
mod disk;
mod held;
mod history;
mod land;
mod lock;
mod names;
mod obstacles;
mod program;
mod refs;
mod remotes;
mod repo;
mod scripts;
mod slot;
mod submodules;
#[cfg(test)]
mod tests;
mod transfer;
mod tree;

pub(crate) use branches::StartPoint;
pub(crate) use bundle::Bundle;
pub(crate) use diff::ChangedLines;
pub(crate) use names::names_git;
pub(crate) use repo::{Repo, version};
pub(crate) use slot::{HookScripts, HookStage, Names, Slot};
pub(crate) use transfer::Likeness;
pub(crate) use tree::Merged;

impl Repo {
    pub fn refs(&self) -> refs::Refs<'_> {
        refs::Refs { repo: self }
    }

    pub fn branches(&self) -> branches::Branches<'_> {
        branches::Branches { repo: self }
    }

    pub fn remotes(&self) -> remotes::Remotes<'_> {
        remotes::Remotes { repo: self }
    }

    pub fn held<'a>(&'a self, prefix: &'a str) -> held::Held<'a> {
        held::Held { repo: self, prefix }
    }

    pub fn history(&self) -> history::History<'_> {
        history::History { repo: self }
    }

    pub fn trees(&self) -> tree::Trees<'_> {
        tree::Trees { repo: self }
    }

    pub fn diffs(&self) -> diff::Diffs<'_> {
        diff::Diffs { repo: self }
    }

    pub fn submodules(&self) -> submodules::Submodules<'_> {
        submodules::Submodules { repo: self }
    }

    pub fn bundles(&self) -> bundle::Bundles<'_> {
        bundle::Bundles { repo: self }
    }

    pub fn transfer(&self) -> transfer::Transfer<'_> {
        transfer::Transfer { repo: self }
    }

    pub fn landing<'a>(
        &'a self,
        branch: &'a str,
        from: Option<&'a str>,
        to: &'a str,
    ) -> land::Landing<'a> {
        land::Landing { repo: self, branch, from, to }
    }

    pub fn scripts(&self) -> scripts::Scripts {
        scripts::Scripts::of(self)
    }
}
