//! Runs a tool as a child process. One that changes an iteration outlives the server.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use rmcp::{RoleServer, model::ProgressNotificationParam, service::RequestContext};
use serde_json::{Value, json};
use tokio::{process::Command, time::Instant};

use super::Server;
use crate::{
    error::{Doing, Error, Result},
    files,
    store::{IterId, Store},
    text,
};

const RESULT_BYTES: usize = 8_000;
/// Under the minute after which many clients give a call up.
const USUAL_WAIT_SECONDS: u64 = 50;
const LONGEST_WAIT_SECONDS: u64 = 3_600;
const POLL: Duration = Duration::from_millis(200);
const JSON_BYTES: u64 = 64_000;

/// A command's report, and what it would have printed under `--json`.
pub struct Outcome {
    pub text: String,
    pub json: Value,
}

impl Outcome {
    pub fn new(text: String, json: &impl serde::Serialize) -> Self {
        Self { text, json: json!(json) }
    }
}

impl Server {
    pub(super) fn command(&self, words: &[String], json: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.arg("--result-file").arg(json);
        if let Some(config) = &self.env.config_file {
            command.arg("--config").arg(config);
        }
        command.args(words).current_dir(&self.env.folder).stdin(Stdio::null());
        command
    }

    /// The result of a command that ends soon.
    pub(super) async fn ask(&self, words: &[String]) -> Result<Outcome> {
        let folder = files::temporary_folder()?;
        let json = folder.path().join("result.json");
        let output =
            self.command(words, &json).kill_on_drop(true).output().await.doing("run triumvir")?;
        let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        result(&out, &err, &json)?
            .ok_or_else(|| Error::unexpected(format!("it ended with {}", output.status)))
    }
}

fn result(out: &str, err: &str, json: &Path) -> Result<Option<Outcome>> {
    if !out.is_empty() {
        let json = files::read_up_to(json, JSON_BYTES)
            .ok()
            .and_then(|it| serde_json::from_slice(&it).ok());
        let json = json.unwrap_or_else(|| json!({"version": 1, "clipped": true}));
        return Ok(Some(Outcome { text: text::head_and_tail(out, RESULT_BYTES), json }));
    }
    match format!("\n{err}").split_once("\nerror: ") {
        Some((_, why)) => Err(Error::unexpected(text::head_and_tail(why.trim_end(), RESULT_BYTES))),
        None => Ok(None),
    }
}

/// The latest command on an iteration. Its standard output is a locked file, so any server can
/// tell that it is alive, and read its report afterwards.
pub struct Job {
    id: IterId,
    out: PathBuf,
    err: PathBuf,
    json: PathBuf,
    log: PathBuf,
}

impl Job {
    pub fn new(store: &Store, id: IterId) -> Self {
        let file = |stream: &str| store.calls().join(format!("{id}.{stream}"));
        let (out, err, json) = (file("out"), file("err"), file("json"));
        Self { out, err, json, log: store.folder(&id).join("events.jsonl"), id }
    }

    pub async fn start(&self, server: &Server, words: &[String]) -> Result<()> {
        self.out.parent().map(files::make_private_folder).transpose()?;
        let opening = format!("open {}", self.out.display());
        let out = File::options().append(true).create(true).open(&self.out).doing(&opening)?;
        // Twice, to outlast another call's look at the lock.
        if out.try_lock().is_err() {
            tokio::time::sleep(POLL / 3).await;
            out.try_lock().map_err(|_| {
                Error::input(format!("iteration `{}` is already running", self.id), "call status")
            })?;
        }
        let err = out.set_len(0).and_then(|()| File::create(&self.err)).doing(&opening)?;
        _ = fs::remove_file(&self.json);
        let mut command = server.command(words, &self.json);
        // Clients end their server's whole process group.
        command.stdout(out).stderr(err).process_group(0).spawn().map(drop).doing("run triumvir")
    }

    fn is_running(&self) -> bool {
        let out = File::open(&self.out);
        out.is_ok_and(|out| matches!(out.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Waits, passing progress on. `None` if there is no result that is still true.
    pub async fn follow(
        &self,
        seconds: Option<u64>,
        call: &RequestContext<RoleServer>,
    ) -> Result<Option<Outcome>> {
        let seconds = seconds.unwrap_or(USUAL_WAIT_SECONDS).min(LONGEST_WAIT_SECONDS);
        let deadline = Instant::now() + Duration::from_secs(seconds);
        let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        let mut told = 0;
        while self.is_running() {
            let err = read(&self.err);
            let (steps, last) =
                (err.lines().count(), text::short(err.lines().last().unwrap_or("starting"), 160));
            if let Some(token) = call.meta.get_progress_token().filter(|_| steps > told) {
                told = steps;
                let progress = ProgressNotificationParam::new(token, steps as f64);
                _ = call.peer.notify_progress(progress.with_message(&last)).await;
            }
            if Instant::now() >= deadline || call.ct.is_cancelled() {
                let id = &self.id;
                let text = format!("Status: RUNNING\nNow: {last}\nNext: status, id {id}\n");
                let id = id.to_string();
                let json = json!({"version": 1, "status": "RUNNING", "id": id, "now": last});
                return Ok(Some(Outcome { text, json }));
            }
            tokio::time::sleep(POLL).await;
        }
        let changed = |path| fs::metadata(path).and_then(|file| file.modified()).ok();
        if changed(&self.log) > changed(&self.out).max(changed(&self.err)) {
            return Ok(None);
        }
        result(&read(&self.out), &read(&self.err), &self.json)
    }
}
