//! `model`: conversations that the host holds, and pays for within the budget.

use std::collections::HashMap;

use wasmtime::component::Resource;

use super::capability::{Caller, Capability, Effect, Served};
use crate::{
    agents::LoadedAgent,
    events::{
        Answer, Bill, Denial, Fault, Grant, ModelCall as Call, Reason, Reply, ReplyEnd, Resume,
        Steer, Stop, Tool, ToolCall, ToolResult, Usage,
    },
    model::{Client, Conversation, Failure},
    registry::{Barred, Descriptor, Manifest, Request, Terms},
    runtime::{Fallible, GuestState, Linker, Whole, ask, wit::model as wit},
    session::Stopping,
};

const MOST_OPEN: usize = 16;
/// Of all that one dispatch has open.
const MOST_BYTES: usize = 64 << 20;

const MODEL: Request = Request::flag(Grant::MODEL, "use your model, at your cost");

fn ceiling(_: &Manifest, terms: Terms) -> Option<Barred> {
    terms.offline.then(|| Barred { asks: "use a model".into(), fix: "do without it offline" })
}

#[derive(Default)]
pub struct Model {
    open: HashMap<u32, Conversation>,
    opened: u32,
    /// The number of the last steer that each conversation has had.
    steered: HashMap<u32, u32>,
}

impl Capability for Model {
    const ABOUT: Descriptor = Descriptor { interface: "model", requests: &[MODEL.under(ceiling)] };
    type Call = Call;

    fn link(linker: &mut Linker) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, Whole>(linker, |guest| guest)
    }

    fn effect(call: &Call) -> Effect {
        match call {
            Call::Open { .. } | Call::Close { .. } => Effect::Internal,
            Call::Send { .. } => Effect::Outside,
        }
    }

    /// An agent that can do without a model tells the two apart.
    fn allows(at: &Caller, _: &Call) -> Result<(), Fault> {
        match at.agent.plugin.manifest.asks().has(Grant::MODEL) {
            true => client(at.agent).map(drop),
            false => Ok(()),
        }
    }

    fn denial(agent: &LoadedAgent, _: &str) -> Denial {
        agent.scope.unasked("the model", Grant::MODEL)
    }

    async fn serve(&mut self, at: &mut Caller<'_>, call: Call) -> Stopping<Served> {
        let (number, results, text) = match call {
            Call::Open { system, tools } => return Ok(self.open(at.agent, system, tools).into()),
            Call::Close { conversation } => {
                self.open.remove(&conversation);
                return Ok(Answer::Nothing.into());
            }
            Call::Send { conversation, results, text } => (conversation, results, text),
        };
        let steers = at.new_steers(self.steered.get(&number).copied().unwrap_or(0)).await?;
        let sending = self.ask(number, results, text, &steers);
        match sending.and_then(|conversation| Ok((client(at.agent)?, conversation))) {
            Ok((client, conversation)) => send(at, client, conversation, steers).await,
            Err(fault) => Ok(Err(fault).into()),
        }
    }

    fn recall(&mut self, at: &Caller, call: Call, answer: &Answer) {
        match (call, answer) {
            (Call::Open { system, tools }, _) => _ = self.open(at.agent, system, tools),
            (Call::Close { conversation }, _) => _ = self.open.remove(&conversation),
            (Call::Send { conversation, results, text }, Answer::Reply(reply)) => {
                let asked = self.ask(conversation, results, text, &reply.steers);
                _ = asked.map(|it| it.record(reply));
            }
            (Call::Send { .. }, _) => {}
        }
    }

    fn bill(agent: &LoadedAgent, call: &Call, answer: &Answer, _: Option<Usage>) -> Option<Bill> {
        let (Call::Send { .. }, Answer::Reply(reply)) = (call, answer) else { return None };
        Some(bill(client(agent).ok()?, reply))
    }
}

fn client(agent: &LoadedAgent) -> Result<&Client, Fault> {
    let offline = || Fault::Unavailable("there is no model under --offline".into());
    agent.client.as_deref().ok_or_else(offline)
}

fn bill(client: &Client, reply: &Reply) -> Bill {
    let dollars = client.settings().price.map(|price| price.cost(&reply.usage));
    let steered = reply.steers.last().map(|steer| steer.number);
    Bill { usage: reply.usage, dollars, truncated: reply.truncated, steered }
}

impl Model {
    fn open(
        &mut self,
        agent: &LoadedAgent,
        system: String,
        tools: Vec<Tool>,
    ) -> Result<Answer, Fault> {
        let client = client(agent)?;
        if self.open.len() >= MOST_OPEN {
            return Err(Fault::Limit(format!("an agent may have {MOST_OPEN} conversations open")));
        }
        self.check_size()?;
        let conversation =
            Conversation::new(client.settings().api, system, tools).map_err(Fault::Invalid)?;
        self.opened += 1;
        self.open.insert(self.opened, conversation);
        Ok(Answer::Conversation(self.opened))
    }

    fn check_size(&self) -> Result<(), Fault> {
        if self.open.values().map(Conversation::size).sum::<usize>() > MOST_BYTES {
            return Err(Fault::Limit(format!(
                "an agent's conversations may hold {} MiB",
                MOST_BYTES >> 20
            )));
        }
        Ok(())
    }

    fn ask(
        &mut self,
        number: u32,
        results: Vec<ToolResult>,
        mut text: Option<String>,
        steers: &[Steer],
    ) -> Result<&mut Conversation, Fault> {
        self.check_size()?;
        let closed = || Fault::Invalid("the conversation is closed".into());
        let conversation = self.open.get_mut(&number).ok_or_else(closed)?;
        for steer in steers {
            let before = text.map(|text| text + "\n\n").unwrap_or_default();
            text = Some(format!("{before}{}:\n\n{}", Steer::ABOUT, steer.text));
        }
        conversation.ask(results, text).map_err(Fault::Invalid)?;
        self.steered.extend(steers.last().map(|steer| (number, steer.number)));
        Ok(conversation)
    }
}

/// A spent budget or a failed provider stops the run with the call still open, for `resume` to
/// make again. A request that the provider rejects ends its dispatch, so that it is not.
async fn send(
    at: &Caller<'_>,
    client: &Client,
    conversation: &mut Conversation,
    steers: Vec<Steer>,
) -> Stopping<Served> {
    let (session, dispatch, payer) = (at.session, at.number, at.payer());
    let (price, worst) = (client.settings().price, client.worst_case(conversation));
    let reservation = session.reserve(dispatch, worst, client.overrun(), price).await?;
    let on_wait = |wait| payer.note_wait(wait);
    let reply = client.complete(conversation, Some(reservation.output_limit), &on_wait).await;
    let reply = match reply {
        Ok(reply) => Reply { steers, ..reply },
        Err(Failure { message, fix, is_rejection: false }) => {
            return Err(Stop::new(Reason::Infra, message, fix));
        }
        Err(Failure { message, fix, .. }) => {
            session.take_back(dispatch, "the provider rejected its conversation")?;
            let next = Resume::Plain.between(&format!("{fix}; "), " starts a new conversation");
            return Err(Stop::new(Reason::Infra, message, next));
        }
    };
    let name = &client.settings().name;
    if let Some(words) = &reply.filtered {
        let remark = format!("The provider's content filter blocked a reply of {name}: {words}");
        session.recorder.remark(remark)?;
    }
    if reply.truncated {
        session.recorder.remark(format!(
            "The server of {name} truncates long prompts and does not say so. Raise its context \
             size: for Ollama, OLLAMA_CONTEXT_LENGTH or `num_ctx`."
        ))?;
    }
    conversation.record(&reply);
    let bill = Some(bill(client, &reply));
    Ok(Served { bill, reservation: Some(reservation), ..Answer::Reply(reply).into() })
}

impl wit::Host for GuestState {}

impl wit::HostConversation for GuestState {
    async fn open(
        &mut self,
        system: String,
        tools: Vec<wit::Tool>,
    ) -> Fallible<Resource<wit::Conversation>> {
        let tool = |wit::Tool { name, description, schema }| Tool { name, description, schema };
        let call = Call::Open { system, tools: tools.into_iter().map(tool).collect() };
        ask!(self, call, Answer::Conversation(number) => Resource::new_own(number))
    }

    async fn send(
        &mut self,
        this: Resource<wit::Conversation>,
        results: Vec<wit::ToolResult>,
        text: Option<String>,
    ) -> Fallible<wit::Reply> {
        let result =
            |wit::ToolResult { id, content, is_error }| ToolResult { id, content, is_error };
        let results = results.into_iter().map(result).collect();
        let tool_call = |ToolCall { id, name, arguments }| wit::ToolCall { id, name, arguments };
        ask!(self, Call::Send { conversation: this.rep(), results, text }, Answer::Reply(reply) => {
            wit::Reply {
                text: reply.text,
                calls: reply.calls.into_iter().map(tool_call).collect(),
                stop: match reply.stop {
                    ReplyEnd::Complete => wit::Stop::Complete,
                    ReplyEnd::CutOff => wit::Stop::CutOff,
                    ReplyEnd::Refused => wit::Stop::Refused,
                    ReplyEnd::ContextFull => wit::Stop::ContextFull,
                },
            }
        })
    }

    async fn drop(&mut self, this: Resource<wit::Conversation>) -> wasmtime::Result<()> {
        self.ask(Call::Close { conversation: this.rep() }).await;
        Ok(())
    }
}
