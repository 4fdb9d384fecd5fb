//! Runs each step in this process.

use futures_util::future::BoxFuture;

use super::{
    Executor,
    dispatch::{Started, carry_out},
};
use crate::{
    agents::LoadedAgent,
    capabilities::Place,
    checks::{Candidate, Check, Evidence},
    session::{Session, Stopping, Worktree},
};

pub struct Local;

impl Executor for Local {
    fn is_local(&self) -> bool {
        true
    }

    fn dispatch<'a>(
        &'a self,
        session: &'a Session,
        _: &'a str,
        started: Started,
        agent: &'a LoadedAgent,
        place: Option<Place<'a>>,
    ) -> BoxFuture<'a, Stopping<()>> {
        Box::pin(async {
            carry_out(session, started, agent, place, &mut String::new()).await.map(drop)
        })
    }

    fn check<'a>(
        &'a self,
        session: &'a Session,
        _: &'a str,
        check: &'a dyn Check,
        worktree: &'a mut Worktree,
        candidate: &'a Candidate,
    ) -> BoxFuture<'a, Stopping<Evidence>> {
        check.run(session, worktree, candidate)
    }
}
