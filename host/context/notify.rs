//! Runs the user's own command after a run or a merge. Facts reach it as variables, and so stay text.

use std::{
    io::{Read, Seek},
    process::Stdio,
};

use rustix::process::{Pid, Signal, kill_process_group};

use super::HostContext;
use crate::{
    config::seconds,
    error::{Doing, Error, Result},
};

const QUOTED_BYTES: u64 = 2_000;

/// `script` is the value of `setting`, and `limit` that of `limits.hook_seconds`.
pub async fn notify(
    host: &HostContext,
    setting: &str,
    script: &str,
    facts: &[(&str, String)],
    limit: u64,
) -> Result<()> {
    // It may well call the forge, so it keeps those tokens.
    let (secrets, keys) = (host.secrets(), host.keys());
    let env = host.env.vars.iter().filter(|(_, value)| !keys.is_in(value));
    // The signal may be the very news.
    let is_interruptible = !host.env.interrupt.is_cancelled();
    // A file, since a pipe would stay open in whatever the command leaves running.
    let mut errors = tempfile::tempfile().doing(format_args!("make a file for {setting}"))?;
    let mut command = tokio::process::Command::new("sh");
    command
        .args(["-c", script])
        .current_dir(host.repo()?.root())
        .env_clear()
        .envs(env)
        .envs(facts.iter().cloned());
    command.stdin(Stdio::null()).stdout(Stdio::null()).process_group(0);
    command.stderr(errors.try_clone().doing(format_args!("make a file for {setting}"))?);
    let mut child = command.spawn().doing(format_args!("start {setting}"))?;

    let failure = tokio::select! {
        ended = child.wait() => {
            let status = ended.doing(format_args!("wait for {setting}"))?;
            if status.success() {
                return Ok(());
            }
            let mut said = Vec::new();
            _ = errors.rewind().and_then(|()| errors.take(QUOTED_BYTES).read_to_end(&mut said));
            let said = secrets.redact(String::from_utf8_lossy(&said).trim()).into_owned();
            let joint = if said.is_empty() { "" } else { ": " };
            return Err(Error::unexpected(format!("{setting} failed ({status}){joint}{said}")));
        }
        () = tokio::time::sleep(seconds(limit)) => {
            Error::unexpected(format!("{setting} was stopped by limits.hook_seconds = {limit}"))
        }
        () = host.env.interrupt.cancelled(), if is_interruptible => Error::interrupted(),
    };
    if let Some(leader) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        _ = kill_process_group(leader, Signal::KILL);
    }
    Err(failure)
}
