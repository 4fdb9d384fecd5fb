//! The process that starts one command, watches its limits and ends all its descendants.
//!
//! It has a single thread, so that one process id names all of it to the seccomp filter, and so
//! that the code between fork and exec may do anything.

mod disk;
mod output;
mod processes;

use std::fs::{self, File};
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::{net::UnixStream, process::CommandExt};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};

pub(super) use self::processes::megabytes_under;
use self::{disk::Disk, output::Clipped, processes::ProcessTree};
use super::Outcome;
use super::request::{Confinement, Limits, Reply, Request};
use crate::error::{Doing, Error, Result};

/// The name under which this binary acts as a supervisor.
pub const NAME: &str = "triumvir-supervisor";

/// What has stopped a command that the host no longer wanted.
pub const THE_HOST: &str = "the host";

/// Runs a script after a line of input, and never if the supervisor ends first.
const GATE: &str = r#"read -r _ && exec "$0" -c "$1" </dev/null"#;

const MEGABYTE: u64 = 1 << 20;
const TICK: Duration = Duration::from_millis(50);
const CANNOT_EXECUTE: i32 = 126;
const SIGNALLED: i32 = 128;

static REACHABLE: AtomicBool = AtomicBool::new(false);

/// Acts as a command's supervisor and exits, if this process was started as one.
///
/// Call it first thing in `main`, before any thread starts. Commands cannot run without it.
pub fn supervise_if_asked() {
    let mut arguments = std::env::args_os();
    let name = arguments.next().unwrap_or_default();
    #[cfg(target_os = "linux")]
    if name == super::linux::ports::PROGRAM {
        let failed = close_inherited_files().and_then(|()| super::linux::ports::open(arguments));
        eprintln!("triumvir: could not open the command's ports: {}", failed.unwrap_err());
        std::process::exit(CANNOT_EXECUTE);
    }
    if name != NAME {
        REACHABLE.store(true, Ordering::Relaxed);
        return;
    }
    let reply: Reply = supervise().map_err(|error| error.to_string());
    let mut host = io::stdout();
    let sent = serde_json::to_writer(&mut host, &reply).is_ok() && host.flush().is_ok();
    std::process::exit(i32::from(!sent));
}

/// Whether running this binary again would reach [`supervise_if_asked`].
pub fn is_reachable() -> bool {
    REACHABLE.load(Ordering::Relaxed)
}

fn supervise() -> Result<Outcome> {
    close_inherited_files().doing("close inherited files")?;
    let mut line = String::new();
    io::stdin().read_line(&mut line).doing("read the request")?;
    let request: Request = serde_json::from_str(&line).doing("read the request")?;

    let _guard = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(&request.guard)
        .and_then(|guard| guard.lock_shared().map(|()| guard))
        .doing(format_args!("lock {}", request.guard.display()))?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime
        .doing("start the supervisor")?
        .block_on(watch(&request))
        .map_err(|cause| Error::unexpected(format!("could not run the command: {cause}")))
}

async fn watch(request: &Request) -> io::Result<Outcome> {
    let mut exits = signal(SignalKind::child())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    // On older kernels a command can have this one sent to us, and it would be fatal.
    let _ignored = signal(SignalKind::io())?;

    let (reader, writer) = io::pipe()?;
    let mut reader = pipe::Receiver::from_owned_fd(reader.into())?;
    let early = request.is_early.then(|| hold(request, &writer));
    let mut lifeline = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
    // A host that died before the guard was locked may have been resumed already.
    if rustix::io::read(&lifeline, &mut [0; 1]) == Ok(0) {
        return Err(io::ErrorKind::BrokenPipe.into());
    }
    let limits = &request.limits;
    let mut disk = Disk::new(&request.grants.write, limits.disk_mb.saturating_mul(MEGABYTE));
    let started = match early {
        Some(held) => held.map(|(running, mut gate)| {
            // If the confinement has failed, its output says why.
            _ = gate.write_all(b"\n");
            running
        }),
        None => ProcessTree::start(command(request, feed(request.stdin.clone())?, &writer)?),
    };
    drop(writer);
    let mut running = match started {
        Err(error) if is_bad_script(&error) => {
            let output = format!("the command is too long or holds a NUL byte: {error}\n");
            return Ok(Outcome { status: CANNOT_EXECUTE, output, ..Outcome::default() });
        }
        running => running?,
    };

    let mut output = Clipped::new(limits.output_kb.saturating_mul(1024));
    let (mut buffer, mut byte) = (vec![0; 1 << 16], [0]);
    let mut output_is_open = true;
    let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + TICK, TICK);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut deadline = std::pin::pin!(tokio::time::sleep(limits.time));
    let ending = loop {
        tokio::select! {
            read = reader.read(&mut buffer), if output_is_open => match read? {
                0 => output_is_open = false,
                count => output.push(&buffer[..count]),
            },
            _ = exits.recv() => if let Some(status) = running.reap() {
                break Ok(status);
            },
            _ = ticks.tick() => if let Some(limit) = breach(request, &running, &mut disk) {
                break Err(limit);
            },
            () = &mut deadline => break Err(format!("the time limit of {:?}", limits.time)),
            _ = lifeline.read(&mut byte) => break Err(THE_HOST.into()),
            _ = terminate.recv() => break Err("SIGTERM".into()),
            _ = interrupt.recv() => break Err("SIGINT".into()),
            _ = hangup.recv() => break Err("SIGHUP".into()),
        }
    };
    drop(running);

    // This does not block, should an unconfined command have handed the pipe to a stranger.
    let mut rest = Vec::new();
    let _ = File::from(reader.into_nonblocking_fd()?).take(MEGABYTE).read_to_end(&mut rest);
    output.push(&rest);

    let (status, stopped_by) = match ending {
        Ok(status) if status == SIGNALLED + Signal::XFSZ.as_raw() || disk.ended_over_limit() => {
            (status.max(1), Some(disk_limit(limits)))
        }
        Ok(status) => (status, None),
        Err(limit) => (SIGNALLED + Signal::KILL.as_raw(), Some(limit)),
    };
    Ok(Outcome { status, output: output.into_text(), stopped_by, ..Outcome::default() })
}

/// Starts an early command, and waits for the host's word or its end. A line opens the gate.
fn hold(request: &Request, output: &PipeWriter) -> io::Result<(ProcessTree, PipeWriter)> {
    let (input, gate) = io::pipe()?;
    let running = ProcessTree::start(command(request, input.into(), output)?)?;
    io::stdin().read_line(&mut String::new())?;
    Ok((running, gate))
}

fn is_bad_script(error: &io::Error) -> bool {
    let has_nul = error.kind() == io::ErrorKind::InvalidInput && error.raw_os_error().is_none();
    has_nul || error.kind() == io::ErrorKind::ArgumentListTooLong
}

fn breach(request: &Request, running: &ProcessTree, disk: &mut Disk) -> Option<String> {
    let Limits { memory_mb, processes, .. } = request.limits;
    let members = running.members();
    let private_mounts = matches!(request.confinement, Confinement::Bubblewrap(_));
    let bubblewraps_own = if private_mounts { 2 } else { 0 };
    if members.count().saturating_sub(bubblewraps_own) > processes {
        return Some(format!("the limit of {processes} processes (sandbox.processes)"));
    }
    let in_files = if private_mounts { members.bytes_in_private_mounts() } else { 0 };
    if members.use_more_memory_than(memory_mb.saturating_mul(MEGABYTE).saturating_sub(in_files)) {
        return Some(format!("the memory limit of {memory_mb} MB (sandbox.memory_mb)"));
    }
    disk.is_over_limit(|| members.bytes_in_deleted_files()).then(|| disk_limit(&request.limits))
}

fn disk_limit(limits: &Limits) -> String {
    format!("the disk limit of {} MB (sandbox.disk_mb)", limits.disk_mb)
}

#[expect(unsafe_code, reason = "a session and limits are set between fork and exec")]
fn command(request: &Request, input: Stdio, output: &PipeWriter) -> io::Result<Command> {
    let mut command = match &request.confinement {
        Confinement::None => {
            let mut shell = Command::new(&request.shell);
            shell.envs(&request.env);
            shell
        }
        #[cfg(target_os = "linux")]
        Confinement::Landlock => super::linux::landlock::shell(request)?,
        #[cfg(target_os = "linux")]
        Confinement::Bubblewrap(program) => super::linux::bubblewrap::shell(program, request)?,
        #[cfg(not(target_os = "linux"))]
        _ => return Err(io::Error::other("it needs Linux")),
    };
    command.arg("-c");
    if request.is_early {
        command.arg(GATE).arg(&request.shell);
    }
    command.arg(&request.script).current_dir(&request.tree);
    command.stdin(input).stdout(output.try_clone()?).stderr(output.try_clone()?);
    if let Some(socket) = &request.stream {
        let stream = OwnedFd::from(UnixStream::connect(socket)?);
        command.stdin(stream.try_clone()?).stdout(stream);
    }

    let inherited = rustix::process::getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
    let largest_file = request.limits.disk_mb.saturating_mul(MEGABYTE).min(i64::MAX as u64);
    let exactly = |limit| Rlimit { current: Some(limit), maximum: Some(limit) };
    let prepare = move || {
        // A new session has no terminal to type into.
        rustix::process::setsid()?;
        rustix::process::setrlimit(Resource::Core, exactly(0))?;
        rustix::process::setrlimit(Resource::Fsize, exactly(largest_file.min(inherited)))?;
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        Ok(())
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(prepare) };
    Ok(command)
}

fn feed(text: Option<String>) -> io::Result<Stdio> {
    let Some(text) = text else { return Ok(Stdio::null()) };
    let (reader, writer) = io::pipe()?;
    let mut writer = pipe::Sender::from_owned_fd(OwnedFd::from(writer))?;
    // A command is free not to read its input.
    tokio::spawn(async move { writer.write_all(text.as_bytes()).await.ok() });
    Ok(reader.into())
}

/// An open file or socket that the host inherited would be a way out of any sandbox.
#[expect(unsafe_code, reason = "inherited descriptors have no owner to drop")]
fn close_inherited_files() -> io::Result<()> {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let open: Vec<i32> = fs::read_dir(folder)?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: this runs first in the process, when nothing owns a descriptor above 2.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}
