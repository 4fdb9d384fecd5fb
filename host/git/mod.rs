//! Everything that touches git: the user's repository, and the slots in which tasks are worked on.
//!
//! libgit2 serves reads, diffs, refs and in-memory trees. The `git` program serves whatever must
//! honour filters, signing or credentials. Object ids are lower-case hex, and a `rev` is the id of
//! a commit or a tree.

mod base;
mod bundle;
mod commit;
mod config;
mod copies;
mod diff;
mod disk;
mod history;
mod hooks;
mod land;
mod lock;
mod names;
mod obstacles;
mod private;
mod program;
mod refs;
mod repo;
mod scripts;
mod slot;
mod stamp;
mod submodules;
#[cfg(test)]
mod tests;
mod transfer;
mod tree;

pub(crate) use base::StartPoint;
pub(crate) use bundle::Bundle;
pub(crate) use names::names_git;
pub(crate) use repo::{Repo, version};
pub(crate) use slot::Slot;
pub(crate) use transfer::Likeness;
pub(crate) use tree::Merged;
