//! `--detach`. The command starts itself again, and that child has the terminal until its preflight
//! has passed. So questions, errors and exit statuses are those of a run in the foreground.

use std::{
    env,
    fs::File,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    process::ExitCode,
    sync::{Arc, Once},
};

use rustix::{
    process::{Pid, Signal, getpid, getppid, kill_process, setsid},
    stdio::{dup2_stderr, dup2_stdin, dup2_stdout},
};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    Context, INTERRUPTED,
    context::{print, print_json, tell},
};
use crate::{
    error::{Doing, Result},
    store::IterId,
};

/// Has the id of the process that waits.
const PARENT: &str = "TRIUMVIR_DETACH_FROM";
const OUTPUT: &str = "detached.log";

/// In the parent, this gives the exit status. The child goes on with the command.
pub async fn fork(context: &mut Context) -> Result<Option<ExitCode>> {
    let named = env::var(PARENT).ok().and_then(|id| Pid::from_raw(id.parse().ok()?));
    let Some(parent) = named.filter(|_| named == getppid()) else { return wait().await.map(Some) };
    context.env.vars.remove(PARENT);
    let (json, once) = (context.json, Once::new());
    context.env.on_ready = Arc::new(move |id, folder| {
        // The run then stays in the foreground.
        once.call_once(|| {
            leave(parent, id, &folder.join(OUTPUT), json)
                .unwrap_or_else(|it| tell(&format!("warning: {it}")))
        });
    });
    Ok(None)
}

async fn wait() -> Result<ExitCode> {
    let kinds = [SignalKind::user_defined1(), SignalKind::interrupt(), SignalKind::terminate()];
    let [left, interrupt, terminate] = kinds.map(|kind| signal(kind).doing("watch for signals"));
    let (mut left, mut interrupt, mut terminate) = (left?, interrupt?, terminate?);
    let mut command = tokio::process::Command::new(env::current_exe().doing("find this program")?);
    command.args(env::args_os().skip(1)).env(PARENT, getpid().as_raw_nonzero().to_string());
    let mut child = command.spawn().doing("start the run")?;
    loop {
        tokio::select! {
            biased;
            _ = left.recv() => return Ok(ExitCode::SUCCESS),
            ended = child.wait() => {
                let code = ended.doing("wait for the run")?.code();
                return Ok(code.and_then(|it| it.try_into().ok()).unwrap_or(INTERRUPTED).into());
            }
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        // Not as SIGINT: the terminal may have sent that too, and a second one does not wait.
        if let Some(child) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            _ = kill_process(child, Signal::TERM);
        }
    }
}

fn leave(parent: Pid, id: &IterId, output: &Path, json: bool) -> Result<()> {
    let file = File::options().create(true).append(true).mode(0o600).open(output);
    let (file, nothing) =
        (file.doing("open the run's output")?, File::open("/dev/null").doing("open /dev/null")?);
    setsid().doing("leave the terminal")?;
    let pid = std::process::id();
    // Whoever started it may have stopped reading.
    _ = match json {
        true => print_json(&json!({
            "version": 1, "status": "RUNNING", "iter": id.to_string(),
            "branch": format!("iter/{id}"), "pid": pid, "output": output.to_string_lossy(),
        })),
        false => print(&format!(
            "iter/{id} goes on as process {pid}, and writes to {}\nNext: triumvir watch {id}\n",
            output.display()
        )),
    };
    dup2_stdin(&nothing)
        .and(dup2_stdout(&file))
        .and(dup2_stderr(&file))
        .doing("leave the terminal")?;
    if getppid() == Some(parent) {
        _ = kill_process(parent, Signal::USR1);
    }
    Ok(())
}
