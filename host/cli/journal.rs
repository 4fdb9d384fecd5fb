//! `triumvir journal`.

use std::{path::PathBuf, process::ExitCode};

use super::Context;
use crate::{error::Result, merge::migrate_journal, text};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Archive a single JOURNAL.md and start the index, in one commit
    Migrate {
        /// The journal [default: docs/JOURNAL.md, or JOURNAL.md]
        file: Option<PathBuf>,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let (Self::Migrate { file }, host) = (self, context.host()?);
        let file = file.map(|file| host.locate(&context.env.folder.join(file)));
        let done = migrate_journal(&host, file.as_deref()).await?;
        let mut text = match &done.commit {
            None => format!("Already migrated: the archive is {}.\n", done.archive),
            Some(commit) => {
                format!(
                    "Committed {commit:.12}.\nArchive: {}\nIndex: {}\n",
                    done.archive, done.index
                )
            }
        };
        for (label, paths) in [("References updated", &done.updated), ("Mentions left", &done.left)]
        {
            if !paths.is_empty() {
                text += &format!("{label}: {}\n", text::short(&paths.join(", "), 2_000));
            }
        }
        context.report(&text, &done).map(|()| ExitCode::SUCCESS)
    }
}
