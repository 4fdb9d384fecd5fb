//! The one seam of the review loop: a dispatch or a test step runs here, or on a worker.
//!
//! A worker runs the step with the same code, on a scratch log and a copy of the commits. Whenever
//! it needs the budget or the team, and at the end, it sends its new calls and answers together
//! with the files that they left. The coordinator checks and records both at once. So the log is
//! always one that a crash could have left, and any worker, or this machine, can resume from it.

mod job;
mod messages;
mod pool;
mod verifier;

use std::collections::BTreeSet;

use super::dispatch::Started;
use crate::{
    agents::Member,
    capabilities::Place,
    error::{Error, Result},
    events::{Call, Event, Remote, Tests, Usage, Writes},
    model::Price,
    session::{Desk, Reservation, Stopping, Worktree},
    worker::Uplink,
};
pub use job::MOST_KNOWN;
use job::{Commission, Step};
pub use messages::{Ask, Dispatch, Ending, Entry, Files, Job, Request, Work};
use pool::Crew;
use verifier::Witness;

/// The part that this process plays.
pub enum Site {
    Alone,
    Coordinator(Box<Crew>),
    Worker(Uplink),
}

impl Desk {
    pub fn has_workers(&self) -> bool {
        matches!(self.kit.site, Site::Coordinator(_))
    }

    /// Makes a worktree ready for a new dispatch. For one on a worker, nothing is checked out here.
    pub async fn lay_out(&self, worktree: &mut Worktree, rev: &str, head: &str) -> Stopping<()> {
        if !self.has_workers() {
            return self.show(worktree, rev, head).await;
        }
        worktree.touch();
        Ok(worktree.slot.vacate()?)
    }

    /// Runs a unit's dispatch to its end.
    pub async fn dispatch_step(
        &self,
        unit: &str,
        started: Started,
        member: &Member,
        mut place: Option<Place<'_>>,
    ) -> Stopping<()> {
        let Site::Coordinator(crew) = &self.kit.site else {
            return self.carry_out(started, member, place, &mut String::new()).await.map(drop);
        };
        let (dispatch, writes) = (started.number, member.identity.role.writes() != Writes::Nothing);
        let ticked_plan = place.as_mut().and_then(|place| place.ticked_plan.take());
        let witness = Witness::new(self, member, started)?;
        // The rest is for a dispatch that an earlier session began on this machine.
        if witness.waiting().is_some_and(|call| !can_be_served_again(call)) {
            let error = "it was cut off here, and starts again on a worker".into();
            return Ok(self.record(Event::Failed { dispatch, error })?);
        }
        let mut files = None;
        if let Some(Place { worktree, head, .. }) = place {
            if writes && !worktree.slot.is_new() {
                let news = Remote::Mirrored { tree: worktree.slot.snapshot().await? };
                self.record(Event::Remote { unit: unit.into(), news })?;
                self.lay_out(worktree, &head, &head).await?;
            }
            let saved = self.recorder.read(|state| state.units.get(unit)?.saved.clone());
            let tree =
                self.repo()?.trees().id(saved.as_ref().filter(|_| writes).unwrap_or(&head))?;
            let commit = match tree == self.repo()?.trees().id(&head)? {
                true => head.clone(),
                false => self.keepsake(&tree, &head, "Work in progress")?,
            };
            files = Some(messages::Files { commit, head, ticked_plan });
        }
        let step = Step::Dispatch(Box::new(witness));
        Box::pin(crew.send(Commission::new(self, crew, unit, files, step))).await.map(drop)
    }

    /// Tests a unit's candidate.
    pub async fn test_step(
        &self,
        unit: &str,
        worktree: &mut Worktree,
        commit: &str,
        excused: BTreeSet<String>,
    ) -> Stopping<Tests> {
        let (Site::Coordinator(crew), Some(_)) = (&self.kit.site, &self.project().test) else {
            return self.test(worktree, commit, &excused).await;
        };
        let files =
            messages::Files { commit: commit.into(), head: commit.into(), ticked_plan: None };
        let step = Step::Test { excused };
        let tests =
            Box::pin(crew.send(Commission::new(self, crew, unit, Some(files), step))).await?;
        Ok(tests.ok_or_else(|| Error::unexpected("a worker's tests have no result"))?)
    }

    /// Reserves the most that a model call can cost. On a worker, both budgets must allow it.
    pub async fn reserve(
        &self,
        dispatch: u32,
        mut worst: Usage,
        price: Option<Price>,
    ) -> Stopping<Reservation<'_>> {
        if let Site::Worker(uplink) = &self.kit.site {
            worst.output = worst.output.min(uplink.ask(self, Ask::Reserve { worst }).await?);
        }
        self.budget.reserve(&self.recorder, self.limits(), dispatch, worst, price).await
    }

    /// On a worker, has the coordinator record a reply that was paid for.
    pub async fn check_in(&self) -> Result<()> {
        match &self.kit.site {
            Site::Worker(uplink) => uplink.ask(self, Ask::Record).await,
            _ => Ok(()),
        }
    }
}

/// Whether a call that has no answer yet can have left the files in doubt.
pub fn can_be_served_again(call: &Call) -> bool {
    !matches!(call, Call::Exec { .. } | Call::Write { .. } | Call::Remove { .. })
}
