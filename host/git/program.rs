//! Runs the `git` program: no hooks, no prompts, a deadline, and nothing left running.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::runtime::Runtime;

use crate::error::{Doing, Error, Result};

const ALWAYS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",
    "core.fsync=objects,pack-metadata,reference",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "credential.interactive=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
];

/// What a calling hook or alias may have exported, and would point git somewhere else.
const NOT_INHERITED: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

const QUOTED_CHARS: usize = 2000;

/// The kernel sends the parent-death signal when the spawning *thread* ends, so children are
/// spawned from one that lasts as long as the process.
static SPAWNER: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("git")
        .enable_all()
        .build()
});

fn spawner() -> Result<&'static Runtime> {
    SPAWNER.as_ref().doing("start a thread for git")
}

/// The environment and deadline that every run of git gets.
#[derive(Clone)]
pub(super) struct Program {
    env: BTreeMap<String, String>,
    timeout: Duration,
}

impl Program {
    pub fn new(env: &BTreeMap<String, String>, timeout: Duration) -> Self {
        let mut env = env.clone();
        env.retain(|name, _| !NOT_INHERITED.contains(&name.as_str()));
        // A relative entry would find programs in a slot's tree.
        if let Some(path) = env.get_mut("PATH") {
            let absolute: Vec<_> = path.split(':').filter(|dir| dir.starts_with('/')).collect();
            *path = absolute.join(":");
        }
        for (name, value) in [
            ("GIT_ASKPASS", ""),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("LANGUAGE", "en"),
            ("SSH_ASKPASS_REQUIRE", "never"),
        ] {
            env.insert(name.into(), value.into());
        }
        Self { env, timeout }
    }

    pub fn var(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn at(&self, dir: &Path) -> Git {
        self.unguarded(dir).args(ALWAYS.iter().flat_map(|setting| ["-c", setting]))
    }

    /// Git with the user's settings as they are. Only for listing them, and for pushing.
    pub fn unguarded(&self, dir: &Path) -> Git {
        let mut command = Command::new("git");
        command.env_clear().envs(&self.env).current_dir(dir);
        Git { command, name: "git".into(), input: Vec::new(), timeout: self.timeout, settings: 0 }
    }
}

/// One run of git, being put together.
pub(super) struct Git {
    command: Command,
    name: String,
    input: Vec<u8>,
    timeout: Duration,
    settings: usize,
}

impl Git {
    /// Overrides a setting, keeping its value out of the process list. Call before `subcommand`.
    pub fn config(mut self, key: &str, value: &str) -> Self {
        let variable = format!("TRIUMVIR_GIT_{}", self.settings);
        self.settings += 1;
        self.command.arg(format!("--config-env={key}={variable}")).env(variable, value);
        self
    }

    pub fn subcommand(mut self, name: &str, args: &[&str]) -> Self {
        self.name = format!("git {name}");
        self.command.arg(name).args(args);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Runs to the end and returns the standard output. A failure quotes the standard error.
    pub async fn run(self) -> Result<Vec<u8>> {
        let Self { mut command, name, input, timeout, .. } = self;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        detach(&mut command);
        let spawned = spawner()?.spawn(async move { command.spawn().map(Group) });
        let mut group = spawned.await.doing("start git")?.map_err(not_started)?;

        let child = &mut group.0;
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            if let Some(mut stdin) = stdin {
                // Git may exit without reading; its status tells why.
                let _ = stdin.write_all(&input).await;
            }
            Ok(())
        };
        let finished = async {
            let ((), out, err) = tokio::try_join!(feed, drain(stdout), drain(stderr))?;
            io::Result::Ok((child.wait().await?, out, err))
        };
        let Ok(finished) = tokio::time::timeout(timeout, finished).await else {
            return Err(Error::unexpected(format!("`{name}` timed out after {timeout:?}"))
                .with_fix("see whether a signer, filter or remote is waiting for an answer"));
        };
        let (status, out, err) = finished.doing(format_args!("run `{name}`"))?;
        if status.success() {
            return Ok(out);
        }
        let said: String = text(&err).trim().chars().take(QUOTED_CHARS).collect();
        Err(Error::unexpected(format!("`{name}` failed ({status}): {said}")))
    }

    /// Runs a command that prints one line.
    pub async fn line(self) -> Result<String> {
        Ok(text(&self.run().await?).trim_end().to_owned())
    }

    /// As `run`, for callers that are not async.
    pub fn run_blocking(self) -> Result<Vec<u8>> {
        let (sender, receiver) = mpsc::channel();
        spawner()?.spawn(async move { sender.send(self.run().await) });
        receiver.recv().doing("wait for git")?
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The records of output made with `-z`.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}

fn not_started(cause: io::Error) -> Error {
    let message = format!("could not start git: {cause}");
    match cause.kind() {
        io::ErrorKind::NotFound => Error::input(message, "install git 2.34 or later, on PATH"),
        _ => Error::unexpected(message),
    }
}

/// Gives the child a session of its own: a group to kill, and no terminal to prompt on.
#[allow(unsafe_code)]
fn detach(command: &mut Command) {
    let prepare = || {
        rustix::process::setsid()?;
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?;
        Ok(())
    };
    // SAFETY: between fork and exec, `prepare` makes plain system calls and allocates nothing.
    unsafe { command.pre_exec(prepare) };
}

/// A child that takes its process group with it when dropped unfinished.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) else {
            return;
        };
        // Asked politely, git removes its lock files.
        let _ = kill_process_group(leader, Signal::TERM);
        for _ in 0..100 {
            if !matches!(self.0.try_wait(), Ok(None)) {
                break;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        let _ = kill_process_group(leader, Signal::KILL);
    }
}
