//! File operations for folders that others have written to. None follows a symbolic link.

use std::fs::{self, File, FileType, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread;

use cap_std::{ambient_authority, fs::Dir};

use crate::error::{Doing, Error, Result};

/// Calls `visit` on everything below `root`; it says whether to enter a folder.
/// Gives the number of folders in which it accepted nothing.
pub(super) fn walk(
    root: &Path,
    mut visit: impl FnMut(&fs::DirEntry, FileType) -> io::Result<bool>,
) -> Result<usize> {
    let (mut folders, mut empty) = (vec![root.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        let mut list = || {
            let mut is_empty = true;
            for entry in fs::read_dir(&folder)? {
                let entry = entry?;
                let kind = entry.file_type()?;
                if visit(&entry, kind)? {
                    is_empty = false;
                    folders.extend(kind.is_dir().then(|| entry.path()));
                }
            }
            io::Result::Ok(usize::from(is_empty))
        };
        empty += list().doing(format_args!("go through {}", folder.display()))?;
    }
    Ok(empty)
}

/// Gives the owner of a file or folder the access that git needs.
pub(super) fn unlock(path: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(path)?;
    let needed = if found.is_dir() { 0o700 } else { 0o400 };
    let mode = found.permissions().mode();
    if found.is_symlink() || mode & needed == needed {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode | needed))
}

/// Removes whatever is at `path`, read-only folders included.
pub(super) fn remove(path: &Path) -> Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => match fs::remove_dir_all(path) {
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                unlock(path).doing(format_args!("open {}", path.display()))?;
                walk(path, |entry, kind| Ok(kind.is_dir() && unlock(&entry.path()).is_ok()))?;
                fs::remove_dir_all(path)
            }
            other => other,
        },
        _ => fs::remove_file(path),
    };
    removed.doing(format_args!("remove {}", path.display()))
}

/// Leaves an empty folder at `path`: the same one, if there is one, since it may be mounted.
pub(super) fn empty(path: &Path) -> Result<()> {
    if !fs::symlink_metadata(path).is_ok_and(|found| found.is_dir()) {
        return remove(path).and_then(|()| make_folder(path));
    }
    let entries = unlock(path).and_then(|()| fs::read_dir(path)?.collect::<io::Result<Vec<_>>>());
    let entries = entries.doing(format_args!("open {}", path.display()))?;
    entries.iter().try_for_each(|entry| remove(&entry.path()))
}

/// As [`remove`], and quicker for a large folder: a disk can free many files at once.
pub(super) fn remove_large(root: &Path) -> Result<()> {
    const THREADS: usize = 16;
    const FILES_A_THREAD: usize = 500;
    // Through this handle, a folder that turns into a link meanwhile leads nowhere else.
    let opened = Dir::open_ambient_dir(root, ambient_authority()).ok();
    if let Some(inside) = opened.filter(|_| !root.is_symlink()) {
        let mut files = Vec::new();
        // What this cannot reach or delete is left to `remove`.
        _ = walk(root, |entry, kind| {
            files.extend((!kind.is_dir()).then(|| entry.path()));
            Ok(true)
        });
        let delete = |file: &PathBuf| _ = file.strip_prefix(root).map(|it| inside.remove_file(it));
        thread::scope(|scope| {
            for share in files.chunks(FILES_A_THREAD.max(files.len().div_ceil(THREADS))) {
                _ = thread::Builder::new().spawn_scoped(scope, || share.iter().for_each(delete));
            }
        });
    }
    remove(root)
}

/// The first of `path`'s parents below `root` that exists and is not a real folder.
pub(super) fn blocking_parent<'p>(root: &Path, path: &'p Path) -> Option<&'p Path> {
    let parents: Vec<_> = path.ancestors().skip(1).collect();
    let mut downwards = parents.into_iter().rev().skip(1);
    downwards.find(|parent| fs::symlink_metadata(root.join(parent)).is_ok_and(|at| !at.is_dir()))
}

/// What is at `path` below `root`, if it can be reached through real folders.
pub(super) fn inspect(root: &Path, path: &Path) -> Option<Metadata> {
    blocking_parent(root, path).map_or_else(|| fs::symlink_metadata(root.join(path)).ok(), |_| None)
}

/// Makes the folders above `path`, and returns its full path.
pub(super) fn make_way(root: &Path, path: &Path) -> Result<PathBuf> {
    if let Some(parent) = blocking_parent(root, path) {
        return Err(Error::refused(
            format!("cannot write {}: {} is not a folder", path.display(), parent.display()),
            format!("move {} out of the way", root.join(parent).display()),
        ));
    }
    let full = root.join(path);
    make_folder(full.parent().unwrap_or(root))?;
    Ok(full)
}

pub(super) fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).doing(format_args!("create {}", path.display()))
}

/// Writes a file that must not exist yet.
pub(super) fn create(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    File::create_new(path)
        .and_then(|mut file| file.write_all(content.as_ref()))
        .doing(format_args!("write {}", path.display()))
}

/// Writes a file in one of our own folders, so that a kill leaves the old content or the new.
pub(super) fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let draft = path.with_extension("draft");
    fs::write(&draft, content)
        .and_then(|()| fs::rename(&draft, path))
        .doing(format_args!("write {}", path.display()))
}

/// Copies an index with its time, by which git knows the files that it must read again.
pub(super) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    fs::copy(from, to).doing(format_args!("copy {}", from.display()))?;
    copy_time(from, to)
}

pub(super) fn copy_time(from: &Path, to: &Path) -> Result<()> {
    fs::metadata(from)
        .and_then(|original| File::open(to)?.set_modified(original.modified()?))
        .doing(format_args!("set the time of {}", to.display()))
}
