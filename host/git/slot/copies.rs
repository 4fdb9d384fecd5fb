//! Lends a slot untracked files from the user's checkout, such as `.env`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::{Slot, normal};
use crate::error::{Doing, Error, Result};
use crate::git::disk;
use crate::git::program::{records, text};

#[derive(Clone, Copy)]
pub(crate) struct Copies<'a> {
    pub(super) slot: &'a Slot,
}

impl Copies<'_> {
    /// Copies in and excludes the untracked files that `patterns` name, and returns their paths.
    pub fn lend(self, patterns: &[String]) -> Result<Vec<String>> {
        let root = self.slot.repo.root();
        let mut paths = BTreeSet::new();
        for pattern in patterns {
            paths.extend(matching(root, &normal(pattern)?)?);
        }
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        for git in [self.slot.repo.git(), self.slot.git()] {
            for tracked in records(&git.subcommand("ls-files", &["-z"]).run_blocking()?) {
                paths.remove(&text(tracked));
            }
        }
        // Recorded first, so that a kill cannot leave a copy that would be committed.
        self.slot.update(|state| {
            state.excluded.extend(paths.clone());
            state.copies.extend(paths.clone());
        })?;
        for path in &paths {
            let copy = disk::make_way(self.slot.tree(), Path::new(path))?;
            disk::remove(&copy)?;
            fs::copy(root.join(path), copy).doing(format_args!("copy {path}"))?;
        }
        Ok(paths.into_iter().collect())
    }

    /// Removes all that `lend` has copied. The paths stay excluded.
    pub fn remove(self) -> Result<()> {
        let copies = self.slot.state.lock().copies.clone();
        for path in copies.iter().map(Path::new) {
            if disk::blocking_parent(self.slot.tree(), path).is_none() {
                disk::remove(&self.slot.tree().join(path))?;
            }
        }
        self.slot.update(|state| state.copies.clear())
    }
}

/// The files that `pattern` matches, or that lie in a folder that it matches.
fn matching(root: &Path, pattern: &str) -> Result<Vec<String>> {
    if root.join(pattern).is_file() {
        return Ok(vec![pattern.to_owned()]);
    }
    let glob = GlobBuilder::new(pattern).literal_separator(true).build().map_err(|cause| {
        Error::input(format!("cannot copy files in: {cause}"), "correct the pattern")
    })?;
    let glob = glob.compile_matcher();
    let start: PathBuf =
        pattern.split('/').take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).collect();
    let depth = if pattern.contains("**") { usize::MAX } else { pattern.split('/').count() };

    let mut found = Vec::new();
    if root.join(&start).is_dir() {
        disk::walk(&root.join(start), |entry, _| {
            let full = entry.path();
            let Ok(path) = full.strip_prefix(root) else { return Ok(false) };
            if entry.file_name() == ".git" {
                return Ok(false);
            }
            let matches = path.ancestors().any(|at| at != Path::new("") && glob.is_match(at));
            if matches && full.is_file() {
                found.extend(path.to_str().map(str::to_owned));
            }
            Ok(matches || path.iter().count() < depth)
        })?;
    }
    Ok(found)
}
