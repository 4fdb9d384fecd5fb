//! Runs the user's own command after a merge. Facts reach it as variables, and so stay text.

use std::{
    io::{Read, Seek},
    process::Stdio,
};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::{
    config::seconds,
    context::HostContext,
    error::{Doing, Error, Result},
    records::{MergeReport, index},
    session::Session,
    text,
};

const QUOTED_BYTES: u64 = 2_000;
const SUMMARY_CHARS: usize = 4_000;

pub async fn notify(
    host: &HostContext,
    session: &Session,
    script: &str,
    report: &MergeReport,
) -> Result<()> {
    let (repo, secrets) = (host.repo()?, &session.recorder.secrets);
    let journal = repo.trees().read_text(&report.commit, &report.journal)?.unwrap_or_default();
    let summary = index::section(&journal, "Summary").unwrap_or_default();
    let status = if journal.contains("\n**Status:** DONE") { "DONE" } else { "PARTIAL" };
    let facts = [
        ("TRIUMVIR_ITER", report.iter.clone()),
        ("TRIUMVIR_STATUS", status.into()),
        ("TRIUMVIR_TITLE", session.recorder.read(|state| index::headline(state, false))),
        ("TRIUMVIR_SUMMARY", text::short(summary, SUMMARY_CHARS)),
        ("TRIUMVIR_BASE", report.base.clone()),
        ("TRIUMVIR_COMMIT", report.commit.clone()),
        ("TRIUMVIR_COMMITS", report.commits.clone()),
        ("TRIUMVIR_JOURNAL", report.journal.clone()),
    ];
    let keys = host.secrets();
    let env = host.env.vars.iter().filter(|(_, value)| !keys.is_in(value));

    // A file, since a pipe would stay open in whatever the command leaves running.
    let mut errors = tempfile::tempfile().doing("make a file for merge.notify")?;
    let mut command = tokio::process::Command::new("sh");
    command.args(["-c", script]).current_dir(repo.root()).env_clear().envs(env).envs(facts);
    command.stdin(Stdio::null()).stdout(Stdio::null()).process_group(0);
    command.stderr(errors.try_clone().doing("make a file for merge.notify")?);
    let mut child = command.spawn().doing("start merge.notify")?;

    let limit = session.limits().hook_seconds;
    let failure = tokio::select! {
        ended = child.wait() => {
            let status = ended.doing("wait for merge.notify")?;
            if status.success() {
                return Ok(());
            }
            let mut said = Vec::new();
            _ = errors.rewind().and_then(|()| errors.take(QUOTED_BYTES).read_to_end(&mut said));
            let said = secrets.redact(String::from_utf8_lossy(&said).trim()).into_owned();
            return Err(Error::unexpected(format!("merge.notify failed ({status}): {said}")));
        }
        () = tokio::time::sleep(seconds(limit)) => {
            Error::unexpected(format!("merge.notify was stopped by limits.hook_seconds = {limit}"))
        }
        () = host.env.interrupt.cancelled() => Error::interrupted(),
    };
    if let Some(leader) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        _ = kill_process_group(leader, Signal::KILL);
    }
    Err(failure)
}
