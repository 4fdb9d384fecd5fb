//! The `model` capability: conversations that the host holds, and pays for within the budget.

use std::{collections::HashMap, sync::atomic::Ordering::Relaxed};

use super::handler::{CallHandler, Served};
use crate::{
    agents::LoadedAgent,
    events::{Answer, Bill, Call, Event, Fault, Reason, Stop, Tool, ToolResult},
    model::{Conversation, Wait},
    session::Stopping,
};

const MOST_OPEN: usize = 16;
/// Of all that one dispatch has open.
const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Conversations {
    open: HashMap<u32, Conversation>,
    opened: u32,
}

impl Conversations {
    pub fn open(
        &mut self,
        agent: &LoadedAgent,
        system: String,
        tools: Vec<Tool>,
    ) -> Result<Answer, Fault> {
        let Some(client) = &agent.client else {
            return Err(match agent.plugin.manifest.capabilities.model {
                true => Fault::Unavailable("there is no model under --offline".into()),
                false => Fault::Denied(agent.scope.unasked("the model", "model")),
            });
        };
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

    pub fn close(&mut self, number: u32) -> Answer {
        self.open.remove(&number);
        Answer::Nothing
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
        text: Option<String>,
    ) -> Result<&mut Conversation, Fault> {
        self.check_size()?;
        let closed = || Fault::Invalid("the conversation is closed".into());
        let conversation = self.open.get_mut(&number).ok_or_else(closed)?;
        conversation.ask(results, text).map_err(Fault::Invalid)?;
        Ok(conversation)
    }

    /// Rebuilds the conversations from a recorded call that succeeded.
    pub fn recall(&mut self, agent: &LoadedAgent, call: Call, answer: &Answer) {
        match (call, answer) {
            (Call::Open { system, tools }, _) => _ = self.open(agent, system, tools),
            (Call::Close { conversation }, _) => _ = self.close(conversation),
            (Call::Send { conversation, results, text }, Answer::Reply(reply)) => {
                _ = self
                    .ask(conversation, results, text)
                    .map(|conversation| conversation.record(reply));
            }
            _ => {}
        }
    }
}

impl<'d> CallHandler<'d, '_> {
    /// A spent budget or a failed provider stops the run with the call still open.
    pub async fn send(
        &mut self,
        number: u32,
        results: Vec<ToolResult>,
        text: Option<String>,
    ) -> Stopping<Served> {
        let (session, dispatch, waited) = (self.session, self.number, self.waited);
        let (conversation, client) =
            match (self.conversations.ask(number, results, text), &self.agent.client) {
                (Ok(conversation), Some(client)) => (conversation, client),
                (Err(fault), _) => return Ok(Err(fault).into()),
                (_, None) => return Ok(Err(Fault::Unavailable("there is no model".into())).into()),
            };
        let (price, worst) = (client.settings().price, client.worst_case(conversation));
        let reservation = session.reserve(dispatch, worst, price).await?;
        let on_wait = |Wait { duration, reason, rate_limit }| {
            let millis = u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
            if rate_limit {
                waited.fetch_add(millis, Relaxed);
            }
            // A log that cannot be written fails again at the next event, which is checked.
            _ = session.record(Event::Waited { dispatch, millis, reason, rate_limit });
        };
        let reply = client.complete(conversation, Some(reservation.output_limit), &on_wait).await;
        let reply =
            reply.map_err(|failure| Stop::new(Reason::Infra, failure.message, failure.fix))?;
        conversation.record(&reply);
        let bill =
            Bill { usage: reply.usage, dollars: price.map(|price| price.cost(&reply.usage)) };
        Ok(Served {
            answer: Answer::Reply(reply),
            bill: Some(bill),
            reservation: Some(reservation),
        })
    }
}
