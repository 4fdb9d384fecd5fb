//! The release build, the peers' Python, and folders in which to time whole processes.

use std::{
    cell::OnceCell,
    env, fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;
use wait4::Wait4;

use crate::{python, tree::root};

const GIT_SETTINGS: &str = "[user]\nname = Bench\nemail = bench@example.invalid\n\
                            [init]\ndefaultBranch = main\n[gc]\nauto = 0\n";

pub struct Rig {
    binary: PathBuf,
    /// On the checkout's disk: a temporary folder may be in memory, where syncing is free.
    folder: PathBuf,
    python: OnceCell<PathBuf>,
}

/// A home and a repository of their own.
pub struct Site<'a> {
    rig: &'a Rig,
    home: TempDir,
    pub repo: PathBuf,
}

/// One run of a process.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub seconds: f64,
    /// The peak resident size of the process, or of its largest descendant.
    pub megabytes: f64,
    /// The time of the work itself, as the process has it.
    pub inner_seconds: f64,
    /// Of the process, and of the descendants that it waited for.
    pub cpu_seconds: f64,
}

impl Rig {
    pub fn new(binary: Option<PathBuf>) -> Result<Self> {
        let binary = binary.unwrap_or_else(|| root().join("target/release/triumvir"));
        let folder = root().join("target/bench");
        fs::create_dir_all(&folder)?;
        Ok(Self { binary: std::path::absolute(binary)?, folder, python: OnceCell::new() })
    }

    pub fn site(&self) -> Result<Site<'_>> {
        let home = tempfile::tempdir_in(&self.folder)?;
        let site = Site { rig: self, repo: home.path().join("repo"), home };
        site.write("../.gitconfig", GIT_SETTINGS)?;
        site.write("README.md", "A repository to measure in.\n")?;
        site.shell("git init -q && git add -A && git commit -qm Start")?;
        Ok(site)
    }

    pub fn machine(&self) -> Result<String> {
        let script = "sed -n 's/^model name.*: //p' /proc/cpuinfo | head -1; uname -sr; \
                      rustc --version | cut -d' ' -f1,2; git --version";
        let said = Command::new("sh").args(["-c", script]).output()?.stdout;
        let facts = String::from_utf8_lossy(&said).lines().collect::<Vec<_>>().join(", ");
        Ok(format!("{} cores, {facts}", thread::available_parallelism()?))
    }
}

impl Site<'_> {
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        fs::write(&path, contents).with_context(|| format!("writing {}", path.display()))
    }

    pub fn configure(&self, toml: &str) -> Result<()> {
        self.write("../.config/triumvir/config.toml", toml)
    }

    /// A program in the repository, with none of the user's settings or keys.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.repo).env_clear().env("HOME", self.home());
        command.env("PATH", env::var_os("PATH").unwrap_or_default());
        // A key is set, as it is for users, so that the cost of redacting it counts.
        command.env("OPENAI_API_KEY", triumvir_testkit::KEY).env("TMPDIR", self.home());
        command
    }

    /// The program under test, with these words as its arguments.
    pub fn triumvir(&self, words: &str) -> Command {
        let mut command = self.program(&self.rig.binary);
        command.args(words.split(' '));
        command
    }

    /// A script of `xtask/peers`, which prints the seconds of its work.
    pub fn peer(&self, script: &str, words: &str) -> Result<Sample> {
        if self.rig.python.get().is_none() {
            _ = self.rig.python.set(python::prepare("peers")?.join("venv/bin/python"));
        }
        let mut command = self.program(self.rig.python.get().context("no Python")?);
        self.timed_inside(
            command.arg(root().join("xtask/peers").join(script)).args(words.split(' ')),
        )
    }

    pub fn shell(&self, script: &str) -> Result<Sample> {
        self.timed(self.program("sh").args(["-ec", script]))
    }

    /// Runs a command that must succeed.
    pub fn timed(&self, command: &mut Command) -> Result<Sample> {
        let (out, err) = (self.home().join("stdout"), self.home().join("stderr"));
        command
            .stdin(Stdio::null())
            .stdout(fs::File::create(&out)?)
            .stderr(fs::File::create(&err)?);
        // A child's peak begins at its parent's.
        fs::write("/proc/self/clear_refs", "5").context("the benchmark needs Linux")?;
        let began = Instant::now();
        let ended = command.spawn().with_context(|| format!("starting {command:?}"))?.wait4()?;
        let seconds = began.elapsed().as_secs_f64();
        ensure!(
            ended.status.success(),
            "{command:?} failed:\n{}{}",
            fs::read_to_string(err)?,
            fs::read_to_string(out)?
        );
        let megabytes = ended.rusage.maxrss as f64 / 1e6;
        let cpu_seconds = (ended.rusage.utime + ended.rusage.stime).as_secs_f64();
        Ok(Sample { seconds, megabytes, inner_seconds: 0.0, cpu_seconds })
    }

    /// Runs a command whose output is the seconds of its work.
    pub fn timed_inside(&self, command: &mut Command) -> Result<Sample> {
        let sample = self.timed(command)?;
        Ok(Sample { inner_seconds: self.output()?.trim().parse()?, ..sample })
    }

    /// What the last command printed.
    pub fn output(&self) -> Result<String> {
        Ok(fs::read_to_string(self.home().join("stdout"))?)
    }

    /// Runs an iteration, which must end DONE, after forgetting the one before it.
    /// Its inner time is from the first event to the last, which follows the journal's commit.
    pub fn iterate(&self, words: &str) -> Result<Sample> {
        self.shell("rm -rf .git/triumvir; git update-ref -d refs/heads/iter/b; sync")?;
        let mut command = self.triumvir(&format!("run {words} --iter b"));
        let sample = self.timed(command.env(triumvir_testkit::KEY_ENV, triumvir_testkit::KEY))?;
        Ok(Sample { inner_seconds: self.span(|_| true)?, ..sample })
    }

    /// The seconds from the first to the last of the iteration's events whose lines are `chosen`.
    pub fn span(&self, chosen: impl Fn(&str) -> bool) -> Result<f64> {
        let mut lines = self.log()?.filter(|line| chosen(line));
        let at = |line: Option<String>| {
            let event: Value = serde_json::from_str(&line.context("too few events")?)?;
            event["at"].as_f64().context("an event has no time")
        };
        let first = at(lines.next())?;
        Ok((at(lines.last())? - first) / 1e3)
    }

    pub fn log(&self) -> Result<impl Iterator<Item = String>> {
        let log = fs::File::open(self.repo.join(".git/triumvir/iters/b/events.jsonl"))?;
        Ok(BufReader::new(log).lines().map_while(Result::ok))
    }
}

/// Runs the contenders in turn, round after round, and gives the medians of each.
/// A first round, which is not counted, fills the caches.
pub fn interleaved<const N: usize>(
    rounds: usize,
    contenders: [&dyn Fn() -> Result<Sample>; N],
) -> Result<[Sample; N]> {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..=rounds {
        for (contender, own) in contenders.iter().zip(&mut samples) {
            own.push(contender()?);
        }
    }
    Ok(samples.map(|own| {
        let median = |figure: fn(&Sample) -> f64| {
            let mut figures: Vec<_> = own[1..].iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        Sample {
            seconds: median(|it| it.seconds),
            megabytes: median(|it| it.megabytes),
            inner_seconds: median(|it| it.inner_seconds),
            cpu_seconds: median(|it| it.cpu_seconds),
        }
    }))
}

/// A workflow's table for one task.
pub fn task(id: usize, agent: &str, text: &str, need: Option<usize>) -> String {
    let needs = need.map_or(String::new(), |need| format!("needs = ['n{need}']\n"));
    format!("[[task]]\nid = 'n{id}'\nagent = '{agent}'\ntext = {}\n{needs}", Value::from(text))
}
