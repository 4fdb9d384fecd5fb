//! Tells, without git, that nothing in a folder has changed since a moment.
//!
//! Every write, rename, link and change of mode sets the change time of a file or of its folder,
//! and no command can set that back.

use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::git::disk;

/// A moment by the file system's own clock, which may be coarser than ours.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp(i64, i64);

impl Stamp {
    /// `folder` is one of the host's own, on the file system in question.
    pub fn now(folder: &Path) -> Option<Self> {
        // Truncating would have the file system flush it.
        let mut options = fs::File::options();
        let mut file =
            options.write(true).create(true).truncate(false).open(folder.join("stamp")).ok()?;
        // Asked for first, the time is then taken from a fine clock where the system has one.
        file.metadata()
            .and_then(|_| file.write_all(b"now"))
            .and_then(|()| file.metadata())
            .ok()
            .map(Self::of)
    }

    /// The end of a millisecond by our clock, which the file system's never runs ahead of.
    pub fn after(millis: i64) -> Self {
        Self((millis + 1).div_euclid(1_000), (millis + 1).rem_euclid(1_000) * 1_000_000)
    }

    fn of(file: Metadata) -> Self {
        Self(file.ctime(), file.ctime_nsec())
    }

    /// A change in the same tick of the clock counts as later.
    pub fn is_after_all_in(self, root: &Path) -> bool {
        let older = |file: io::Result<Metadata>| match Self::of(file?) < self {
            true => Ok(true),
            false => Err(io::Error::from(io::ErrorKind::Interrupted)),
        };
        older(fs::symlink_metadata(root)).is_ok()
            && disk::walk(root, |entry, _| older(entry.metadata())).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn every_kind_of_change_is_seen() {
        let changes: [fn(&Path) -> io::Result<()>; 6] = [
            |file| fs::write(file, "new"),
            |file| fs::remove_file(file),
            |file| fs::rename(file, file.with_extension("moved")),
            |file| fs::create_dir(file.with_extension("empty")),
            |file| fs::set_permissions(file, fs::Permissions::from_mode(0o755)),
            |file| fs::File::open(file)?.set_modified(std::time::UNIX_EPOCH),
        ];
        for change in changes {
            let own = tempfile::tempdir().unwrap();
            let (tree, file) = (own.path().join("tree"), own.path().join("tree/a/b"));
            fs::create_dir_all(tree.join("a")).and_then(|()| fs::write(&file, "old")).unwrap();
            let mut stamps = std::iter::from_fn(|| Stamp::now(own.path())).take(1_000_000);
            let stamp = stamps.find(|stamp| stamp.is_after_all_in(&tree)).unwrap();
            change(&file).unwrap();
            assert!(!stamp.is_after_all_in(&tree));
        }
    }
}
