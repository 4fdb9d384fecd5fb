//! The host's side of a supervisor: starts it, sends it a request and reads its reply.
//!
//! The request is one line of JSON on the supervisor's standard input, so none of it shows in a
//! process list. An empty line lets an early command run. That pipe then stays open: its end, by a
//! drop or by the host's death, means stop.

use std::{
    io::Write,
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    pin::pin,
    process::{Command, Output, Stdio},
    sync::Arc,
    time::Duration,
};

use tempfile::TempDir;
use tokio::{
    io::AsyncWriteExt,
    net::{UnixListener, UnixStream},
    process::{Child, ChildStdin},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Outcome, denial,
    door::{self, Behind, Door, Handler},
    machine::{Lease, Machine},
    request::{Confinement, Reply, Request},
    supervisor, was_killed,
};
use crate::{
    error::{Doing, Error, Result},
    files,
    web::{Proxy, Refusal},
};

const START: &str = "start the command's supervisor";

/// What joins a command to the host while it runs.
#[derive(Default)]
pub struct Ties {
    /// The confinement is made at once, which takes longer than many a command. Nothing of the job
    /// runs, and none of its time passes, before [`Launched::finish`]. It gets no input, and its
    /// folders must not be replaced meanwhile.
    pub is_early: bool,
    /// Its standard input and output go to [`Launched::detach`], and its outcome has only the rest.
    pub has_stream: bool,
    pub door: Option<(Door, Handler)>,
}

/// A supervisor that has its request. Dropping it ends the command and its descendants.
pub struct Launched {
    request: Request,
    child: Child,
    lifeline: ChildStdin,
    stream: Option<UnixStream>,
    proxy: Option<Arc<Proxy>>,
    _serving: Option<AbortOnDropHandle<()>>,
    lease: Option<Lease>,
}

/// `servers` are those of this machine that get a port in the command's network.
pub async fn start(
    mut request: Request,
    Ties { is_early, has_stream, door }: Ties,
    proxy: Option<Proxy>,
    servers: Vec<(u16, String)>,
    machine: Option<&Arc<Machine>>,
) -> Result<Launched> {
    let proxy = proxy.map(Arc::new);
    let (door, handler) = door.unzip();
    let for_proxy = || proxy.as_ref().map(|_| Door { address: door::PRIVATE, listener: None });
    let serving = door.or_else(for_proxy).map(|Door { address, listener }| {
        let behind = Behind { address, proxy: proxy.clone(), handler };
        serve(behind, listener, servers, &mut request)
    });
    let serving = serving.transpose()?;
    let socket = has_stream.then(Socket::new).transpose()?;
    (request.is_early, request.stream) = (is_early, socket.as_ref().map(Socket::path));
    if has_stream {
        // An outermost bash takes a socket for a remote login, and reads its start-up files.
        request.env.insert("SHLVL".into(), "2".into());
    }

    let line = line(&request)?;
    let mut child = tokio::process::Command::from(supervisor()?).spawn().doing(START)?;
    let mut lifeline = child.stdin.take().expect("stdin is piped");
    lifeline.write_all(&line).await.doing(START)?;
    let stream = match socket {
        None => None,
        // A supervisor that has ended says why in its reply.
        Some(socket) => tokio::select! {
            biased;
            accepted = socket.listener.accept() => Some(accepted.doing(START)?.0),
            _ = child.wait() => Some(UnixStream::pair().doing(START)?.0),
        },
    };
    let lease = machine.zip(child.id()).map(|(machine, id)| machine.lease(id));
    Ok(Launched { request, child, lifeline, stream, proxy, _serving: serving, lease })
}

/// Without a `listener`, the ports are in the command's own network, and the request asks for them.
fn serve(
    behind: Behind,
    listener: Option<TcpListener>,
    servers: Vec<(u16, String)>,
    request: &mut Request,
) -> Result<AbortOnDropHandle<()>> {
    let task = match listener {
        Some(listener) => tokio::spawn(behind.serve(vec![listener], servers)),
        #[cfg(target_os = "linux")]
        None => {
            let socket = Socket::new()?;
            let ports = [behind.address.port()].into_iter().chain(servers.iter().map(|it| it.0));
            request.ports = Some((socket.path(), ports.collect()));
            tokio::spawn(async move {
                let listeners = super::linux::ports::receive(socket.listener).await;
                drop(socket.folder);
                behind.serve(listeners.unwrap_or_default(), servers).await
            })
        }
        #[cfg(not(target_os = "linux"))]
        None => return Err(Error::unexpected("a private network needs Linux")),
    };
    Ok(AbortOnDropHandle::new(task))
}

/// Takes one connection, in a folder that only the user can enter.
struct Socket {
    folder: TempDir,
    listener: UnixListener,
}

impl Socket {
    const NAME: &str = "s";

    fn new() -> Result<Self> {
        let folder = files::temporary_folder()?;
        let listener = UnixListener::bind(folder.path().join(Self::NAME));
        Ok(Self { listener: listener.doing("make a socket in the temporary folder")?, folder })
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join(Self::NAME)
    }
}

impl Launched {
    /// Runs the command to its end.
    pub async fn finish(self) -> Result<Outcome> {
        self.finish_by(std::future::pending()).await
    }

    /// The same, or `None` if it was killed for the memory that other commands had taken. What it
    /// uses is remembered under `script`.
    pub async fn finish_beside_others(mut self, script: &str) -> Result<Option<Outcome>> {
        let Some(lease) = self.lease.take() else { return self.finish().await.map(Some) };
        let outcome = self.finish_by(lease.eviction(script)).await?;
        let is_crowded_out = outcome.was_ended_by_the_host()
            || (lease.had_heavy_neighbour() && was_killed(&outcome));
        Ok((!is_crowded_out).then_some(outcome))
    }

    /// Lets a command that has a stream run on beside its caller.
    pub fn detach(mut self) -> Result<(UnixStream, Running)> {
        let stream =
            self.stream.take().ok_or_else(|| Error::unexpected("the command has no stream"))?;
        let (stop, proxy) = (CancellationToken::new(), self.proxy.clone());
        let task =
            AbortOnDropHandle::new(tokio::spawn(self.finish_by(stop.clone().cancelled_owned())));
        Ok((stream, Running { task, stop, proxy }))
    }

    async fn finish_by(self, stop: impl Future<Output = ()>) -> Result<Outcome> {
        let Self { request, child, mut lifeline, proxy, _serving, lease: _lease, .. } = self;
        if request.is_early {
            // A supervisor that has ended says why in its reply.
            _ = lifeline.write_all(b"\n").await;
        }
        let mut ending = pin!(child.wait_with_output());
        let ended = tokio::select! {
            ended = &mut ending => ended,
            () = stop => {
                drop(lifeline);
                ending.await
            }
        };
        let mut outcome = read_reply(&ended.doing(START)?)?;
        outcome.refused = proxy.map(|proxy| proxy.take_refused()).unwrap_or_default();
        let Request { confinement, grants: mut seen, .. } = request;
        if outcome.status != 0 && confinement != Confinement::None && outcome.refused.is_empty() {
            if let Confinement::Bubblewrap(_) = confinement {
                let own = seen.short_tmp().into_iter().chain([Path::new("/dev/shm")]);
                seen.write.extend(own.map(Path::to_owned));
            }
            outcome.denial = denial::find(&outcome.output, &seen);
        }
        Ok(outcome)
    }
}

/// A command that runs beside its caller. Dropping it ends the command and its descendants.
pub struct Running {
    task: AbortOnDropHandle<Result<Outcome>>,
    stop: CancellationToken,
    proxy: Option<Arc<Proxy>>,
}

impl Running {
    pub fn is_running(&self) -> bool {
        !self.task.is_finished()
    }

    /// The hosts that it has been refused since this was last asked.
    pub fn take_refused(&self) -> Vec<Refusal> {
        self.proxy.iter().flat_map(|proxy| proxy.take_refused()).collect()
    }

    /// Waits until it is gone, and ends it after `grace`.
    pub async fn end(mut self, grace: Duration) -> Result<Outcome> {
        let ended = tokio::time::timeout(grace, &mut self.task).await;
        self.stop.cancel();
        let ended = if let Ok(ended) = ended { ended } else { self.task.await };
        ended.doing("wait for a command")?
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
pub(super) fn this_program(name: &str) -> Result<Command> {
    if !supervisor::is_reachable() {
        return Err(Error::unexpected("this program cannot supervise commands")
            .with_fix("call `triumvir::init` first thing in `main`"));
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
