//! Finds what a fast-forward would overwrite in a checkout.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid};

use super::program::{records, text};
use super::tree::{Delta, Entry, GITLINK};
use super::{Repo, disk};
use crate::error::{Error, Result};

const NAMED_PATHS: usize = 20;

const OPERATIONS: [(&str, &str); 6] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase or `git am`"),
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a cherry-pick or revert"),
];

/// One line of `git ls-files --stage -v`.
struct Staged {
    entry: Entry,
    /// Marked assume-unchanged or skip-worktree, so git does not report edits to it.
    unwatched: bool,
}

pub(super) fn check_no_operation(repo: &Repo) -> Result<()> {
    match OPERATIONS.iter().find(|(file, _)| repo.git_dir().join(file).exists()) {
        None => Ok(()),
        Some((_, operation)) => Err(Error::refused(
            format!("{operation} is in progress in {}", repo.root().display()),
            "finish or abort it, then try again",
        )),
    }
}

/// The changes that the checkout of `repo` still lacks, or a refusal that names what is in their way.
pub(super) async fn pending_changes(
    repo: &Repo,
    from: Option<&str>,
    to: &str,
) -> Result<Vec<Delta>> {
    let listing = repo.git().subcommand("ls-files", &["-z", "--stage", "-v"]).run().await?;
    let mut index = HashMap::new();
    for record in records(&listing) {
        let (path, staged) = parse_staged(repo, record).ok_or_else(|| {
            Error::refused(
                format!("{} has unresolved conflicts", repo.root().display()),
                "resolve them, then try again",
            )
        })?;
        index.insert(path, staged);
    }
    let mut deltas = repo.trees().deltas(from, to)?;
    deltas.retain(|delta| index.get(&*delta.path).map(|staged| staged.entry) != delta.new);
    if deltas.is_empty() {
        return Ok(deltas);
    }

    let modified = repo.git().subcommand("diff-files", &["-z", "--name-only"]);
    let suspects = modified.args(["--ignore-submodules"]).run().await?;
    let suspects: HashSet<_> = records(&suspects).map(as_path).collect();
    let modified = match deltas.iter().any(|delta| suspects.contains(&*delta.path)) {
        // Only now is it worth reading files to see whether more than their time changed.
        true => repo.git().subcommand("ls-files", &["-z", "--modified"]).run().await?,
        false => Vec::new(),
    };
    let modified: HashSet<_> = records(&modified).map(as_path).collect();

    let mut obstacles = occupied(repo, &deltas)?;
    for Delta { path, old, .. } in &deltas {
        let staged = index.get(&**path);
        let edited = staged.filter(|staged| staged.entry.mode != GITLINK).is_some_and(|staged| {
            modified.contains(&**path) || staged.unwatched && differs(repo, path, staged.entry)
        });
        if edited || staged.map(|staged| staged.entry) != *old {
            obstacles.insert(path.clone());
        }
    }
    if obstacles.is_empty() { Ok(deltas) } else { Err(in_the_way(repo.root(), &obstacles)) }
}

/// Untracked and ignored files that stand where new files or their folders go.
fn occupied(repo: &Repo, deltas: &[Delta]) -> Result<BTreeSet<PathBuf>> {
    let root = repo.root();
    let mut found = BTreeSet::new();
    for delta in deltas {
        let Some(new) = delta.new else { continue };
        found.extend(disk::blocking_parent(root, &delta.path).map(Path::to_owned));
        match disk::inspect(root, &delta.path) {
            None => {}
            Some(folder) if folder.is_dir() && new.mode == GITLINK => {}
            Some(folder) if folder.is_dir() => {
                disk::walk(&root.join(&delta.path), |entry, kind| {
                    if !kind.is_dir() {
                        found.extend(entry.path().strip_prefix(root).map(Path::to_owned));
                    }
                    Ok(true)
                })?;
            }
            // Such as the red test that `fix` committed: replacing it loses nothing.
            Some(_) if !differs(repo, &delta.path, new) => {}
            Some(_) => drop(found.insert(delta.path.clone())),
        }
    }
    for tracked in deltas.iter().filter(|d| d.old.is_some_and(|old| old.mode != GITLINK)) {
        found.remove(&tracked.path);
    }
    Ok(found)
}

fn differs(repo: &Repo, path: &Path, entry: Entry) -> bool {
    let id = || Oid::hash_file_ext(ObjectType::Blob, repo.root().join(path), repo.format());
    disk::inspect(repo.root(), path).is_some_and(|at| !at.is_file() || id() != Ok(entry.id))
}

/// `None` for one side of a conflict.
fn parse_staged<'r>(repo: &Repo, record: &'r [u8]) -> Option<(&'r Path, Staged)> {
    let tab = record.iter().position(|&byte| byte == b'\t')?;
    let fields = text(&record[..tab]);
    let [tag, mode, id, "0"] = fields.split(' ').collect::<Vec<_>>()[..] else { return None };
    let id = Oid::from_str_ext(id, repo.format()).ok()?;
    let entry = Entry { id, mode: i32::from_str_radix(mode, 8).ok()? };
    Some((as_path(&record[tab + 1..]), Staged { entry, unwatched: tag != "H" }))
}

pub(super) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(super) fn in_the_way(root: &Path, paths: &BTreeSet<PathBuf>) -> Error {
    let mut names: Vec<_> = paths.iter().take(NAMED_PATHS).map(|p| p.to_string_lossy()).collect();
    if paths.len() > NAMED_PATHS {
        names.push(format!("… {} more", paths.len() - NAMED_PATHS).into());
    }
    Error::refused(
        format!(
            "uncommitted, untracked or ignored files in {} would be overwritten: {}",
            root.display(),
            names.join(", ")
        ),
        "commit, stash or move them, then try again",
    )
}
