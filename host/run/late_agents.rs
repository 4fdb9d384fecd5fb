//! Enrols the Builder, the Warden and the Judge only when a case needs them, as most runs have none.

use std::sync::Arc;

use super::{Options, Run, opening::session_notes};
use crate::{
    agents::{Post, Roster},
    context::Host,
    error::{Doing, Result},
    events::{Event, Route, Session, Stage},
    records::Summary,
    session::Desk,
    state::Case,
};

impl Desk {
    pub fn is_ready_for(&self, case: &Case, stages: &[Stage]) -> bool {
        self.is_staffed(&case.agent)
            && (case.route == Route::Judge || self.kit.sandbox.is_some())
            && (case.route != Route::Builder || stages.len() == self.session.stages.len())
    }

    fn reopen(&mut self, session: Session) -> Result<()> {
        self.record(Event::Opened { session: Box::new(session.clone()) })?;
        let notes = self.recorder.read(|state| session_notes(&session, &state.work, None));
        self.session = Arc::new(session);
        notes.into_iter().try_for_each(|note| self.recorder.remark(note))
    }
}

impl Host {
    /// Runs round after round: one ends when there are cases to hear, and the next begins with them.
    pub async fn see_through(
        &self,
        mut desk: Desk,
        mut stages: Vec<Stage>,
        options: &Options,
    ) -> Result<Summary> {
        loop {
            let summoned = self.summon(&mut desk, &mut stages, options);
            let run = Run::new(desk, stages.clone());
            if let Err(error) = summoned {
                return run.conclude(Some(error.into())).await;
            }
            // As a task, the scheduler shares a thread with the units that it wakes.
            let (own, interrupt) = (Arc::clone(&run), self.around.interrupt.clone());
            let round = tokio::spawn(async move { own.complete(&interrupt).await });
            if let Some(summary) = round.await.doing("finish the iteration")?? {
                return Ok(summary);
            }
            desk = Arc::into_inner(run).ok_or("it is in use").doing("begin a new round")?.desk;
        }
    }

    /// A session's agents are fixed, so more of them take a new one.
    fn summon(&self, desk: &mut Desk, stages: &mut Vec<Stage>, options: &Options) -> Result<()> {
        let has_proofs = desk.recorder.read(|state| !state.docket.unchecked.is_empty());
        if has_proofs && desk.kit.sandbox.is_none() {
            let mut session = (*desk.session).clone();
            self.equip_for_commands(&mut desk.kit, &mut session, options)?;
            return desk.reopen(session);
        }
        let case = desk
            .recorder
            .read(|state| state.docket.holding().or(state.docket.open.first()).cloned());
        let Some(case) = case.filter(|case| !desk.is_ready_for(case, stages)) else {
            return Ok(());
        };
        let (earlier, mut session) = (Arc::clone(&desk.session), (*desk.session).clone());
        let mut roster = Roster::new(self, &earlier.project, earlier.offline)?;
        roster.for_workers = earlier.nats.is_some();
        roster.fill(&case.agent, Post::Task)?;
        if case.route == Route::Builder && stages.is_empty() {
            for agent in &earlier.stages {
                stages.push(Stage { agent: agent.clone(), role: roster.fill(agent, Post::Stage)? });
            }
        }
        if session.limits.dollars.is_some() {
            roster.check_prices()?;
        }
        session
            .models
            .extend(roster.models().into_iter().filter(|it| !earlier.models.contains(it)));
        session.posts.extend(roster.contested(&desk.id)?);
        let runs_commands =
            case.route != Route::Judge || roster.members.values().any(|member| member.grant.exec);
        if runs_commands && desk.kit.sandbox.is_none() {
            self.equip_for_commands(&mut desk.kit, &mut session, options)?;
        }
        for (name, member) in roster.members {
            desk.recorder.blobs.put_bytes(&member.plugin.digest, &member.plugin.bytes)?;
            let member = desk.kit.members.entry(name.clone()).or_insert(member);
            session.agents.insert(name, member.identity.clone());
        }
        desk.reopen(session)
    }
}
