//! What other processes leave for the one that owns an iteration, since only it writes the log.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    error::{Doing, Result},
    files,
};

pub struct Inbox(PathBuf);

/// A steer on its way to the log.
#[derive(Serialize, Deserialize)]
pub struct Letter {
    /// Absent if it is for whatever is under way.
    pub task: Option<String>,
    pub text: String,
}

impl Inbox {
    /// That of the iteration in `folder`.
    pub fn new(folder: &Path) -> Self {
        Self(folder.join("inbox"))
    }

    /// Gives the letter's id. Ids sort by time.
    pub fn post(&self, letter: &Letter) -> Result<String> {
        let id = format!("{}-{}", jiff::Timestamp::now().as_microsecond(), std::process::id());
        let json = serde_json::to_vec(letter).doing("encode the steer")?;
        files::keep_private(&self.0.join(&id), &json).map(|()| id)
    }

    /// The letters that wait, oldest first, each with its id.
    pub fn letters(&self) -> Vec<(String, Letter)> {
        let read = |file: fs::DirEntry| {
            // A hidden one is still being written.
            let id = file.file_name().into_string().ok().filter(|id| !id.starts_with('.'))?;
            Some((id, serde_json::from_slice(&files::read(&file.path()).ok()?).ok()?))
        };
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut letters: Vec<(String, Letter)> = files.filter_map(read).collect();
        letters.sort_by(|one, other| one.0.cmp(&other.0));
        letters
    }

    pub fn holds(&self, id: &str) -> bool {
        self.0.join(id).exists()
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        fs::remove_file(self.0.join(id)).doing("take a steer from the inbox")
    }
}
