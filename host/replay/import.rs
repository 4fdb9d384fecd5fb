//! Opens an exported recording, which anybody may have written, in a scratch repository.

use std::{collections::BTreeSet, fs, path::Path};

use serde::{Deserialize, Serialize};

use super::{Recording, is_object_id, scratch_repo};
use crate::{
    context::HostContext,
    error::{Error, Result},
    files,
    git::Bundle,
    pattern::pattern,
    store::{self, IterId},
};

/// The version of the exported format.
pub const VERSION: u32 = 1;
pub const HEADER_FILE: &str = "recording.json";
pub const EVENTS_FILE: &str = "events.jsonl";
/// Of the file, and again of the record that it unpacks to.
pub const MOST_BYTES: usize = 1 << 30;

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub iter: String,
    /// What stands in the record for the folder of the run's worktrees.
    pub worktrees: String,
    /// The commits whose parents were left out.
    pub shallow: BTreeSet<String>,
}

pub async fn import(host: &HostContext, path: &Path, scratch: &Path) -> Result<Recording> {
    let unfit = |why: &dyn std::fmt::Display| {
        Error::input(
            format!("{} is not a usable recording: {why}", path.display()),
            "make one with `triumvir replay ID --export FILE`, and copy it as a binary file",
        )
    };
    if !fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= MOST_BYTES as u64) {
        return Err(unfit(&"it is not a regular file of at most 1 GiB"));
    }
    let bytes = fs::read(path).map_err(|cause| unfit(&cause))?;
    let bundle = Bundle::parse(&bytes).ok_or_else(|| unfit(&"it does not begin like one"))?;
    let repo = scratch_repo(host, scratch, bundle.sha256).await?;
    repo.bundles().unpack(&bundle).await.map_err(|cause| unfit(&cause))?;

    let mut room = MOST_BYTES;
    let mut read = |name: &str| {
        let file =
            repo.trees().read_file(&bundle.head, name, room).map_err(|cause| unfit(&cause))?;
        file.inspect(|file| room -= file.len()).ok_or_else(|| unfit(&format!("it lacks {name}")))
    };
    let header: serde_json::Value =
        serde_json::from_slice(&read(HEADER_FILE)?).map_err(|cause| unfit(&cause))?;
    if header["version"] != VERSION {
        let why = format!("it has format {}, and this Triumvir reads {VERSION}", header["version"]);
        return Err(Error::newer(unfit(&why).to_string()));
    }
    let header: Header = serde_json::from_value(header).map_err(|cause| unfit(&cause))?;
    if !header.worktrees.starts_with('/') || !header.shallow.iter().all(|id| is_object_id(id)) {
        return Err(unfit(&format!("its {HEADER_FILE} is damaged")));
    }
    let folder = scratch.join("record");
    let names = repo.trees().files(&bundle.head).map_err(|cause| unfit(&cause))?;
    let blobs = names.iter().filter(|name| pattern!("^blobs/[0-9a-f]{64}$").is_match(name));
    for name in blobs.map(String::as_str).chain([EVENTS_FILE]) {
        files::write_private(&folder.join(name), &read(name)?)?;
    }
    let unreadable = |cause: Error| match cause.is_newer() {
        true => Error::newer(unfit(&cause).to_string()),
        false => unfit(&cause),
    };
    let start = store::fold(&folder).map_err(unreadable)?.start;
    if !is_object_id(&start) {
        return Err(unfit(&"its event log has no start"));
    }

    // Commands may look at the history, which a clone of the same project can supply.
    let clone =
        host.repo().ok().filter(|clone| matches!(clone.refs().resolve(&start), Ok(Some(_))));
    match clone {
        Some(clone) => repo.transfer().borrow_from(clone)?,
        None => repo.transfer().end_history_at(header.shallow.iter().map(String::as_str))?,
    }
    let id = IterId::parse(&header.iter).map_err(|cause| unfit(&cause))?;
    Ok(Recording { id, folder, repo, worktrees: header.worktrees, imported: true })
}
