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
    time::{MissedTickBehavior, sleep, timeout},
};

use super::{
    Event as Next,
    home::Home,
    link::{Heard, Link, NO_ACP, NO_ACP_FIX},
    permission,
    steps::Steps,
    tools::Call,
};
use crate::{
    capabilities::{Caller, exec::MOST_TOKENS},
    error::Result,
    events::{Act, Bill, Event, Fault, Grant, Steer, Usage},
    sandbox::{Outcome, Running, was_killed},
    session::{Stopping, killed},
    text,
};

/// How often steers and the proxy's refusals are looked for.
const TICK: Duration = Duration::from_secs(1);
/// After this silence, a call is taken to have all its arguments.
const QUIET: Duration = Duration::from_millis(200);
// What a CLI is allowed once its work is over.
const TO_SAVE: Duration = Duration::from_secs(1);
const TO_END_A_TURN: Duration = Duration::from_secs(20);
pub const TO_EXIT: Duration = Duration::from_secs(2);
const LAST_STEPS: usize = 5;
/// Of each text in a step.
const STEP_CHARS: usize = 4_000;

pub struct Cli {
    link: Link,
    heard: mpsc::UnboundedReceiver<Heard>,
    process: Running,
    home: Home,
    tree: PathBuf,
    has_web: bool,
    turn: Turn,
    /// The prompt of the turn.
    asked: String,
    steps: Steps,
    /// The number of the last steer that it has had.
    steered: u32,
    acts: u64,
}

enum Turn {
    Idle,
    Running,
    /// It was told to stop, so that it can be told more.
    Cancelled,
    Calling(oneshot::Sender<CallToolResult>),
}

/// A CLI may forget all of a turn that is cancelled, so its prompt follows this.
const STOPPED: &str = "You were stopped so that you hear what the user says at the end of this. What \
    you have changed is still in the worktree. Go on with your work, which is repeated here.";

/// Why a CLI must be ended.
pub enum Broken {
    Refused(Refused),
    Limit(String),
}

impl Cli {
    /// `tree` is the worktree's root, and `has_web` whether any fetch could succeed.
    pub fn new(
        link: Link,
        mut heard: mpsc::UnboundedReceiver<Heard>,
        process: Running,
        home: Home,
        tree: PathBuf,
        has_web: bool,
    ) -> Self {
        // A conversation that was loaded has been told again.
        while heard.try_recv().is_ok() {}
        let (turn, (asked, steps, steered, acts)) = (Turn::Idle, Default::default());
        Self { link, heard, process, home, tree, has_web, turn, asked, steps, steered, acts }
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.turn, Turn::Idle)
    }

    /// The caller's steers go with it.
    pub async fn prompt(&mut self, at: &Caller<'_>, mut text: String) -> Result<()> {
        for steer in at.new_steers(self.steered).await? {
            text = format!("{text}\n\n{}:\n\n{}", Steer::ABOUT, steer.text);
            self.steered = steer.number;
            self.steps.new.push(Act::Heard { steer });
        }
        self.home.take_verdict();
        self.link.prompt(text.clone());
        self.asked = text;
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
                () = sleep(QUIET), if !self.steps.are_settled() => {
                    self.steps.settle();
                    None
                }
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
                self.steps.settle();
                self.turn = Turn::Calling(answer);
                return Ok(Some(Ok(Next::Called { name, arguments })));
            }
            Heard::Ended(ended) => {
                self.end_turn(at, ended.as_ref().unwrap_or(&Value::Null)).await?;
                // Some CLIs answer a cancelled turn with an error.
                if is_cancelled && self.process.is_running() {
                    let asked = self.asked.trim_start_matches(STOPPED).trim_start();
                    self.prompt(at, format!("{STOPPED}\n\n{asked}")).await?;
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
        self.steps.settle();
        self.steps.end_message();
        self.turn = Turn::Idle;
        if at.agent.grant.has(Grant::GATEWAY) {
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

    /// Waits until all its processes are gone. Its turn is not cancelled, which may undo the turn in
    /// a conversation that a repair would go on with.
    pub async fn end(mut self, at: &Caller<'_>) -> Result<Outcome> {
        let has_gateway = at.agent.grant.has(Grant::GATEWAY);
        // Only the end of a turn tells its tokens. The gateway has counted them, and takes no more.
        let patience = if has_gateway { TO_SAVE } else { TO_END_A_TURN };
        let mut ended = None;
        if self.answer("Your work is over. End your turn now.".into(), false) {
            ended = timeout(patience, self.end_of_turn()).await.ok().flatten();
        }
        let is_idle = ended.is_some() || self.is_idle();
        if !self.is_idle() {
            self.end_turn(at, &ended.unwrap_or_default()).await?;
        }
        self.record(at)?;
        // An idle CLI exits when its input ends.
        let _open = (!is_idle).then_some(self.link);
        stop(at, self.process, if is_idle { TO_EXIT } else { Duration::ZERO }).await
    }

    /// `None` if it goes on working.
    async fn end_of_turn(&mut self) -> Option<Value> {
        loop {
            match self.heard.recv().await? {
                Heard::Ended(ended) => return Some(ended.unwrap_or_default()),
                Heard::Update(update) if self.steps.new.len() < LAST_STEPS => {
                    self.steps.take(*update)
                }
                _ => return None,
            }
        }
    }
}

pub async fn stop(at: &Caller<'_>, process: Running, grace: Duration) -> Result<Outcome> {
    let outcome = process.end(grace).await?;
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
        (Broken::Limit(limit), _) | (_, Some(limit)) => {
            Fault::Limit(format!("It was stopped by {limit}.{printed}"))
        }
        (Broken::Refused(refused), _) if refused.code == NO_ACP => Fault::Unavailable(format!(
            "It failed: {}. In `acp`, {NO_ACP_FIX}.{printed}",
            words(refused)
        )),
        (Broken::Refused(refused), _) if refused.code == ErrorCode::AUTH_REQUIRED => {
            Fault::Unavailable(format!(
                "It asks for a login ({}). Give the agent a `model` with the API that it speaks, or \
                 grant it a `login`.",
                words(refused)
            ))
        }
        (Broken::Refused(refused), _) if outcome.status == 0 || outcome.stopped_by.is_some() => {
            Fault::Failed(format!("It failed: {}.{printed}", words(refused)))
        }
        _ => Fault::Failed(format!("It exited with status {}.{printed}", outcome.status)),
    })
}

pub fn words(Refused { message, data, .. }: Refused) -> String {
    text::short(&(message + &data.map(|data| format!(" ({data})")).unwrap_or_default()), 1_000)
}
