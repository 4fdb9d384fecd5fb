//! One running CLI: its start, its turns and its end.

use std::{path::PathBuf, time::Duration};

use agent_client_protocol::{
    Error as Refused, ErrorCode,
    v1::schema::{RequestPermissionOutcome, RequestPermissionResponse},
};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value;
use tokio::{
    sync::{mpsc, oneshot},
    time::{MissedTickBehavior, timeout},
};

use super::{
    Event as Next,
    home::Home,
    link::{Heard, Link},
    permission,
    steps::Steps,
    tools::Call,
};
use crate::{
    capabilities::{Caller, exec::MOST_TOKENS},
    error::Result,
    events::{Act, Bill, Event, Fault, Steer, Usage},
    sandbox::{Outcome, Running, was_killed},
    session::{Stopping, killed},
    text,
};

/// How often steers and the proxy's refusals are looked for.
const TICK: Duration = Duration::from_secs(1);
/// For a CLI to end its turn, and again to save its conversation and exit.
pub const GRACE: Duration = Duration::from_secs(2);
/// Of each text in a step.
const STEP_CHARS: usize = 4_000;

pub struct Cli {
    pub link: Link,
    pub heard: mpsc::UnboundedReceiver<Heard>,
    pub process: Running,
    pub home: Home,
    pub tree: PathBuf,
    pub has_web: bool,
    pub turn: Turn,
    pub steps: Steps,
    /// The number of the last steer that it has had.
    pub steered: u32,
    pub acts: u64,
}

pub enum Turn {
    Idle,
    Running,
    /// It was told to stop, so that it can be told more.
    Cancelled,
    Calling(oneshot::Sender<CallToolResult>),
}

/// Why a CLI must be ended.
pub enum Broken {
    Refused(Refused),
    Limit(String),
}

impl Cli {
    /// The caller's steers go with it.
    pub async fn prompt(&mut self, at: &Caller<'_>, mut text: String) -> Result<()> {
        for steer in at.new_steers(self.steered).await? {
            text = format!("{text}\n\n{}:\n\n{}", Steer::ABOUT, steer.text);
            self.steered = steer.number;
            self.steps.new.push(Act::Heard { steer });
        }
        self.home.take_verdict();
        self.link.prompt(text);
        self.turn = Turn::Running;
        Ok(())
    }

    /// Whether it was waiting for one.
    pub fn answer(&mut self, content: String, is_error: bool) -> bool {
        match std::mem::replace(&mut self.turn, Turn::Running) {
            Turn::Calling(call) => {
                let result = if is_error { CallToolResult::error } else { CallToolResult::success };
                _ = call.send(result(vec![ContentBlock::text(content)]));
                return true;
            }
            other => self.turn = other,
        }
        false
    }

    /// Until the guest has something to do.
    pub async fn listen(&mut self, at: &Caller<'_>) -> Stopping<Result<Next, Broken>> {
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let next = tokio::select! {
                Some(heard) = self.heard.recv() => self.hear(at, heard).await?,
                _ = ticks.tick() => {
                    if !at.new_steers(self.steered).await?.is_empty() {
                        self.link.cancel();
                        self.turn = Turn::Cancelled;
                    }
                    None
                }
            };
            self.record(at)?;
            let most = at.session.limits().dispatch_calls;
            match next {
                _ if self.acts > most => {
                    return Ok(Err(Broken::Limit(format!(
                        "the limit of {most} steps (limits.dispatch_calls)"
                    ))));
                }
                Some(next) => return Ok(next.map_err(Broken::Refused)),
                None => {}
            }
        }
    }

    async fn hear(
        &mut self,
        at: &Caller<'_>,
        heard: Heard,
    ) -> Result<Option<Result<Next, Refused>>> {
        let is_cancelled = matches!(self.turn, Turn::Cancelled);
        match heard {
            Heard::Update(update) => self.steps.take(*update),
            Heard::Asks(request, responder) => {
                let call = self.steps.advance(request.tool_call, true);
                let denial = permission::judge(at.agent, &self.tree, self.has_web, &call).err();
                let outcome = match is_cancelled {
                    true => RequestPermissionOutcome::Cancelled,
                    false => permission::choose(&request.options, denial.is_none()),
                };
                self.record(at)?;
                if let Some(denial) = denial {
                    self.acts += 1;
                    at.session.record(Event::Denied { dispatch: Some(at.number), denial })?;
                }
                _ = responder.respond(RequestPermissionResponse::new(outcome));
            }
            Heard::Calls(call) if is_cancelled || call.answer.is_closed() => {}
            Heard::Calls(Call { name, arguments, answer }) => {
                self.steps.end_message();
                self.turn = Turn::Calling(answer);
                return Ok(Some(Ok(Next::Called { name, arguments })));
            }
            Heard::Ended(ended) => {
                self.end_turn(at, ended.as_ref().unwrap_or(&Value::Null)).await?;
                // Some CLIs answer a cancelled turn with an error.
                if is_cancelled && self.process.is_running() {
                    self.prompt(at, "You were stopped in order to hear this. Then go on.".into())
                        .await?;
                    return Ok(None);
                }
                return Ok(Some(ended.map(|ended| Next::Ended {
                    reason: text::short(ended["stopReason"].as_str().unwrap_or_default(), 40),
                    text: std::mem::take(&mut self.steps.last_words),
                    verdict: self.home.take_verdict(),
                })));
            }
        }
        Ok(None)
    }

    /// Without the gateway, a turn is one step, with the tokens that the CLI names.
    async fn end_turn(&mut self, at: &Caller<'_>, ended: &Value) -> Result<()> {
        self.steps.end_message();
        self.turn = Turn::Idle;
        if at.agent.external.as_ref().is_some_and(|external| external.has_gateway) {
            return Ok(());
        }
        let [input, cache_read, cache_write, output] =
            ["input", "cachedRead", "cachedWrite", "output"].map(|name| {
                ended["usage"][format!("{name}Tokens")].as_u64().unwrap_or(0).min(MOST_TOKENS)
            });
        let bill =
            Bill { usage: Usage { input, cache_read, cache_write, output }, ..Bill::default() };
        at.session.bill(at.number, bill, None).await
    }

    fn record(&mut self, at: &Caller) -> Result<()> {
        let (session, secrets) = (at.session, &at.session.recorder.secrets);
        // Keys go first, because a cut could leave half of one.
        let clip = |text: String| text::head_and_tail(&secrets.redact(&text), STEP_CHARS);
        for act in std::mem::take(&mut self.steps.new) {
            at.agent.external.iter().for_each(|external| external.learn_tokens(secrets));
            let act = match act {
                Act::Said { text } => Act::Said { text: clip(text) },
                Act::Used { title, input } => {
                    Act::Used { title: text::short(&clip(title), 200), input: clip(input) }
                }
                Act::Got { output, is_error } => Act::Got { output: clip(output), is_error },
                heard @ Act::Heard { .. } => heard,
            };
            self.acts += 1;
            session.record(Event::Acted { dispatch: at.number, act })?;
        }
        at.record_refused(&self.process.take_refused())
    }

    /// Lets it end its turn and save its conversation, and waits until all its processes are gone.
    pub async fn end(mut self, at: &Caller<'_>) -> Result<Outcome> {
        self.answer("Your work is over. Do nothing more.".into(), false);
        if !matches!(self.turn, Turn::Idle) {
            self.link.cancel();
            let Self { heard, steps, .. } = &mut self;
            let ending = async {
                while let Some(heard) = heard.recv().await {
                    match heard {
                        Heard::Ended(ended) => return ended.ok(),
                        Heard::Update(update) if steps.new.len() < 100 => steps.take(*update),
                        _ => {}
                    }
                }
                None
            };
            let ended = timeout(GRACE, ending).await.ok().flatten();
            self.end_turn(at, &ended.unwrap_or_default()).await?;
        }
        self.record(at)?;
        drop(self.link);
        stop(at, self.process).await
    }
}

pub async fn stop(at: &Caller<'_>, process: Running) -> Result<Outcome> {
    let outcome = process.end(GRACE).await?;
    at.agent.external.iter().for_each(|it| it.learn_tokens(&at.session.recorder.secrets));
    at.record_refused(&outcome.refused)?;
    at.session.recorder.secrets.scrub(outcome)
}

/// What the guest is told of a CLI that has been ended.
pub fn fault(broken: Broken, outcome: &Outcome) -> Stopping<Fault> {
    let printed = match text::head_and_tail(outcome.output.trim(), 3_000) {
        printed if printed.is_empty() => printed,
        printed => format!(" It printed: {printed}"),
    };
    let limit = outcome.stopped_by.clone().filter(|_| !outcome.was_ended_by_the_host());
    Ok(match (broken, limit) {
        _ if was_killed(outcome) => return Err(killed("The coding CLI", outcome)),
        (Broken::Limit(limit), _) | (_, Some(limit)) => Fault::Limit(format!("It was stopped by {limit}.{printed}")),
        (Broken::Refused(Refused { code: ErrorCode::AUTH_REQUIRED, .. }), _) => Fault::Unavailable(
            "It asks for a login. Give the agent a `model` with the API that it speaks, or grant it a `login`.".into(),
        ),
        (Broken::Refused(refused), _) if outcome.status == 0 || outcome.stopped_by.is_some() => {
            let data = refused.data.map(|data| format!(" ({data})")).unwrap_or_default();
            Fault::Failed(format!("It failed: {}.{printed}", text::short(&(refused.message + &data), 1_000)))
        }
        _ => Fault::Failed(format!("It exited with status {}.{printed}", outcome.status)),
    })
}
