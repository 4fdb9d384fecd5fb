//! Native commands, confined by the operating system.
//!
//! Each command becomes a [`Request`] for a supervisor, which is this binary run again. The
//! supervisor confines the command, watches its limits and outlives all its descendants.

mod chore;
mod denial;
mod door;
mod environment;
mod launch;
#[cfg(target_os = "linux")]
mod linux;
mod machine;
mod mirrors;
mod probe;
mod reach;
mod request;
mod services;
mod settings;
mod supervisor;
mod toolchains;
mod trouble;

use std::{
    collections::BTreeMap,
    fmt,
    fs::{self, File, TryLockError},
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

pub use self::{
    chore::{Allowance, Chore, Unfinished},
    door::{Door, Handler},
    launch::{Launched, Running, Ties},
    machine::{Machine, Turn},
    reach::Reach,
    services::Services,
    settings::{Backend, Settings},
    supervisor::{is_reachable as can_run_this_program, supervise_if_asked},
    trouble::{full_disk, was_killed},
};
use self::{
    environment::Environment,
    request::{Confinement, Grants, Request},
};
use crate::{
    error::{Doing, Error, Result},
    events::Protection,
    web::{Network, Proxy, Refusal},
};

/// One command to run. Paths are absolute. `home` and `tmp` are made if they are missing.
#[derive(Debug, Clone, PartialEq)]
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
    pub reach: Reach,
    pub timeout: Duration,
    /// Locked until the last descendant is gone: see [`wait_until_idle`]. Keep it out of the
    /// writable folders.
    pub guard: PathBuf,
}

/// How a command ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// The exit status, or 128 plus the signal. Never 0 when `stopped_by` is set.
    pub status: i32,
    /// Standard output and error, interleaved, and clipped in the middle if too long.
    pub output: String,
    /// The limit that ended the command, in words that follow "stopped by".
    pub stopped_by: Option<String>,
    pub denial: Option<Denial>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<Refusal>,
}

impl Outcome {
    pub fn was_ended_by_the_host(&self) -> bool {
        self.stopped_by.as_deref() == Some(supervisor::THE_HOST)
    }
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
#[derive(Clone)]
pub struct Sandbox {
    settings: Settings,
    environment: Environment,
    confinement: Confinement,
    gaps: Vec<String>,
    /// Absent with one job.
    machine: Option<Arc<Machine>>,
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
        let sandbox = Self {
            settings,
            environment,
            confinement: Confinement::None,
            gaps: Vec::new(),
            machine: None,
        };
        let sandbox = probe::choose(sandbox, unsandboxed)?;
        sandbox.enforces(&Reach::default()).map(|()| sandbox)
    }

    /// Has the commands of this sandbox and its clones share the machine, if there are several jobs.
    pub fn shared_by(self, jobs: usize) -> Self {
        Self { machine: (jobs > 1).then(|| Arc::new(Machine::new(&self.settings))), ..self }
    }

    pub fn machine(&self) -> Option<&Machine> {
        self.machine.as_deref()
    }

    /// The variables that hold a command's tools to its share of the cores, among so many tasks.
    pub fn share_of_cores(&self, tasks: usize) -> Vec<(String, String)> {
        let cores = self.machine().and_then(|machine| machine.cores_among(tasks));
        cores.map(|cores| self.environment.for_cores(cores)).unwrap_or_default()
    }

    pub fn protection(&self) -> Protection {
        Protection {
            backend: self.confinement.name().into(),
            gaps: self.gaps.clone(),
            private_loopback: self.has_mounts() && self.settings.network != Network::Whole,
        }
    }

    /// Whether commands see their temporary folder under a short name, wherever it is.
    pub fn has_mounts(&self) -> bool {
        matches!(self.confinement, Confinement::Bubblewrap(_))
    }

    /// Runs a command to its end. Dropping the future ends the command and its descendants.
    pub async fn run(&self, job: Job) -> Result<Outcome> {
        self.run_beside(job, Services::default()).await
    }

    /// Like [`Self::run`], with servers that start before the command and end with it.
    pub async fn run_beside(&self, job: Job, services: Services<'_>) -> Result<Outcome> {
        self.start(job, services, Ties::default()).await?.finish().await
    }

    pub async fn start(&self, job: Job, services: Services<'_>, ties: Ties) -> Result<Launched> {
        self.enforces(&job.reach)?;
        let network = self.network_of(&job.reach);
        let servers = door::local_servers(&network);
        let proxy = (network.hosts().is_some())
            .then(|| Proxy::new(network, &job.reach.setting, &self.environment.proxies));
        let mut request = self.request(job, &self.settings)?;
        if !services.all.is_empty() {
            self.check_private_network(request.grants.network)?;
            (request.script, request.is_plain_user) = (services.before(&request.script)?, true);
            request.env.extend(services.variables());
        }
        launch::start(request, ties, proxy, servers, self.machine.as_ref()).await
    }

    /// The paths that the user's settings add.
    pub fn granted(&self) -> impl Iterator<Item = &PathBuf> {
        self.settings.read.iter().chain(&self.settings.write)
    }

    /// Whether a command can read `path`, which is in none of its own folders.
    pub fn shows(&self, path: &Path) -> bool {
        self.confinement == Confinement::None || self.shown().any(|real| path.starts_with(real))
    }

    /// Whether a command can read anything in `folder`.
    pub fn shows_part_of(&self, folder: &Path) -> bool {
        self.shows(folder) || self.shown().any(|real| real.starts_with(folder))
    }

    fn shown(&self) -> impl Iterator<Item = PathBuf> {
        self.granted().chain(&self.environment.readable).filter_map(|it| it.canonicalize().ok())
    }

    /// This sandbox without the parts of the folder `root` that hold one of `files`, if it shows any.
    pub fn hiding(&self, root: &Path, files: &[PathBuf]) -> Option<Self> {
        fn keep(path: PathBuf, root: &Path, files: &[PathBuf]) -> Vec<PathBuf> {
            let real = path.canonicalize().unwrap_or_default();
            if !files.iter().any(|file| file.starts_with(&real)) {
                return vec![path];
            }
            let inside = root.starts_with(&real).then(|| fs::read_dir(&real).ok()).flatten();
            let inside =
                inside.into_iter().flatten().flatten().filter(|it| !it.path().is_symlink());
            inside.flat_map(|entry| keep(entry.path(), root, files)).collect()
        }
        let mut hiding = self.clone();
        let (settings, mut hides) = (&mut hiding.settings, false);
        for paths in [&mut settings.read, &mut settings.write, &mut hiding.environment.readable] {
            let kept: Vec<_> = paths.iter().flat_map(|it| keep(it.clone(), root, files)).collect();
            hides |= std::mem::replace(paths, kept) != *paths;
        }
        hides.then_some(hiding)
    }

    /// Like [`Self::run`], without the network and the writable paths that the settings add.
    pub async fn run_sealed(&self, job: Job) -> Result<Outcome> {
        let mut sealed = self.clone();
        (sealed.settings.network, sealed.settings.write) = Default::default();
        sealed.run(job).await
    }

    /// Where a command would find this program on PATH.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        self.environment.find_program(name)
    }

    fn request(&self, job: Job, settings: &Settings) -> Result<Request> {
        let tree = real(&job.tree)?;
        let mut write = vec![job.tree, tree.clone()];
        write.extend(job.write.into_iter().chain(settings.write.clone()));
        let home = private_folder(job.home, &mut write)?;
        let tmp = private_folder(job.tmp, &mut write)?;
        let network = job.reach.network.with(&settings.network);
        self.environment.mirrors.install(&home)?;

        let mut read = [job.read, settings.read.clone()].concat();
        read.extend_from_slice(&self.environment.readable);
        if self.confinement == Confinement::Landlock {
            read.extend(mirrors::public_settings_above(&tree));
        }

        let grants = Grants::new(read, write, network == Network::Whole);
        let short = grants.short_tmp().filter(|_| self.has_mounts());
        let mut env = self.environment.variables(&tree, &home, short.unwrap_or(&tmp), &network);
        env.extend(job.env);
        Ok(Request {
            confinement: self.confinement.clone(),
            shell: self.environment.shell.clone(),
            script: job.script,
            stdin: job.stdin,
            tree,
            tmp,
            env,
            is_plain_user: false,
            is_early: false,
            grants,
            stream: None,
            ports: None,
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
