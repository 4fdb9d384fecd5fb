//! Enrols the Builder, the Warden and the Judge only when a case needs them, as most runs have none.

use std::sync::Arc;

use super::{cases::is_ready_for, opening::session_notes};
use crate::{
    agents::{LoadedAgent, Post, Roster},
    context::{HostContext, Options},
    error::Result,
    events::{Route, Stage},
    session::{Session, SessionSettings, settings::opened},
};

fn reopen(session: &mut Session, settings: SessionSettings) -> Result<()> {
    session.record(opened(&settings)?)?;
    let notes = session.recorder.read(|state| session_notes(&settings, &state.work, None));
    session.settings = Arc::new(settings);
    notes.into_iter().try_for_each(|note| session.recorder.remark(note))
}

/// A session's agents are fixed, so more of them take a new one.
pub fn enrol_for_cases(
    host: &HostContext,
    session: &mut Session,
    stages: &mut Vec<Stage>,
    options: &Options,
) -> Result<()> {
    let has_proofs = session.recorder.read(|state| !state.docket.unchecked.is_empty());
    if has_proofs && session.resources.sandbox.is_none() {
        let mut settings = (*session.settings).clone();
        session.resources.allow_commands(host, &mut settings, options)?;
        return reopen(session, settings);
    }
    let case = session.recorder.read(|state| state.docket.next().cloned());
    let Some(case) = case.filter(|case| !is_ready_for(session, case, stages)) else {
        return Ok(());
    };
    let (earlier, mut settings) = (Arc::clone(&session.settings), (*session.settings).clone());
    let mut roster = Roster::new(host, &earlier.project, &earlier.limits, earlier.offline)?;
    roster.for_workers = earlier.nats.is_some();
    roster.fill(&case.agent, Post::Task)?;
    if case.route == Route::Builder && stages.is_empty() {
        for agent in &earlier.stages {
            stages.push(Stage { agent: agent.clone(), role: roster.fill(agent, Post::Stage)? });
        }
    }
    roster.check_prices(&settings.limits)?;
    settings.models.extend(roster.models().into_iter().filter(|it| !earlier.models.contains(it)));
    settings.posts.extend(roster.contested(&session.id)?);
    let runs_commands =
        case.route != Route::Judge || roster.agents.values().any(LoadedAgent::runs_commands);
    if runs_commands && session.resources.sandbox.is_none() {
        session.resources.allow_commands(host, &mut settings, options)?;
    }
    for (name, agent) in roster.agents {
        super::opening::keep_plugin(session, &agent.plugin)?;
        let agent = session.resources.agents.entry(name.clone()).or_insert(agent);
        settings.agents.insert(name, agent.identity.clone());
    }
    session.resources.check_reach()?;
    reopen(session, settings)
}
