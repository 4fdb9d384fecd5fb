//! What the host tells a supervisor, and what it hears back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Outcome;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Confinement {
    /// With the path of `bwrap`.
    Bubblewrap(PathBuf),
    Landlock,
    None,
}

impl Confinement {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Bubblewrap(_) => "bubblewrap",
            Self::Landlock => "landlock",
            Self::None => "none",
        }
    }
}

/// All that a command may reach.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grants {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: bool,
}

impl Grants {
    pub fn new(read: Vec<PathBuf>, write: Vec<PathBuf>, network: bool) -> Self {
        let write = outermost(write, &[]);
        Self { read: outermost(read, &write), write, network }
    }

    pub fn can_write(&self, path: &Path) -> bool {
        self.write.iter().any(|granted| path.starts_with(granted))
    }

    /// Where bubblewrap shows the temporary folder. No mount point may have to be made in it, since
    /// an earlier command could have left links there.
    pub fn short_tmp(&self) -> Option<&'static Path> {
        let is_free = |top: &&Path| {
            !self
                .read
                .iter()
                .chain(&self.write)
                .any(|it| it.starts_with(top) || top.starts_with(it))
        };
        ["/tmp", "/var/tmp"].into_iter().map(Path::new).find(is_free)
    }

    pub fn can_read(&self, path: &Path) -> bool {
        self.can_write(path) || self.read.iter().any(|granted| path.starts_with(granted))
    }
}

/// The paths that exist, under both their given and their real names, less those inside another.
///
/// Links inside `writable` are not followed, because a command may have planted them.
pub fn outermost(paths: Vec<PathBuf>, writable: &[PathBuf]) -> Vec<PathBuf> {
    let outside = |path: &PathBuf| !writable.iter().any(|folder| path.starts_with(folder));
    let sorted = |paths: BTreeSet<PathBuf>| {
        let mut paths = Vec::from_iter(paths);
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        paths
    };
    let names = sorted(paths.into_iter().filter(outside).collect())
        .into_iter()
        .filter_map(|path| Some([path.canonicalize().ok()?, std::path::absolute(path).ok()?]));
    sorted(names.flatten().filter(outside).collect())
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Limits {
    pub time: Duration,
    pub memory_mb: u64,
    pub processes: u64,
    pub disk_mb: u64,
    pub output_kb: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub confinement: Confinement,
    pub shell: PathBuf,
    pub script: String,
    pub stdin: Option<String>,
    pub tree: PathBuf,
    pub tmp: PathBuf,
    /// Root's command runs under another user id, since servers such as PostgreSQL refuse 0.
    pub is_plain_user: bool,
    /// The confinement is made at once, and the script waits for a second line from the host.
    pub is_early: bool,
    pub env: BTreeMap<String, String>,
    pub grants: Grants,
    /// A socket of the host's, which becomes the command's standard input and output.
    pub stream: Option<PathBuf>,
    /// A socket of the host's, and the ports of the private network that are handed over on it.
    pub ports: Option<(PathBuf, Vec<u16>)>,
    pub limits: Limits,
    pub guard: PathBuf,
}

/// A supervisor's only output.
pub type Reply = Result<Outcome, String>;
