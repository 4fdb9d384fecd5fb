//! What the host tells a supervisor, and how it hears back.
//!
//! The order is one line of JSON on the supervisor's standard input, so none of it shows in a
//! process list. That pipe then stays open: its end, by a drop or by the host's death, means stop.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use super::{Outcome, supervisor};
use crate::error::{Doing, Error, Result};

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
#[derive(Debug, Serialize, Deserialize)]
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
pub struct Order {
    pub confinement: Confinement,
    pub shell: PathBuf,
    pub script: String,
    pub stdin: Option<String>,
    pub tree: PathBuf,
    pub tmp: PathBuf,
    pub env: BTreeMap<String, String>,
    pub grants: Grants,
    pub limits: Limits,
    pub guard: PathBuf,
}

/// A supervisor's only output.
pub type Reply = Result<Outcome, String>;

const START: &str = "start the command's supervisor";

impl Order {
    pub async fn carry_out(&self) -> Result<Outcome> {
        let line = self.line()?;
        let mut child = tokio::process::Command::from(supervisor()?).spawn().doing(START)?;
        let mut lifeline = child.stdin.take().expect("stdin is piped");
        lifeline.write_all(&line).await.doing(START)?;
        read_reply(&child.wait_with_output().await.doing(START)?)
    }

    pub fn carry_out_blocking(&self) -> Result<Outcome> {
        let line = self.line()?;
        let mut child = supervisor()?.spawn().doing(START)?;
        let mut lifeline = child.stdin.take().expect("stdin is piped");
        lifeline.write_all(&line).doing(START)?;
        read_reply(&child.wait_with_output().doing(START)?)
    }

    fn line(&self) -> Result<Vec<u8>> {
        let mut line = serde_json::to_vec(self).doing("describe the command")?;
        line.push(b'\n');
        Ok(line)
    }
}

/// This binary again, under a name that gives it another job, and with no environment.
pub fn this_program(name: &str) -> Result<Command> {
    if !supervisor::is_reachable() {
        return Err(Error::unexpected("this program cannot supervise commands")
            .with_fix("call `supervise_if_asked` first thing in `main`"));
    }
    // The link keeps working when an upgrade replaces the binary in the middle of a run.
    let program = if cfg!(target_os = "linux") {
        PathBuf::from("/proc/self/exe")
    } else {
        std::env::current_exe().doing(START)?
    };
    let mut command = Command::new(program);
    command.arg0(name).env_clear();
    Ok(command)
}

fn supervisor() -> Result<Command> {
    let mut command = this_program(supervisor::NAME)?;
    // Its own group keeps it alive to clean up when the host's whole group is killed.
    command.process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

fn read_reply(output: &Output) -> Result<Outcome> {
    let reply: Reply = serde_json::from_slice(&output.stdout).map_err(|_| {
        let said = String::from_utf8_lossy(&output.stderr);
        Error::unexpected(format!("the command's supervisor died ({}) {said}", output.status))
    })?;
    reply.map_err(Error::unexpected)
}
