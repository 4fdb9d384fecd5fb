//! Fills a slot's submodules with plain files, from the repositories in the user's checkout.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::program::text;
use super::repo::commit_at;
use super::tree::{GITLINK, inside};
use super::{Repo, Slot, disk};
use crate::error::{Error, Result};

const MAX_GITMODULES_BYTES: usize = 1 << 20;

struct Submodule {
    /// From the top of the outermost repository.
    path: PathBuf,
    repo: Repo,
    commit: String,
}

impl Repo {
    /// Fails, with the fix, unless the user's checkout can supply every submodule of `commit`.
    pub async fn check_submodules(&self, commit: &str) -> Result<()> {
        self.submodules(commit).map(drop)
    }

    /// All submodules at any depth, each before those that it contains.
    fn submodules(&self, rev: &str) -> Result<Vec<Submodule>> {
        let mut all = Vec::new();
        for (path, commit) in self.declared_submodules(rev)? {
            let missing = |what: String, fix: &str| {
                let at = self.root().join(&path);
                Error::input(format!("the submodule at {} {what}", at.display()), fix)
            };
            let init = "run `git submodule update --init --recursive` with the base checked out";
            if disk::inspect(self.root(), &path.join(".git")).is_none() {
                return Err(missing("is not initialised".into(), init));
            }
            let repo = self.other(&self.root().join(&path))?;
            if repo.try_with(|git| commit_at(git, &commit).map(drop)).is_err() {
                let fetch = "run `git submodule foreach --recursive git fetch`";
                return Err(missing(format!("lacks commit {commit:.12}"), fetch));
            }
            let nested = repo.submodules(&commit)?.into_iter();
            all.push(Submodule { path: path.clone(), repo, commit });
            all.extend(nested.map(|inner| Submodule { path: path.join(&inner.path), ..inner }));
        }
        Ok(all)
    }

    /// The path and commit of each submodule that `git submodule update` would fill.
    pub(super) fn declared_submodules(&self, rev: &str) -> Result<Vec<(PathBuf, String)>> {
        let Some(file) = self.read_file(rev, ".gitmodules", MAX_GITMODULES_BYTES)? else {
            return Ok(Vec::new());
        };
        let paths = self.with("read .gitmodules", |_| {
            let modules = git2::Config::create_from_str(&text(&file))?;
            let mut paths = std::collections::BTreeSet::new();
            let mut entries = modules.entries(Some(r"^submodule\..*\.path$"))?;
            while let Some(entry) = entries.next() {
                let entry = entry?;
                let key = format!("{}update", entry.name()?.trim_end_matches("path"));
                let declared = modules.get_string(&key).ok();
                if entry.has_value()
                    && self.config().get(&key).or(declared.as_deref()) != Some("none")
                {
                    paths.insert(text(entry.value_bytes()));
                }
            }
            Ok(paths)
        })?;
        let mut declared = Vec::new();
        for path in paths {
            let link = self.entry(rev, &path)?.filter(|entry| entry.mode == GITLINK);
            declared.extend(inside(&path).zip(link.map(|link| link.id.to_string())));
        }
        Ok(declared)
    }
}

impl Slot {
    pub(super) async fn fill_submodules(&self, rev: &str) -> Result<()> {
        for Submodule { path, repo, commit } in self.repo.submodules(rev)? {
            if !disk::inspect(self.tree(), &path).is_some_and(|found| found.is_dir()) {
                // It lies outside a sparse checkout.
                continue;
            }
            let name = hex::encode(Sha256::digest(path.as_os_str().as_bytes()));
            self.reset(&repo, &path, &self.folder.join(format!("index-{name}")), &commit).await?;
        }
        Ok(())
    }
}
