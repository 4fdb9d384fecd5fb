//! The model loop: brief the model, run its calls, and end on its `finish`.

mod briefing;
mod edit;
pub(crate) mod finish;
mod mcp;
#[cfg(test)]
mod tests;
pub(crate) mod tools;
mod worklog;

use briefing::Briefing;
#[doc(hidden)]
pub use briefing::{REFERENCE, SKILLS};
use mcp::McpTools;
use tools::{Fault, Toolbox};
use worklog::Worklog;

use crate::{
    Carrier, Conversation, Host, Reply, Report, Status, Stop, Tool, ToolCall, ToolResult,
    team::Team, text::gist,
};

/// Unusable replies in a row that are answered with a correction.
const CORRECTIONS: u32 = 3;
/// Identical replies in a row after which the model is warned, and after which it is ended.
const REPEATS_WARNED: u32 = 4;
const REPEATS_ENDED: u32 = 8;
/// Conversations in one session.
const CONVERSATIONS: u32 = 8;
/// Openings, each smaller than the last, that may fail to fit.
const OPENINGS: u32 = 3;

const LOST_CHANGE: &str = "A change in the same reply failed, so this was not accepted. See to \
    that, then call `finish` again.";

/// The extra by which the host asks a reviewer to rule on a changed expectation.
pub(crate) const RULING_NEEDED: &str = "ruling_needed";

/// The statuses of a role that does work, rather than judge it.
pub const WORKER_STATUSES: &[Status] =
    &[Status::Done, Status::DoneWithConcerns, Status::NeedsContext, Status::Blocked];

/// One job for a model.
pub struct Session<'a> {
    /// The role's prompt, which opens the system prompt.
    pub prompt: &'a str,
    /// The statuses that `finish` accepts.
    pub statuses: &'a [Status],
    /// What closes the first message, after the carrier and its documents. It is never shortened.
    pub assignment: &'a str,
}

/// A tool that an agent offers the model beside the usual ones.
pub trait OwnTool {
    fn describe(&self) -> Tool;
    /// Either text goes to the model. After an error, a `finish` in the same reply is refused.
    fn call(&self, arguments: &serde_json::Value) -> Result<String, String>;
    /// A report that ends the session after this reply, whatever the model says.
    fn conclusion(&self) -> Option<Report> {
        None
    }
}

/// Why a session has no verdict.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// The first message does not fit the model, even with the documents shrunk.
    TooLarge,
    Other(String),
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self::Other(error.into())
    }
}

impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::TooLarge => "the task does not fit the model's context even with its \
                documents shortened; split the task, or use a model with a larger context"
                .to_owned(),
            Failure::Other(why) => why,
        }
    }
}

/// How much text goes into a conversation. It tightens each time that one overflows.
#[derive(Debug, Clone, Copy, Default)]
struct Room {
    halvings: u32,
    /// Openings that did not fit.
    misfits: u32,
}

impl Room {
    fn of(self, bytes: usize) -> usize {
        bytes >> self.halvings.min(5)
    }

    /// The bytes of one tool result.
    fn output(self) -> usize {
        self.of(24_000).max(2_000)
    }
}

/// What the model is sent next.
struct Answer {
    results: Vec<ToolResult>,
    text: Option<String>,
    /// What made the reply unusable, if something did.
    flaw: Option<String>,
}

enum Turn {
    Finished(Report),
    Answered(Answer),
}

impl Session<'_> {
    /// Offers the tools that the capabilities in force allow, until the model calls `finish`.
    pub fn run(&self, host: &impl Host, carrier: &Carrier) -> Result<Report, Failure> {
        self.run_with(host, carrier, &[])
    }

    /// The same, with tools of the agent's own.
    pub fn run_with(
        &self,
        host: &impl Host,
        carrier: &Carrier,
        own: &[&dyn OwnTool],
    ) -> Result<Report, Failure> {
        self.converse(host, carrier, own, &Team::default())
    }

    /// The same, beside the run's other tasks.
    #[doc(hidden)]
    pub fn run_among(
        &self,
        host: &impl Host,
        carrier: &Carrier,
        team: &Team,
    ) -> Result<Report, Failure> {
        let tools = team.tools();
        self.converse(host, carrier, &Vec::from_iter(tools.iter().map(AsRef::as_ref)), team)
    }

    fn converse(
        &self,
        host: &impl Host,
        carrier: &Carrier,
        own: &[&dyn OwnTool],
        team: &Team,
    ) -> Result<Report, Failure> {
        let briefing = Briefing::load(host, carrier)?;
        let mcp = &McpTools::of(host, carrier)?;
        let mut worklog = Worklog::default();
        let mut watch = Watch::default();
        let mut room = Room::default();
        for _ in 0..CONVERSATIONS {
            let toolbox = Toolbox { host, carrier, mcp, budget: room.output() };
            let mut tools = toolbox.offered();
            tools.extend(own.iter().map(|tool| tool.describe()));
            let must_rule = carrier.extra(RULING_NEEDED).is_some();
            tools.push(finish::tool(self.statuses, must_rule, team.finish_fields()));
            let conversation = host.open(&briefing.system(self.prompt, room), &tools)?;
            let news = team.news(true).map(|news| news + "\n").unwrap_or_default();
            let opening = briefing.opening(room) + &news + self.assignment + &worklog.summary(room);

            let mut reply = conversation.send(&[], Some(&opening))?;
            if reply.stop == Stop::ContextFull {
                room.misfits += 1;
                room.halvings += 1;
                if room.misfits == OPENINGS {
                    return Err(Failure::TooLarge);
                }
            }
            while reply.stop != Stop::ContextFull {
                let mut answer = match self.turn(&reply, &toolbox, own, &mut worklog) {
                    Turn::Finished(report) => {
                        team.leave(&report, &finish::fields(&reply.calls));
                        return Ok(report);
                    }
                    Turn::Answered(answer) => answer,
                };
                watch.observe(&reply, &mut answer).map_err(Failure::Other)?;
                team.saw(&reply.calls);
                let texts = answer.text.into_iter().chain(team.news(false));
                let text = texts.reduce(|text, news| format!("{text}\n\n{news}"));
                reply = conversation.send(&answer.results, text.as_deref())?;
            }
            room.halvings += 1;
            host.note("The model's context is full; going on from a summary.");
        }
        Err(Failure::Other(format!(
            "the model's context filled up {CONVERSATIONS} times; split the task, or use a model \
             with a larger context"
        )))
    }

    fn turn(
        &self,
        reply: &Reply,
        toolbox: &Toolbox<impl Host>,
        own: &[&dyn OwnTool],
        worklog: &mut Worklog,
    ) -> Turn {
        if let Some(answer) = correction(reply) {
            return Turn::Answered(answer);
        }
        worklog.said(&reply.text);
        let mut results = Vec::new();
        let mut flaw = None;
        let mut acted = false;
        let mut lost_change = false;
        for call in &reply.calls {
            if call.name == finish::NAME {
                // Its answer is known only once the other calls have run.
                results.push(None);
                continue;
            }
            let own = own.iter().find(|tool| tool.describe().name == call.name);
            let outcome = match own {
                Some(tool) => tools::own_arguments(call, &tool.describe())
                    .map_err(Fault::Malformed)
                    .and_then(|arguments| tool.call(&arguments).map_err(Fault::Failed)),
                None => toolbox.call(call),
            };
            match &outcome {
                Err(Fault::Malformed(why)) => {
                    let arguments = gist(&call.arguments, 300);
                    flaw = Some(format!("it called `{}` with {arguments} ({why})", call.name));
                }
                _ => acted = true,
            }
            let is_error = outcome.is_err();
            lost_change |= is_error && (own.is_some() || tools::changes_a_file(call));
            let content = outcome.unwrap_or_else(Fault::into_text);
            let result = ToolResult { id: call.id.clone(), content, is_error };
            worklog.did(call, &result);
            results.push(Some(result));
        }
        if let Some(report) = own.iter().find_map(|tool| tool.conclusion()) {
            return Turn::Finished(report);
        }
        let refusal = match finish::verdict(&reply.calls, self.statuses) {
            Some(Ok(_)) if lost_change => Some(LOST_CHANGE.to_owned()),
            Some(Ok(report)) => return Turn::Finished(report),
            Some(Err(why)) => Some(why),
            None => None,
        };
        let flaw = match &refusal {
            Some(why) => Some(format!("its `finish` was refused ({why})")),
            None => flaw.filter(|_| !acted),
        };
        let answer = |(result, call): (Option<ToolResult>, &ToolCall)| {
            let content = refusal.clone().unwrap_or_default();
            result.unwrap_or(ToolResult { id: call.id.clone(), content, is_error: true })
        };
        let results = results.into_iter().zip(&reply.calls).map(answer).collect();
        Turn::Answered(Answer { results, text: None, flaw })
    }
}

/// The answer to a reply that holds no call to run.
fn correction(reply: &Reply) -> Option<Answer> {
    let (flaw, advice) = match reply.stop {
        Stop::CutOff => (
            "its reply was cut off at the output limit",
            "Your reply hit the output limit, so none of its calls ran. Say less and take smaller \
             steps; build a long file in several pieces.",
        ),
        Stop::Refused => (
            "it refused to answer",
            "That reply was declined and nothing ran. Go on if you can. If this is work that you \
             will not do, call `finish` with the status `blocked` and say why.",
        ),
        _ if reply.calls.is_empty() => (
            "it replied without calling a tool",
            "Your reply called no tool. Nobody reads prose here, and it carries no verdict. Go on \
             with a tool call, or call `finish` if you are through.",
        ),
        _ => return None,
    };
    Some(Answer { results: Vec::new(), text: Some(advice.to_owned()), flaw: Some(flaw.to_owned()) })
}

/// Ends a model that is getting nowhere.
#[derive(Default)]
struct Watch {
    flaws: u32,
    last_words: String,
    last_calls: Vec<(String, String)>,
    repeats: u32,
}

impl Watch {
    fn observe(&mut self, reply: &Reply, answer: &mut Answer) -> Result<(), String> {
        if let Some(flaw) = &answer.flaw {
            self.flaws += 1;
            if !reply.text.trim().is_empty() {
                self.last_words = format!(". It said: {}", gist(&reply.text, 600));
            }
            if self.flaws > CORRECTIONS {
                let said = &self.last_words;
                return Err(format!(
                    "the model gave no verdict after {CORRECTIONS} corrections: {flaw}{said}"
                ));
            }
            return Ok(());
        }
        self.flaws = 0;
        self.last_words.clear();

        let calls: Vec<_> =
            reply.calls.iter().map(|call| (call.name.clone(), call.arguments.clone())).collect();
        self.repeats = if calls == self.last_calls { self.repeats + 1 } else { 1 };
        self.last_calls = calls;
        let repeats = self.repeats;
        match self.last_calls.first() {
            Some((name, arguments)) if repeats >= REPEATS_ENDED => {
                let arguments = gist(arguments, 300);
                Err(format!(
                    "the model made the same call {repeats} times in a row: `{name}` with {arguments}"
                ))
            }
            _ if repeats >= REPEATS_WARNED => {
                answer.text = Some(format!(
                    "You have made the same call {repeats} times in a row, and at {REPEATS_ENDED} \
                     you will be stopped. Try something else, or call `finish`."
                ));
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
