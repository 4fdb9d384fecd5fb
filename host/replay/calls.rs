//! Recorded dispatches. The guest runs again and must make the same calls; it gets the recorded
//! answers, while its writes and commands really happen.

use super::{
    Checked, Divergence, saved_commit,
    walk::{Walk, damaged},
};
use crate::{
    capabilities::{Caller, Effect, Handlers, Place, effect, in_full},
    error::{Error, Result},
    events::{
        AcpCall, Answer, Blob, Call, Carrier, Cause, ExecCall, Fault, FileCall, Identity, Report,
    },
    runtime::{Failure, Guest, Turn},
    text,
};

pub struct Playing {
    pub unit: String,
    agent: String,
    guest: Guest,
    carrier: Carrier,
    /// Its worktree, if it has one, and the commit that is HEAD there.
    place: Option<(String, String)>,
    /// The call that waits for its answer.
    call: Option<Call>,
    /// The answer that the guest has yet to get.
    answer: Option<Answer>,
    /// They abridge its calls as the run did.
    handlers: Handlers,
}

impl Playing {
    async fn next(&mut self) -> Checked<Turn> {
        match self.call {
            Some(_) => Err(damaged("a call has no answer").into()),
            None => Ok(match self.guest.next(self.answer.take()).await {
                Turn::Call(call) => Turn::Call(self.handlers.take(&call)?.call().clone()),
                ended => ended,
            }),
        }
    }
}

fn not_running(dispatch: u32) -> Error {
    damaged(format!("dispatch {dispatch} is not running"))
}

fn describe(turn: &Turn) -> String {
    match turn {
        Turn::Call(call) => format!("{} {}", call.name(), serde_json::json!(call)),
        Turn::Ended(Ok(report)) => format!("the report {}", serde_json::json!(report)),
        Turn::Ended(Err(why)) => format!("no report: {why}"),
    }
}

fn diverged(what: String, recorded: Turn, actual: &Turn) -> Checked {
    Err(Divergence::new(what, describe(&recorded), describe(actual)).into())
}

impl Walk<'_> {
    pub fn dispatched(
        &mut self,
        dispatch: u32,
        unit: &str,
        identity: &Identity,
        carrier: &Blob<Carrier>,
        place: Option<(String, String)>,
        started: i64,
    ) -> Result<()> {
        let (session, carrier) = (&self.pipeline.session, self.blobs.get(carrier)?);
        let agent = session.agent(&identity.name).ok().filter(|agent| agent.identity == *identity);
        let agent = agent
            .ok_or_else(|| damaged(format!("it lacks the component of `{}`", identity.name)))?;
        let guest = Guest::start(&agent.compiled, &carrier, session.limits(), started);
        let (unit, agent) = (unit.into(), identity.name.clone());
        let (call, answer, handlers) = (None, None, Handlers::default());
        let playing = Playing { unit, agent, guest, carrier, place, call, answer, handlers };
        self.playing.insert(dispatch, playing);
        Ok(())
    }

    pub async fn called(&mut self, dispatch: u32, call: &Blob<Call>) -> Checked {
        let recorded = self.blobs.get(call)?;
        let playing = self.playing.get_mut(&dispatch).ok_or_else(|| not_running(dispatch))?;
        match playing.next().await? {
            Turn::Call(call) if call == recorded => playing.call = Some(call),
            turn => {
                let what = format!("a call by {}", playing.agent);
                return diverged(what, Turn::Call(recorded), &turn);
            }
        }
        self.result.matched.calls += 1;
        Ok(())
    }

    pub async fn returned(&mut self, dispatch: u32, answer: &Blob<Answer>) -> Checked {
        let answer = self.blobs.get(answer)?;
        let mut playing = self.playing.remove(&dispatch).ok_or_else(|| not_running(dispatch))?;
        let call = playing.call.take().ok_or_else(|| damaged("an answer has no call"))?;
        let is_external = self.pipeline.session.agent(&playing.agent)?.identity.external;
        match (call.read(), &answer) {
            (command, _)
                if is_external && (command.is_some() || call.read::<AcpCall>().is_some()) =>
            {
                self.assume(format!("what the external agent {} ran", playing.agent));
                self.unsettled.insert(playing.unit.clone());
            }
            (Some(ExecCall::Exec { script, .. }), Answer::Fault(Fault::Interrupted(_))) => {
                self.cut_off(&playing, &script).await?
            }
            (_, Answer::Fault(_)) => {}
            (Some(ExecCall::Exec { script, stdin, timeout_seconds }), _) => {
                let what = format!("{}'s command `{}`", playing.agent, text::short(&script, 200));
                let here = self.pipeline.session.slots.to_string_lossy().into_owned();
                let moved = |text: String| text.replace(&self.recording.worktrees, &here);
                let (script, stdin) = (moved(script), stdin.map(moved));
                let call = Call::new(ExecCall::Exec { script, stdin, timeout_seconds });
                same_effect(what, &answer, self.perform(dispatch, &playing, &call).await?)?;
                self.result.matched.commands += 1;
            }
            (None, _) if effect(&call) == Effect::Files => {
                let what = match call.read() {
                    Some(FileCall::Write { path, .. } | FileCall::Remove { path }) => {
                        format!("{}'s change to `{}`", playing.agent, text::short(&path, 200))
                    }
                    _ => format!("{}'s `{}`", playing.agent, text::short(call.name(), 80)),
                };
                same_effect(what, &answer, self.perform(dispatch, &playing, &call).await?)?;
            }
            _ => {}
        }
        let answer = in_full(answer, &playing.carrier, &self.blobs);
        self.playing.insert(dispatch, Playing { answer: Some(answer), ..playing });
        Ok(())
    }

    /// Serves a call as a run would, with all the same checks.
    async fn perform(&mut self, dispatch: u32, playing: &Playing, call: &Call) -> Checked<Answer> {
        let (session, mut handlers) = (&self.pipeline.session, Handlers::default());
        let place = match playing.place.clone() {
            Some((slot, head)) => Some(Place {
                worktree: self.worktrees.get(session, Some(&slot))?,
                head,
                ticked_plan: None,
            }),
            None => None,
        };
        let agent = session.agent(&playing.agent)?;
        let mut caller = Caller::new(session, agent, dispatch, &playing.carrier, place);
        let mut pending = handlers.take(call)?;
        pending.prepare(&mut caller).await?;
        Ok(pending.serve(&mut caller).await?.answer)
    }

    /// Nothing can stop a command at the same point again, so this takes the tree that was saved.
    async fn cut_off(&mut self, playing: &Playing, script: &str) -> Checked {
        let saved =
            self.saved.get(&playing.unit).and_then(|name| saved_commit(&self.recording.repo, name));
        let (saved, (slot, head)) = saved
            .zip(playing.place.as_ref())
            .ok_or_else(|| damaged("it lacks the tree that a cut-off command left"))?;
        let session = &self.pipeline.session;
        let worktree = self.worktrees.get(session, Some(slot))?;
        worktree.touch();
        worktree.show(session, &saved, head).await?;
        self.assume(format!("what the cut-off command `{}` left", text::short(script, 80)));
        Ok(())
    }

    pub async fn reported(&mut self, dispatch: u32, recorded: &Report) -> Checked {
        let mut playing = self.playing.remove(&dispatch).ok_or_else(|| not_running(dispatch))?;
        match playing.next().await? {
            Turn::Ended(Ok(report)) if report == *recorded => self.result.matched.reports += 1,
            turn => {
                let what = format!("{}'s report", playing.agent);
                return diverged(what, Turn::Ended(Ok(recorded.clone())), &turn);
            }
        }
        Ok(())
    }

    /// A guest that failed by itself must fail again. One that the host ended is ended here too.
    pub async fn failed(&mut self, dispatch: u32, cause: Cause, error: &str) -> Checked {
        let mut playing = self.playing.remove(&dispatch).ok_or_else(|| not_running(dispatch))?;
        if playing.call.as_ref().is_some_and(|call| effect(call) == Effect::Files) {
            self.unsettled.insert(playing.unit);
        } else if matches!(cause, Cause::Trap | Cause::NoVerdict) {
            match playing.next().await? {
                Turn::Ended(Err(_)) => {}
                Turn::Ended(Ok(report)) if !report.status.fits(playing.carrier.role) => {}
                turn => {
                    let recorded = Turn::Ended(Err(Failure::new(cause, error.into())));
                    return diverged(format!("{}'s end", playing.agent), recorded, &turn);
                }
            }
        }
        Ok(())
    }
}

/// Output is not compared: it holds times and paths.
fn same_effect(what: String, recorded: &Answer, actual: Answer) -> Checked {
    let gist = |answer: &Answer| match answer {
        Answer::Ran { status, .. } => format!("exit status {status}"),
        Answer::Nothing => "it succeeds".into(),
        other => serde_json::json!(other).to_string(),
    };
    let (expected, found) = (gist(recorded), gist(&actual));
    if expected == found {
        return Ok(());
    }
    let output = if let Answer::Ran { output, .. } = actual { Some(output) } else { None };
    Err(Divergence { output, ..Divergence::new(what, expected, found) }.into())
}
