//! Native commands, confined by the operating system.
//!
//! Each command becomes a [`Request`] for a supervisor, which is this binary run again. The
//! supervisor confines the command, watches its limits and outlives all its descendants.

mod denial;
mod environment;
mod launch;
#[cfg(target_os = "linux")]
mod linux;
mod mirrors;
mod probe;
mod request;
mod settings;
mod supervisor;
mod toolchains;

use std::{
    collections::BTreeMap,
    fmt,
    fs::{self, File, TryLockError},
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use self::{
    environment::Environment,
    request::{Confinement, Grants, Request},
};
pub use self::{
    launch::this_program,
    settings::{Backend, Settings},
    supervisor::supervise_if_asked,
};
use crate::{
    error::{Doing, Error, Result},
    events::Protection,
};

/// One command to run. Paths are absolute. `home` and `tmp` are made if they are missing.
#[derive(Debug, Clone)]
pub struct Job {
    /// Run by `bash -c`, or by `sh -c` where there is no bash.
    pub script: String,
    pub stdin: Option<String>,
    /// The working directory. It is writable, like `home` and `tmp`.
    pub tree: PathBuf,
    pub home: PathBuf,
    pub tmp: PathBuf,
    pub write: Vec<PathBuf>,
    /// A path inside a writable one stays writable.
    pub read: Vec<PathBuf>,
    pub env: Vec<(String, String)>,
    pub network: bool,
    pub timeout: Duration,
    /// Locked until the last descendant is gone: see [`wait_until_idle`]. Keep it out of the
    /// writable folders.
    pub guard: PathBuf,
}

/// How a command ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// The exit status, or 128 plus the signal. Never 0 when `stopped_by` is set.
    pub status: i32,
    /// Standard output and error, interleaved, and clipped in the middle if too long.
    pub output: String,
    /// The limit that ended the command, in words that follow "stopped by".
    pub stopped_by: Option<String>,
    pub denial: Option<Denial>,
}

/// What the sandbox probably refused, read off a failed command's output.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Denial {
    /// A path, or "the network".
    pub resource: String,
    pub setting: AllowedBy,
    pub network: bool,
}

/// The setting that would allow what was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum AllowedBy {
    #[serde(rename = "sandbox.read")]
    Read,
    #[serde(rename = "sandbox.write")]
    Write,
    #[serde(rename = "sandbox.network")]
    Network,
    #[serde(rename = "project.setup")]
    Setup,
}

impl fmt::Display for AllowedBy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// Runs commands under the best confinement that works here.
#[derive(Debug, Clone)]
pub struct Sandbox {
    settings: Settings,
    environment: Environment,
    confinement: Confinement,
    gaps: Vec<String>,
}

impl Sandbox {
    /// Chooses a back end by trying it. `unsandboxed` turns confinement off, but keeps the clean
    /// environment and the limits. `env` is the user's environment.
    pub fn new(
        settings: Settings,
        unsandboxed: bool,
        env: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let settings = settings.resolve(env.get("HOME").map(Path::new))?;
        let environment = Environment::discover(&settings, env);
        let sandbox =
            Self { settings, environment, confinement: Confinement::None, gaps: Vec::new() };
        probe::choose(sandbox, unsandboxed)
    }

    pub fn protection(&self) -> Protection {
        Protection {
            backend: self.confinement.name().into(),
            gaps: self.gaps.clone(),
            private_loopback: matches!(self.confinement, Confinement::Bubblewrap(_))
                && !self.settings.network,
        }
    }

    /// Runs a command to its end. Dropping the future ends the command and its descendants.
    pub async fn run(&self, job: Job) -> Result<Outcome> {
        let request = self.request(job, &self.settings)?;
        let mut outcome = launch::run(&request).await?;
        if outcome.status != 0 && self.confinement != Confinement::None {
            outcome.denial = denial::find(&outcome.output, &request.grants);
        }
        Ok(outcome)
    }

    /// Like [`Self::run`], without the network and the writable paths that the settings add.
    pub async fn run_sealed(&self, job: Job) -> Result<Outcome> {
        let settings = Settings { network: false, write: Vec::new(), ..self.settings.clone() };
        launch::run(&self.request(job, &settings)?).await
    }

    /// Whether a command would find this program on PATH.
    pub fn has_program(&self, name: &str) -> bool {
        self.environment.find_program(name).is_some()
    }

    fn request(&self, job: Job, settings: &Settings) -> Result<Request> {
        let tree = real(&job.tree)?;
        let mut write = vec![job.tree, tree.clone()];
        write.extend(job.write.into_iter().chain(settings.write.clone()));
        let home = private_folder(job.home, &mut write)?;
        let tmp = private_folder(job.tmp, &mut write)?;
        let network = job.network || settings.network;
        self.environment.mirrors.install(&home)?;

        let mut read = [job.read, settings.read.clone()].concat();
        read.extend_from_slice(&self.environment.readable);
        if self.confinement == Confinement::Landlock {
            read.extend(mirrors::public_settings_above(&tree));
        }

        let mut env = self.environment.variables(&home, &tmp, network);
        env.extend(job.env);
        Ok(Request {
            confinement: self.confinement.clone(),
            shell: self.environment.shell.clone(),
            script: job.script,
            stdin: job.stdin,
            tree,
            tmp,
            env,
            grants: Grants::new(read, write, network),
            limits: settings.limits(job.timeout),
            guard: std::path::absolute(&job.guard).doing("locate the guard file")?,
        })
    }
}

fn real(path: &Path) -> Result<PathBuf> {
    fs::canonicalize(path).doing(format_args!("open {} for a command", path.display()))
}

/// Makes `folder`, adds it to `writable`, and gives its real name.
fn private_folder(folder: PathBuf, writable: &mut Vec<PathBuf>) -> Result<PathBuf> {
    // Inside a writable folder, an earlier command may have put a link in its place.
    let outer = writable.iter().filter(|outer| folder.starts_with(outer)).min();
    if let (Some(outer), Some(nearest)) = (outer, folder.ancestors().find(|path| path.exists()))
        && !real(nearest)?.starts_with(real(outer)?)
    {
        return Err(Error::refused(
            format!("{} leads out of {}", folder.display(), outer.display()),
            "remove the link, or use another folder",
        ));
    }
    fs::create_dir_all(&folder).doing(format_args!("create {}", folder.display()))?;
    let real = real(&folder)?;
    writable.push(folder);
    Ok(real)
}

/// Waits, for at most `deadline`, until no command that was given `guard` is left running.
pub async fn wait_until_idle(guard: &Path, deadline: Duration) -> Result<()> {
    let file = match File::open(guard) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        file => file.doing(format_args!("open {}", guard.display()))?,
    };
    let idle = async {
        loop {
            match file.try_lock() {
                Ok(()) => return file.unlock(),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            }
        }
    };
    match tokio::time::timeout(deadline, idle).await {
        Ok(locked) => locked.doing(format_args!("lock {}", guard.display())),
        Err(_) => Err(Error::refused(
            "a command of an earlier run is still running",
            format!("try again when it has ended; its supervisor holds {}", guard.display()),
        )),
    }
}
