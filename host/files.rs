//! Reading the files that users write, and keeping our own private.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Read, Write},
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use crate::error::{Doing, Error, Result};

/// The largest plan, workflow, carrier or configuration that is read.
pub const MAX_BYTES: usize = crate::plan::MAX_BYTES;

/// The text of the user's `what` (such as "plan"), without a byte order mark.
pub fn read_text(what: &str, path: &Path) -> Result<String> {
    let shown = path.display();
    let bytes = read(path).map_err(|cause| {
        Error::input(
            format!("cannot read the {what} {shown}: {cause}"),
            "check the path and the file",
        )
    })?;
    let text =
        String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| {
            Error::input(
                format!(
                    "the {what} {shown} is not UTF-8 text; it may be UTF-16 or a Windows code page"
                ),
                "save it again as UTF-8",
            )
        })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// A regular file of at most [`MAX_BYTES`].
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Before opening, which would wait for good on a pipe.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {} MiB",
            MAX_BYTES >> 20
        )));
    }
    Ok(bytes)
}

/// Makes a folder, and any missing parents, that only the user can enter.
pub fn make_private_folder(path: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.doing(format_args!("create {}", path.display()))
}

/// Creates or replaces a file that only the user can read, whole or not at all.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    make_private_folder(folder)?;
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    write().doing(format_args!("write {}", path.display()))
}
