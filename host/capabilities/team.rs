//! How a call changes what the team shares: through one event, whose fold gives the answer.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::capability::Caller;
use crate::{
    error::{Error, Result},
    events::{Answer, Change, Event},
    session::Recorder,
    state::{Outcome, State},
};

/// The call that a dispatch is in.
pub struct TeamCall<'d> {
    recorder: &'d Recorder,
    dispatch: u32,
    /// The dispatch's task, which is its address.
    pub task: String,
}

impl<'d> TeamCall<'d> {
    pub fn new(at: &Caller<'d>) -> Self {
        let (recorder, dispatch) = (&at.session.recorder, at.number);
        let task = recorder.read(|state| state.dispatches[dispatch as usize].task.clone());
        Self { recorder, dispatch, task }
    }

    /// True only after a crash: the change is in the log, and its answer is not.
    pub fn is_recorded(&self) -> bool {
        self.outcome().is_some()
    }

    pub fn event(&self, state: &State, change: Change) -> Event {
        Event::Shared { dispatch: self.dispatch, seq: self.seq(state), change: Box::new(change) }
    }

    /// Makes the change, unless it has been made, and waits for its answer.
    pub async fn make(&self, change: Change) -> Result<Answer> {
        if !self.is_recorded() {
            self.record(change)?;
        }
        self.answer().await
    }

    /// The answer to the recorded change, once there is one.
    pub async fn answer(&self) -> Result<Answer> {
        let mut waiting = None;
        loop {
            let deadline = match self.outcome() {
                Some(Outcome::Answered(answer)) => return Ok(answer),
                Some(Outcome::Waiting { deadline }) => deadline,
                None => return Err(Error::unexpected("a call to the team has no outcome")),
            };
            let Some((waker, until)) = &waiting else {
                let left = Duration::from_millis(deadline.saturating_sub(self.now()));
                waiting = Some((self.recorder.wakers.of(&self.task), Instant::now() + left));
                continue;
            };
            if timeout_at(*until, waker.notified()).await.is_err() {
                self.record(Change::Expire { now: deadline })?;
            }
        }
    }

    /// On the iteration's running clock.
    pub fn now(&self) -> u64 {
        self.recorder.read(|state| state.millis.unsigned_abs())
    }

    fn seq(&self, state: &State) -> u32 {
        state.dispatches[self.dispatch as usize].calls.saturating_sub(1)
    }

    fn outcome(&self) -> Option<Outcome> {
        let call = |state: &State| (self.dispatch, self.seq(state));
        self.recorder.read(|state| state.shared.outcome(&self.task, call(state)).cloned())
    }

    fn record(&self, change: Change) -> Result<()> {
        let change = self.recorder.secrets.scrub(change)?;
        self.recorder.note(self.recorder.read(|state| self.event(state, change)))
    }
}
