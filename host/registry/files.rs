//! Bounded reads of files that others may have made, and writes that happen whole or not at all.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use crate::error::{Doing, Result};

const MAX_TEXT_BYTES: u64 = 1 << 20;

pub(super) fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    bounded(open(path)?, limit)
}

pub fn read_text(path: &Path) -> io::Result<String> {
    text(open(path)?)
}

/// All that `reader` holds, without a byte order mark.
pub fn text(reader: impl Read) -> io::Result<String> {
    let text = String::from_utf8(bounded(reader, MAX_TEXT_BYTES)?).map_err(io::Error::other)?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn open(path: &Path) -> io::Result<File> {
    // Before opening, which would wait for good on a pipe.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

fn bounded(reader: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(too_large(limit)));
    }
    Ok(bytes)
}

pub(super) fn too_large(limit: u64) -> String {
    format!("it is larger than the limit of {} MiB", limit >> 20)
}

/// Creates or replaces `path` in one step. A link there is replaced, not followed.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().doing(format_args!("write {}", path.display()))
}
