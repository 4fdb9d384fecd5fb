//! Counts what an external agent's commands spent, and holds the next one back for a spent budget
//! or a rate limit.

use super::signals;
use crate::{
    capabilities::capability::{Caller, Served},
    config::seconds,
    events::{Answer, Bill, Fault, Reason, Stop, Usage},
    model::Wait,
    session::Stopping,
};

/// The first wait for a limit that names no time. Each further one is twice as long.
const FIRST_WAIT_SECONDS: u64 = 30;
const MOST_WAITS: u32 = 8;

#[derive(Default)]
pub struct Pacing {
    /// The seconds to wait before the next command.
    due: Option<u64>,
    waits: u32,
    waited: u64,
}

/// Comes before a call is logged, so that a run which stops here resumes here.
pub async fn await_budget(at: &Caller<'_>) -> Stopping<()> {
    let Some(external) = &at.agent.external else { return Ok(()) };
    if external.is_apart && !external.has_gateway {
        // The host cannot know what a run will spend, only that something is left to spend.
        let least = Usage { output: 1, ..Usage::default() };
        drop(at.session.reserve(at.number, least, 0, None).await?);
    }
    Ok(at.session.recorder.remark(&external.disclosure)?)
}

impl Pacing {
    pub async fn await_turn(&mut self, at: &Caller<'_>) -> Stopping<()> {
        let session = at.session;
        await_budget(at).await?;
        let Some(due) = self.due.take() else { return Ok(()) };
        (self.waits, self.waited) = (self.waits + 1, self.waited.saturating_add(due));
        let (agent, most) = (&at.agent.identity.name, session.limits().external_wait_seconds);
        if self.waits > MOST_WAITS || self.waited > most {
            return Err(Stop::new(
                Reason::Infra,
                format!(
                    "{agent} is rate-limited for another {due} s. A dispatch waits at most \
                     {MOST_WAITS} times, and {most} s in all (limits.external_wait_seconds)."
                ),
                "wait until the limit lifts",
            ));
        }
        let (duration, reason) = (seconds(due), format!("{agent} reported a rate limit"));
        at.payer().note_wait(Wait { duration, reason, rate_limit: true });
        tokio::time::sleep(duration).await;
        Ok(())
    }

    /// Bills a command as one step. If it met a rate limit, the guest is told to run it again.
    pub fn meter(&mut self, mut answer: Answer) -> Served {
        let Answer::Ran { output, .. } = &answer else { return answer.into() };
        let signals = signals::read(output, jiff::Timestamp::now().as_second().unsigned_abs());
        if signals.limited {
            let unnamed = FIRST_WAIT_SECONDS << self.waits.min(MOST_WAITS);
            self.due = Some(signals.retry_after.unwrap_or(unnamed).max(1));
            answer = Answer::Fault(Fault::Unavailable(
                "the command met a rate limit; the host waits before it runs the next one".into(),
            ));
        }
        Served { bill: Some(Bill { usage: signals.usage, ..Bill::default() }), ..answer.into() }
    }
}
