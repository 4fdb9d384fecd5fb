//! Where a proof's file stands, and which versions of the files around it count for what.

use std::{
    io::ErrorKind,
    path::{Component, Path, PathBuf},
};

use crate::{files, git::Repo};

/// In Lake's order of preference.
const LAKEFILES: [&str; 2] = ["lakefile.lean", "lakefile.toml"];

/// One version of the files. All paths are absolute, also those into a commit.
#[derive(Clone, Copy)]
pub enum Tree<'a> {
    Empty,
    Disk,
    Commit(&'a Repo, &'a str),
}

pub struct Place<'a> {
    /// Paths are shown from here. Without a project, no import is looked for above it.
    pub top: &'a Path,
    /// Absent for a proof that came in a report.
    pub file: Option<PathBuf>,
    /// The project is the nearest at or above this folder.
    pub folder: PathBuf,
    /// Gives the settings, and the modules that the statement imports.
    pub base: Tree<'a>,
    /// Gives the statement those modules that `base` lacks.
    pub earlier: Option<Tree<'a>>,
    /// Gives the modules that the proof imports.
    pub change: Tree<'a>,
}

impl Tree<'_> {
    /// Nothing if there is no such file, and the cause if it cannot be read.
    pub fn read(self, path: &Path) -> Result<Option<String>, String> {
        let bytes = match self {
            Self::Empty => None,
            Self::Disk => match files::read(path) {
                Err(cause)
                    if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    None
                }
                read => Some(read.map_err(|cause| cause.to_string())?),
            },
            Self::Commit(repo, commit) => {
                let Ok(path) = path.strip_prefix(repo.root()) else { return Ok(None) };
                let read =
                    repo.trees().read_file(commit, &path.to_string_lossy(), files::MAX_BYTES);
                read.map_err(|cause| cause.to_string())?
            }
        };
        let text = bytes.map(String::from_utf8).transpose().map_err(|_| "it is not UTF-8 text")?;
        Ok(text.map(|text| text.trim_start_matches('\u{feff}').into()))
    }

    pub fn has(self, path: &Path) -> bool {
        self.read(path) != Ok(None)
    }

    pub fn lakefile_in(self, folder: &Path) -> Option<PathBuf> {
        LAKEFILES.iter().map(|name| folder.join(name)).find(|path| self.has(path))
    }
}

impl Place<'_> {
    /// Where a file can import only what comes with Lean.
    pub fn nowhere() -> Self {
        let (top, base, change) = (Path::new(""), Tree::Empty, Tree::Empty);
        Self { top, file: None, folder: top.into(), base, earlier: None, change }
    }

    pub fn project(&self) -> Option<&Path> {
        self.folder.ancestors().find(|folder| self.base.lakefile_in(folder).is_some())
    }

    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(self.top).unwrap_or(path).to_string_lossy() {
            shown if shown.is_empty() => ".".into(),
            shown => shown.into(),
        }
    }
}

/// `folder/path` without `..`, which a commit cannot follow.
pub fn joined(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut joined = PathBuf::new();
    for part in folder.join(path).components() {
        match part {
            Component::ParentDir => _ = joined.pop(),
            part => joined.push(part),
        }
    }
    joined
}
