//! Proves that the project's commands can run in the sandbox, before any model is paid.

mod checkout;
mod doctor;
mod fault;
mod hosts;
mod tools;
mod trial;

pub use doctor::{Diagnosis, Health, check_up};
pub use hosts::propose_hosts;
pub use trial::{Trial, trial};

use crate::{
    checks::baseline::{self, Start},
    events::{Reason, Stop},
    pipeline::hooks,
    session::{Command, Session, Stopping, Worktree, failure},
};

/// Something that keeps a run from starting.
pub struct Fault {
    /// The check that cannot run. Without one, it is setup, a service or a hook.
    pub check: Option<String>,
    pub stop: Stop,
}

/// Takes the baselines, and stops if a command cannot run. With `goes_on`, that is only noted.
pub async fn prove(session: &Session, worktree: &mut Worktree, goes_on: bool) -> Stopping<()> {
    let mut faults = Vec::new();
    find_faults(session, worktree, goes_on, &mut faults).await?;
    let mut faults = faults.into_iter().map(|fault| fault.stop);
    let Some(first) = faults.next() else { return Ok(()) };
    for Stop { says, next, .. } in faults {
        let says = says.lines().next().unwrap_or_default();
        session.recorder.remark(format!("{says} To mend that too, {}.", next.lead))?;
    }
    Err(first)
}

/// A check that has a fault gets no baseline, so the next session tries it again.
async fn find_faults(
    session: &Session,
    worktree: &mut Worktree,
    goes_on: bool,
    faults: &mut Vec<Fault>,
) -> Stopping<()> {
    let start = Start::prepare(session, worktree).await?;
    if !goes_on {
        try_services(session, worktree).await?;
    }
    for check in baseline::missing(session) {
        let run = baseline::run(session, worktree, &check, &start.commit).await?;
        let verdict = fault::judge(session, &start, &check, &run)?;
        let stop = match verdict.stop {
            _ if goes_on => None,
            None => checkout::is_tested_instead(session, worktree, &check, &run).await?,
            stop => stop,
        };
        if let Some(stop) = stop {
            faults.push(Fault { check: Some(check), stop });
            continue;
        }
        start.record(session, worktree, check, run.tests).await?;
        verdict.notes.into_iter().try_for_each(|note| session.recorder.remark(note))?;
    }
    if !goes_on {
        let stop = hooks::trial(session, worktree).await.err();
        faults.extend(stop.map(|stop| Fault { check: None, stop }));
    }
    Ok(())
}

async fn try_services(session: &Session, worktree: &mut Worktree) -> Stopping<()> {
    if session.settings.services.is_empty() {
        return Ok(());
    }
    let command =
        Command { script: "true", seconds: session.limits().test_seconds, ..Command::default() };
    let outcome = worktree.run(session, command).await?;
    let next = match &outcome.output {
        _ if outcome.status == 0 => return Ok(()),
        said if said.starts_with("bwrap:") => {
            "run Triumvir as a plain user, or allow user namespaces: as root, a service needs one \
             for a user id other than 0"
        }
        _ => {
            "correct it under [services] in triumvir.toml; `triumvir sandbox --services -- true` tries it"
        }
    };
    Err(Stop::new(Reason::Infra, failure("The start of the services", &outcome), next))
}
