//! The submodules of a commit, and their repositories in the user's checkout.

use std::path::PathBuf;

use super::program::text;
use super::repo::commit_at;
use super::tree::{GITLINK, inside};
use super::{Repo, disk};
use crate::error::{Error, Result};

const MAX_GITMODULES_BYTES: usize = 1 << 20;

pub(super) struct Submodule {
    /// From the top of the outermost repository.
    pub path: PathBuf,
    pub repo: Repo,
    pub commit: String,
}

#[derive(Clone, Copy)]
pub(crate) struct Submodules<'a> {
    pub(super) repo: &'a Repo,
}

impl Submodules<'_> {
    /// Fails, with the fix, unless the user's checkout can supply every submodule of `commit`.
    pub async fn check(self, commit: &str) -> Result<()> {
        self.all(commit).map(drop)
    }

    /// All submodules at any depth, each before those that it contains.
    pub(super) fn all(self, rev: &str) -> Result<Vec<Submodule>> {
        let mut all = Vec::new();
        for (path, commit) in self.declared(rev)? {
            let missing = |what: String, fix: &str| {
                let at = self.repo.root().join(&path);
                Error::input(format!("the submodule at {} {what}", at.display()), fix)
            };
            let init = "run `git submodule update --init --recursive` with the base checked out";
            if disk::inspect(self.repo.root(), &path.join(".git")).is_none() {
                return Err(missing("is not initialised".into(), init));
            }
            let repo = self.repo.other(&self.repo.root().join(&path))?;
            if repo.try_with(|git| commit_at(git, &commit).map(drop)).is_err() {
                let fetch = "run `git submodule foreach --recursive git fetch`";
                return Err(missing(format!("lacks commit {commit:.12}"), fetch));
            }
            let nested = repo.submodules().all(&commit)?.into_iter();
            all.push(Submodule { path: path.clone(), repo, commit });
            all.extend(nested.map(|inner| Submodule { path: path.join(&inner.path), ..inner }));
        }
        Ok(all)
    }

    /// The path and commit of each submodule that `git submodule update` would fill.
    pub(super) fn declared(self, rev: &str) -> Result<Vec<(PathBuf, String)>> {
        let Some(file) = self.repo.trees().read_file(rev, ".gitmodules", MAX_GITMODULES_BYTES)?
        else {
            return Ok(Vec::new());
        };
        let paths = self.repo.with("read .gitmodules", |_| {
            let modules = git2::Config::create_from_str(&text(&file))?;
            let mut paths = std::collections::BTreeSet::new();
            let mut entries = modules.entries(Some(r"^submodule\..*\.path$"))?;
            while let Some(entry) = entries.next() {
                let entry = entry?;
                let key = format!("{}update", entry.name()?.trim_end_matches("path"));
                let declared = modules.get_string(&key).ok();
                if entry.has_value()
                    && self.repo.config().get(&key).or(declared.as_deref()) != Some("none")
                {
                    paths.insert(text(entry.value_bytes()));
                }
            }
            Ok(paths)
        })?;
        let mut declared = Vec::new();
        for path in paths {
            let link = self.repo.trees().entry(rev, &path)?.filter(|entry| entry.mode == GITLINK);
            declared.extend(inside(&path).zip(link.map(|link| link.id.to_string())));
        }
        Ok(declared)
    }
}
