//! Clears a slot's tree of what git must not meet there.

use std::{collections::BTreeSet, fs, os::unix::ffi::OsStrExt, path::Path};

use super::Slot;
use crate::error::{Doing, Result};
use crate::files::aside;
use crate::git::disk;
use crate::git::names::{names_git, names_gitmodules};
use crate::git::program::records;

/// Removes what could hang or mislead git: special files, other repositories, and names
/// that it refuses to stage. Says if it has surely left no empty folder, which git cannot stage.
pub(super) async fn sweep(slot: &Slot) -> Result<bool> {
    disk::remove(&slot.folder.join("index.lock"))?;
    disk::unlock(&slot.tree).doing(format_args!("open {}", slot.tree.display()))?;
    slot.private().link()?;
    let mut nested = Vec::new();
    let visit = |entry: &fs::DirEntry, kind: fs::FileType| {
        if kind.is_dir() {
            disk::unlock(&entry.path())?;
        } else if !kind.is_file() && !kind.is_symlink() {
            return fs::remove_file(entry.path()).map(|()| false);
        }
        let name = entry.file_name().to_string_lossy().into_owned();
        if names_git(&name) || (kind.is_symlink() && names_gitmodules(&name)) {
            nested.extend(entry.path().strip_prefix(&slot.tree).map(Path::to_owned));
        }
        Ok(true)
    };
    let empty_folders = aside(|| disk::walk(&slot.tree, visit))?;
    nested.retain(|path| path != Path::new(".git") && !is_excluded(slot, path));
    if nested.is_empty() {
        return Ok(empty_folders == 0);
    }

    // Build tools keep clones in ignored folders, which git never enters.
    let holder =
        |path: &Path| [b"./", path.parent().unwrap_or(path).as_os_str().as_bytes()].concat();
    let holders: Vec<_> = nested.iter().map(|path| holder(path)).collect();
    let check = slot.git().subcommand("check-ignore", &["-z", "--stdin"]);
    let ignored = check.input(holders.join(&0)).run().await.unwrap_or_default();
    let ignored: BTreeSet<_> = records(&ignored).collect();
    for (path, holder) in nested.iter().zip(&holders) {
        if !ignored.contains(holder.as_slice()) {
            disk::remove(&slot.tree.join(path))?;
        }
    }
    Ok(false)
}

pub(super) fn is_excluded(slot: &Slot, path: &Path) -> bool {
    let state = slot.state.lock();
    path.ancestors().filter_map(Path::to_str).any(|at| state.excluded.contains(at))
}
