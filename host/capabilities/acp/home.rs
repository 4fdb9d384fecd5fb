//! A CLI's own folder beside the worktree. It outlasts a dispatch, so that a repair can go on with
//! the same conversation.

use std::{
    fs,
    path::{Path, PathBuf},
};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use crate::{
    error::{Doing, Result},
    events::Brief,
    files,
    git::Slot,
    hash,
};

/// It is beside the CLI's home, where no command can reach it.
const NOTE: &str = "conversation.json";

pub struct Home {
    pub folder: PathBuf,
    about: (String, String),
}

#[derive(Serialize, Deserialize)]
struct Note {
    /// The iteration and the task.
    about: (String, String),
    conversation: String,
}

impl Home {
    /// Also gives the conversation that it holds, if that `continues`. Otherwise it is emptied.
    pub fn open(
        slot: &Path,
        agent: &str,
        brief: &Brief,
        continues: bool,
    ) -> Result<(Self, Option<String>)> {
        let folder = slot.join(format!("cli-{:.12}", hash::digest(agent.as_bytes())));
        let about = (brief.iteration.clone(), brief.task_id.clone());
        let note =
            serde_json::from_slice(&files::read(&folder.join(NOTE)).unwrap_or_default()).ok();
        let note = note.filter(|note: &Note| continues && note.about == about);
        if note.is_none() {
            Slot::remove(&folder)?;
            files::make_private_folder(&folder)?;
        }
        Ok((Self { folder, about }, note.map(|note| note.conversation)))
    }

    pub fn remember(&self, conversation: &str) -> Result<()> {
        let note = Note { about: self.about.clone(), conversation: conversation.into() };
        files::write_private(
            &self.folder.join(NOTE),
            &serde_json::to_vec(&note).doing("encode a note")?,
        )
    }

    pub fn verdict_file(&self) -> PathBuf {
        self.folder.join("home/verdict.json")
    }

    /// The CLI is still running, and may have left a link or a pipe there.
    pub fn take_verdict(&self) -> Option<String> {
        let (path, flags) =
            (self.verdict_file(), OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC);
        let file = rustix::fs::open(&path, flags, Mode::empty()).map(fs::File::from);
        _ = fs::remove_file(path);
        files::short_text(file.ok()?).ok().filter(|text| !text.trim().is_empty())
    }
}
