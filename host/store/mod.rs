//! Where iterations are kept: `triumvir/` in the repository's git directory.

mod blobs;
mod inbox;
mod log;
pub mod memo;
mod secrets;
mod thin;
mod upgrade;

use std::{
    fmt,
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use crate::{
    error::{Doing, Error, Result},
    files, text,
};
pub use blobs::{Blobs, Kept};
pub use inbox::{Inbox, Letter};
pub use log::{Log, Records, Tape, first_version, fold, records};
pub use secrets::Secrets;
pub use thin::Thinned;

/// A write of up to this much only copies it to the system's cache.
pub const QUICK_BYTES: usize = 64 << 10;

fn patiently<T>(bytes: usize, write: impl FnOnce() -> T) -> T {
    if bytes > 2 * QUICK_BYTES { files::aside(write) } else { write() }
}

/// An iteration's id: safe in a ref, a path and a shell command.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct IterId(String);

impl IterId {
    const MAX_CHARS: usize = 40;

    pub fn parse(id: &str) -> Result<Self> {
        let safe = id.len() <= Self::MAX_CHARS
            && id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
            && !id.contains("..")
            && !id.ends_with('.')
            && !id.ends_with(".lock");
        if safe {
            return Ok(Self(id.into()));
        }
        Err(Error::input(
            format!("`{}` cannot be an iteration id", text::short(id, 80)),
            "use up to 40 ASCII letters, digits, `-`, `_` and single dots, starting with a letter \
             or digit and not ending in `.` or `.lock`",
        ))
    }

    /// An id made of the ASCII words of `text`.
    pub fn slug(text: &str) -> Option<Self> {
        let words =
            text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
        if slug.len() > Self::MAX_CHARS {
            slug.truncate(slug[..=Self::MAX_CHARS].rfind('-').unwrap_or(Self::MAX_CHARS));
        }
        Self::parse(&slug).ok()
    }

    pub fn branch_ref(&self) -> String {
        format!("refs/heads/iter/{self}")
    }

    /// The lock that `stop` holds while it waits. A request so ends with the one who made it.
    pub fn stop_lock(&self) -> String {
        format!("{self}@stop")
    }

    /// The lock that `follow` holds, also while it owns nothing.
    pub fn follow_lock(&self) -> String {
        format!("{self}@follow")
    }

    /// The ref that keeps a commit which is on no branch.
    pub fn saved_ref(&self, commit: &str) -> String {
        self.saved_refs() + text::abbreviated(commit)
    }

    pub fn saved_refs(&self) -> String {
        format!("refs/triumvir/{self}/")
    }

    /// Where the refs are that only keep what the log names.
    pub fn held_refs(&self) -> String {
        format!("refs/triumvir-held/{self}/")
    }
}

impl fmt::Display for IterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
}

/// Released when dropped, or when the process dies.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

impl Store {
    pub fn new(git_dir: &Path) -> Self {
        Self { root: git_dir.join("triumvir") }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Holds one copy of each plugin that has run, to which the iterations' blobs link.
    pub fn components(&self) -> PathBuf {
        self.root.join("components")
    }

    /// Holds the iteration's event log and blobs.
    pub fn folder(&self, id: &IterId) -> PathBuf {
        self.root.join("iters").join(&id.0)
    }

    /// Holds the output of the commands that `mcp` has started.
    pub fn calls(&self) -> PathBuf {
        self.root.join("mcp")
    }

    /// Holds the name by which workers know this repository.
    pub fn cluster_name(&self) -> PathBuf {
        self.root.join("cluster-name")
    }

    /// Whether the iteration has started.
    pub fn has(&self, id: &IterId) -> bool {
        records(&self.folder(id)).is_ok_and(|mut records| records.next().is_some())
    }

    /// The iteration that the user means by an id, or by its branch's name.
    pub fn find(&self, given: &str) -> Result<IterId> {
        let id = IterId::parse(given.strip_prefix("iter/").unwrap_or(given))?;
        if self.has(&id) {
            return Ok(id);
        }
        let message = format!("this repository has no iteration `{id}`");
        Err(Error::input(message, "`triumvir status` lists the iterations"))
    }

    pub fn ids(&self) -> Vec<IterId> {
        self.names().into_iter().filter(|id| self.has(id)).collect()
    }

    /// As `ids`, with those whose log is empty, and without reading any.
    pub fn names(&self) -> Vec<IterId> {
        let entries = fs::read_dir(self.root.join("iters")).into_iter().flatten().flatten();
        let ids = entries.filter_map(|entry| IterId::parse(entry.file_name().to_str()?).ok());
        let mut ids: Vec<_> = ids.collect();
        ids.sort();
        ids
    }

    /// Moves an iteration's record to `past/`, so that its id can be used again.
    pub fn retire(&self, id: &IterId) -> Result<()> {
        let past = self.root.join("past");
        files::make_private_folder(&past)?;
        let name = format!("{id}@{}", jiff::Timestamp::now().as_millisecond());
        fs::rename(self.folder(id), past.join(name)).doing(format_args!("put iteration {id} aside"))
    }

    /// The name and folder of each record that was retired.
    pub fn retired(&self) -> Vec<(String, PathBuf)> {
        let entries = fs::read_dir(self.root.join("past")).into_iter().flatten().flatten();
        entries.map(|entry| (entry.file_name().to_string_lossy().into(), entry.path())).collect()
    }

    /// The file that sandbox supervisors hold while a command of the iteration is alive.
    pub fn guard(&self, id: &IterId) -> PathBuf {
        self.root.join("locks").join(format!("{id}@commands"))
    }

    /// Makes this process the iteration's only owner.
    pub async fn own(&self, id: &IterId) -> Result<Lock> {
        // Long enough to outlast another process's `is_owned`.
        self.lock(&id.0, Duration::from_millis(300)).await?.ok_or_else(|| {
            Error::input(
                format!("iteration `{id}` is already running in another process"),
                "wait for it or stop it, or choose another id with --iter",
            )
        })
    }

    pub fn is_owned(&self, id: &IterId) -> bool {
        self.is_locked(&id.0)
    }

    /// Whether it is owned, or followed.
    pub fn is_busy(&self, id: &IterId) -> bool {
        self.is_owned(id) || self.is_locked(&id.follow_lock())
    }

    /// When its log was last written.
    pub fn changed(&self, id: &IterId) -> Option<SystemTime> {
        fs::metadata(self.folder(id).join(log::FILE)).and_then(|log| log.modified()).ok()
    }

    pub fn is_locked(&self, name: &str) -> bool {
        let file = File::open(self.root.join("locks").join(name));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Takes the named lock, or gives `None` if it is still held after `patience`.
    pub async fn lock(&self, name: &str, patience: Duration) -> Result<Option<Lock>> {
        let folder = self.root.join("locks");
        files::make_private_folder(&folder)?;
        let path = folder.join(name);
        let file = File::create(&path).doing(format_args!("create {}", path.display()))?;
        let deadline = tokio::time::Instant::now() + patience;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Lock { _file: file })),
                Err(TryLockError::WouldBlock) if tokio::time::Instant::now() < deadline => {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(error) => return Err(error).doing(format_args!("lock {}", path.display())),
            }
        }
    }
}
