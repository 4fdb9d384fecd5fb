//! Takes the transcripts out of a closed iteration's record. What `status` and `stats` read stays.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{blobs, log};
use crate::{
    error::{Doing, Result},
    files,
};

/// A record as it is once it is cleaned.
pub struct Thinned {
    folder: PathBuf,
    log: String,
    /// The folder that goes.
    pub blobs: PathBuf,
    /// By how many bytes the log gets shorter.
    pub saves: u64,
}

impl Thinned {
    /// `None` if that has been done.
    pub fn of(folder: &Path) -> Result<Option<Self>> {
        let blobs = folder.join(blobs::FOLDER);
        if folder.join(blobs::CLEANED).exists() && !blobs.exists() {
            return Ok(None);
        }
        let path = folder.join(log::FILE);
        let whole = fs::read(&path).doing(format_args!("read {}", path.display()))?;
        let log: String = String::from_utf8_lossy(&whole).split_inclusive('\n').map(thin).collect();
        let saves = whole.len().saturating_sub(log.len()) as u64;
        Ok(Some(Self { folder: folder.into(), log, blobs, saves }))
    }

    pub fn write(&self) -> Result<()> {
        files::keep_private(&self.folder.join(blobs::CLEANED), b"")?;
        files::keep_private(&self.folder.join(log::FILE), self.log.as_bytes())?;
        let removed = if self.blobs.exists() { fs::remove_dir_all(&self.blobs) } else { Ok(()) };
        removed.doing(format_args!("remove {}", self.blobs.display()))
    }
}

/// Each payload of a dispatch becomes a stored one that is not there, which every format can say.
fn thin(line: &str) -> String {
    let Ok(mut record) = serde_json::from_str::<Value>(line) else { return line.into() };
    let field = match record["event"].as_str() {
        Some("dispatched") => "carrier",
        Some("called") => "call",
        Some("returned") => "answer",
        // Only its kind is counted.
        Some("acted") => return format!("{}\n", without_words(record)),
        _ => return line.into(),
    };
    record[field] = json!({"stored": {"sha256": "", "bytes": 0}});
    format!("{record}\n")
}

fn without_words(mut record: Value) -> Value {
    for words in ["said/text", "used/title", "used/input", "got/output"] {
        record.pointer_mut(&format!("/act/{words}")).into_iter().for_each(|it| *it = "".into());
    }
    record
}
