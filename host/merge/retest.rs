//! Checks the commit that a merge would land, with the excuses of the base as it is now.

use std::sync::Arc;

use crate::{
    checks::{
        self, Candidate,
        clean::{self, Checkout},
        same_code,
    },
    config::REPOSITORY_FILE,
    context::{HostContext, Options},
    error::{Error, Result},
    events::{Event, Proposal, Rules},
    session::Session,
    state::{Ending, State, run_of},
    text,
};

/// Gets the sandbox and the consent to setup, unless this very code has passed its clean checks.
pub fn equip(
    host: &HostContext,
    session: &mut Session,
    proposal: &Proposal,
    options: &Options,
) -> Result<bool> {
    let (repo, state) = (host.repo()?, session.recorder.read(State::clone));
    let mut settings = (*session.settings).clone();
    let mut stands = !proposal.rebased && proposal.onto == state.start;
    for check in settings.rules.checks.iter() {
        let run = run_of(&state.verified, check).filter(|run| stands && !run.is_red());
        stands = run.map_or(Ok(false), |run| same_code(session, &run.commit, &proposal.tip))?;
    }
    if stands {
        return Ok(false);
    }
    // The commands are fixed at the start, unless the user has since committed others.
    let (today, since) = (&host.config.project, repo.diffs().paths(&state.start, &proposal.onto)?);
    if today.test.is_some() && since.iter().any(|path| path == REPOSITORY_FILE) {
        let project = &mut settings.project;
        (project.setup, project.test) = (today.setup.clone(), today.test.clone());
        project.junit.clone_from(&today.junit);
        settings.checks = host.config.commands();
        checks::enlist(&mut settings, &state.work.validation);
    }
    if settings.project.test.is_some() || !settings.checks.is_empty() {
        session.resources.allow_commands(host, &mut settings, options)?;
    }
    session.settings = Arc::new(settings);
    Ok(true)
}

pub async fn run(host: &HostContext, session: &Session, proposal: &Proposal) -> Result<()> {
    let (id, base, mut checkout) = (&session.id, &proposal.base, Checkout::new(session)?);
    let gates = &session.settings.rules.checks;
    // They have yet to run on an iteration that stopped, and on the caller's own commits.
    let is_unproved =
        session.recorder.read(|it| it.ending != Ending::Done || it.tip != proposal.tip);
    let last: Vec<_> = clean::last().filter(|_| is_unproved).collect();
    for check in gates.iter().chain(&last) {
        let mut candidate = session
            .recorder
            .read(|state| Candidate::onto(state, check, &proposal.onto, &proposal.commit));
        // Another command need not count its tests.
        candidate.footing.has_counted &=
            session.recorder.read(|state| state.settings.project.test == session.project().test);
        let tested = host.env.interrupt.run_until_cancelled(checkout.run(check, &candidate)).await;
        session.wait_until_idle().await?;
        let tests = tested.ok_or_else(Error::interrupted)?.map_err(|stop| {
            let fix = stop.next.clause(&format!("merge {id}"));
            Error::refused(format!("the retest could not run. {}", stop.says), fix)
        })?;
        let gist = (tests.is_red() && gates.contains(check))
            .then(|| text::head_and_tail(&tests.gist, 1_000));
        session.record(Event::Retested { check: check.clone(), tests })?;
        if let Some(gist) = gist {
            return Err(Error::refused(
                format!("the {} on iter/{id} as merged into {base}. {gist}", Rules::fails(check)),
                format!("commit a fix on iter/{id} or on {base}, then merge again"),
            ));
        }
    }
    Ok(())
}
