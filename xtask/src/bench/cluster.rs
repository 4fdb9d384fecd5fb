//! Workers on loopback: what four give over one, and what their coordinator spends on each task.

use std::{
    fs::{self, File},
    process::{Child, Command},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use triumvir_testkit::{Answer, Api, KEY, KEY_ENV, ModelServer};

use super::{
    rig::{Rig, Sample, Site},
    row::{Row, Target},
};

const SLOW_TASKS: usize = 20;
const SLOW_REPLY: Duration = Duration::from_secs(2);
const TASKS: usize = 16;
/// The commands that each implementer runs in the longer of two runs, beyond its one in the shorter.
const MORE_COMMANDS: usize = 10;

/// A server or a worker, which ends with the measurement.
struct Process(Child);

impl Process {
    /// Gives it with the rest of the line of its standard error that holds `ready`.
    fn start(site: &Site, command: &mut Command, ready: &str) -> Result<(Self, String)> {
        let log = tempfile::NamedTempFile::new_in(site.home())?;
        let child = command.stderr(File::create(&log)?).spawn();
        let mut process = Self(child.with_context(|| format!("starting {command:?}"))?);
        loop {
            let said = fs::read_to_string(&log)?;
            if let Some((rest, _)) = said.split_once(ready).and_then(|it| it.1.split_once('\n')) {
                return Ok((process, rest.into()));
            }
            ensure!(process.0.try_wait()?.is_none(), "{command:?} failed:\n{said}");
            thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

/// Runs independent tasks on workers with one job each. Every command changes a file.
fn run(
    site: &Site,
    workers: usize,
    tasks: usize,
    commands: usize,
    delay: Duration,
) -> Result<Sample> {
    let model = ModelServer::start(move |request| {
        thread::sleep(delay);
        let is_author =
            request.offers("done") && !request.first_user_text().contains("e2e_after_iter");
        match is_author && request.turn() < commands {
            true => Answer::bash(format!("seq 100 > file{}", request.index)),
            false => Answer::success(request),
        }
    });
    site.configure(&model.config("default", Api::Anthropic))?;
    let task =
        |number| format!("### Task {number}: Part {number}\n\nDepends on: none\n\nAdd it.\n\n");
    site.write(
        "../plan.md",
        "# Parts\n\n".to_owned() + &(1..=tasks).map(task).collect::<String>(),
    )?;

    let storage = tempfile::tempdir_in(site.home())?;
    let mut nats = site.program("nats-server");
    nats.args(["-js", "-a", "127.0.0.1", "-p", "-1", "-sd"]).arg(storage.path());
    let (_server, address) = Process::start(site, &mut nats, "client connections on ")
        .context("run `source .ci/install-cluster-tools`")?;
    let worker = |_| {
        let mut worker = site.triumvir(&format!("worker --nats {address}"));
        Process::start(site, worker.env(KEY_ENV, KEY), "at once")
    };
    let _workers = (0..workers).map(worker).collect::<Result<Vec<_>>>()?;
    site.iterate(&format!("../plan.md --nats {address} --jobs {workers}"))
}

/// The median seconds from a rebase to its join, for which no other task can join.
fn joining(site: &Site) -> Result<f64> {
    let (mut rebased, mut spans) = (None, Vec::new());
    for line in site.log()? {
        let event: Value = serde_json::from_str(&line)?;
        let at = event["at"].as_f64().context("an event has no time")?;
        match event["event"].as_str() {
            Some("rebased") => rebased = Some(at),
            Some("joined") => spans.extend(rebased.take().map(|rebased| (at - rebased) / 1e3)),
            _ => {}
        }
    }
    spans.sort_by(f64::total_cmp);
    spans.get(spans.len() / 2).copied().context("no task was rebased")
}

pub fn workers(rig: &Rig) -> Result<Vec<Row>> {
    let site = rig.site()?;
    site.write("triumvir.toml", "[project]\ntest = 'true'\n")?;
    site.shell("git add -A && git commit -qm Tests")?;
    // Not counted: it fills the cache of compiled agents.
    run(&site, 1, 1, 1, Duration::ZERO)?;
    let one = run(&site, 1, SLOW_TASKS, 1, SLOW_REPLY)?;
    let four = run(&site, 4, SLOW_TASKS, 1, SLOW_REPLY)?;
    let joining = joining(&site)?;
    let short = run(&site, 4, TASKS, 1, Duration::ZERO)?;
    let long = run(&site, 4, TASKS, 1 + MORE_COMMANDS, Duration::ZERO)?;

    let per_step = (long.cpu_seconds - short.cpu_seconds) / (TASKS * MORE_COMMANDS) as f64;
    let figure = |work: &str, ours, unit| Row::alone(work, ours, unit, Target::None);
    Ok(vec![
        figure("20 tasks at 2 s a reply, one worker", one.seconds, "s"),
        figure("The same, four workers", four.seconds, "s"),
        Row::alone(
            "Throughput of four workers",
            one.seconds / four.seconds,
            "× one",
            Target::AtLeast(3.5),
        ),
        figure(
            "Coordinator's CPU for a task of 4 replies",
            short.cpu_seconds * 1e3 / TASKS as f64,
            "ms",
        ),
        figure("The same, for each further reply and change", per_step * 1e3, "ms"),
        figure("From a rebase to its join, with an empty test", joining * 1e3, "ms"),
    ])
}
