//! The host's side of a supervisor: starts it, sends it a request and reads its reply.
//!
//! The request is one line of JSON on the supervisor's standard input, so none of it shows in a
//! process list. An empty line lets an early command run. That pipe then stays open: its end, by a
//! drop or by the host's death, means stop.

use std::{
    io::Write,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use tokio::{
    io::AsyncWriteExt,
    process::{Child, ChildStdin},
};

use super::{
    Outcome, denial,
    request::{Confinement, Reply, Request},
    supervisor,
};
use crate::error::{Doing, Error, Result};

const START: &str = "start the command's supervisor";

/// A supervisor that has its request. Dropping it ends the command and its descendants.
pub struct Launched {
    request: Request,
    child: Child,
    lifeline: ChildStdin,
}

pub async fn start(request: Request) -> Result<Launched> {
    let line = line(&request)?;
    let mut child = tokio::process::Command::from(supervisor()?).spawn().doing(START)?;
    let mut lifeline = child.stdin.take().expect("stdin is piped");
    lifeline.write_all(&line).await.doing(START)?;
    Ok(Launched { request, child, lifeline })
}

impl Launched {
    /// Runs the command to its end.
    pub async fn finish(self) -> Result<Outcome> {
        let Self { request, child, mut lifeline } = self;
        if request.is_early {
            // A supervisor that has ended says why in its reply.
            _ = lifeline.write_all(b"\n").await;
        }
        let mut outcome = read_reply(&child.wait_with_output().await.doing(START)?)?;
        let Request { confinement, grants: mut seen, .. } = request;
        if outcome.status != 0 && confinement != Confinement::None {
            if let Confinement::Bubblewrap(_) = confinement {
                let own = seen.short_tmp().into_iter().chain([Path::new("/dev/shm")]);
                seen.write.extend(own.map(Path::to_owned));
            }
            outcome.denial = denial::find(&outcome.output, &seen);
        }
        Ok(outcome)
    }
}

pub fn run_blocking(request: &Request) -> Result<Outcome> {
    let line = line(request)?;
    let mut child = supervisor()?.spawn().doing(START)?;
    let mut lifeline = child.stdin.take().expect("stdin is piped");
    lifeline.write_all(&line).doing(START)?;
    read_reply(&child.wait_with_output().doing(START)?)
}

fn line(request: &Request) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(request).doing("describe the command")?;
    line.push(b'\n');
    Ok(line)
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
