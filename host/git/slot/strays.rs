//! Finds what was written in a slot and is in none of its commits.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use git2::ObjectType;

use super::{Slot, git_for};
use crate::{
    error::Result,
    git::{
        disk,
        program::{records, text},
        repo::tree_at,
        submodules::Submodule,
    },
};

/// How many entries of ignored folders are looked at.
const MOST_VISITED: usize = 20_000;

#[derive(Clone, Copy)]
pub(crate) struct Strays<'a> {
    pub(super) slot: &'a Slot,
}

impl Strays<'_> {
    /// The tracked files that differ from what was checked out.
    pub async fn edited(self) -> Result<Vec<String>> {
        super::sweep(self.slot).await?;
        let listing = self.slot.git().subcommand("ls-files", &["-z", "--modified"]).run().await?;
        Ok(records(&listing).map(text).collect())
    }

    /// The files that the snapshot `tree` has left out and that were written after `since`, outside
    /// the folders that are `skipped`.
    pub fn ignored(
        self,
        tree: &str,
        since: SystemTime,
        skipped: impl Fn(&str) -> bool,
    ) -> Result<Vec<String>> {
        let (slot, mut found, mut visited) = (self.slot, Vec::new(), 0);
        let mut pending = self.beside(tree)?;
        while let Some(path) = pending.pop().filter(|_| visited < MOST_VISITED) {
            visited += 1;
            let Some(entry) = disk::inspect(&slot.tree, Path::new(&path)) else { continue };
            if super::sweep::is_excluded(slot, Path::new(&path)) {
                continue;
            }
            if entry.is_file() && entry.modified().is_ok_and(|at| at >= since) {
                found.push(path);
            } else if entry.is_dir() {
                let folder = format!("{}/", path.trim_end_matches('/'));
                let inside = slot.tree.join(&folder).read_dir().into_iter().flatten().flatten();
                let inside = inside.map(|it| format!("{folder}{}", it.file_name().display()));
                pending.extend(inside.take(if skipped(&folder) { 0 } else { MOST_VISITED }));
            }
        }
        found.sort();
        found.dedup();
        Ok(found)
    }

    /// The topmost files and folders that `tree` lacks.
    fn beside(self, tree: &str) -> Result<Vec<String>> {
        self.slot.repo.with("look for ignored files", |git| {
            let (mut found, mut folders) =
                (Vec::new(), vec![(PathBuf::new(), tree_at(git, tree)?)]);
            while let Some((folder, tracked)) = folders.pop() {
                for entry in self.slot.tree.join(&folder).read_dir().into_iter().flatten().flatten()
                {
                    let name = entry.file_name();
                    match tracked.get_name_bytes(name.as_bytes()) {
                        Some(it) if it.kind() == Some(ObjectType::Tree) => {
                            folders.push((folder.join(name), git.find_tree(it.id())?));
                        }
                        None if name != ".git" => {
                            found.push(folder.join(name).display().to_string())
                        }
                        _ => {}
                    }
                }
            }
            Ok(found)
        })
    }

    /// The files that are new since the checkout, and neither ignored nor excluded.
    pub async fn added(self) -> Result<Vec<String>> {
        super::sweep(self.slot).await?;
        let git = self.slot.git().subcommand("ls-files", &["-z", "--others", "--exclude-standard"]);
        let listing = git.args(self.slot.exclude_options(Path::new(""))).run().await?;
        Ok(records(&listing).map(text).collect())
    }

    /// The files that were changed in the submodules of `rev`, and those that were added and are
    /// not `skipped` by their path inside one.
    pub async fn in_submodules(
        self,
        rev: &str,
        skipped: fn(&str) -> bool,
    ) -> Result<(Vec<String>, Vec<String>)> {
        let (slot, mut changed, mut added) = (self.slot, Vec::new(), Vec::new());
        let all = slot.repo.submodules().all(rev)?;
        for Submodule { path, repo, .. } in &all {
            let index = slot.index_of(path);
            if !index.exists() || !disk::inspect(&slot.tree, path).is_some_and(|it| it.is_dir()) {
                continue;
            }
            let git = git_for(repo, &slot.tree.join(path), &index);
            let git = git.subcommand("ls-files", &["-z", "-t", "--modified", "--others"]);
            let listing = git.args(["--exclude-standard"]).args(slot.exclude_options(path));
            let listing = listing.run().await?;
            for record in records(&listing).map(text) {
                let full = |file| format!("{}/{file}", path.display());
                match record.split_once(' ') {
                    Some(("?", file)) => added.extend((!skipped(file)).then(|| full(file))),
                    other => changed.extend(other.map(|(_, file)| full(file))),
                }
            }
        }
        Ok((changed, added))
    }
}
