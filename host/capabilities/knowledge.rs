//! `knowledge`: the facts that an iteration's agents share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    capability::{Caller, Capability, Effect, Served},
    team::TeamCall,
};
use crate::{
    events::{Answer, Change, Fact, Provenance, Query, Team, Triple},
    registry::{Descriptor, Request, Shows},
    runtime::{Fallible, GuestState, Linker, Whole, ask, wit::knowledge as wit},
    session::Stopping,
    team::knowledge::{Quota, Rejection},
};

const PAGE: usize = 200;

const KNOWLEDGE: Request =
    Request::flag("knowledge", "read and add to the facts that the run's agents share");

#[derive(Default)]
pub struct Knowledge;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    State(Triple),
    Find(Query),
}

impl Capability for Knowledge {
    const ABOUT: Descriptor =
        Descriptor { interface: "knowledge", requests: &[KNOWLEDGE.showing(Shows::Team)] };
    type Call = Team<Call>;

    fn link(linker: &mut Linker) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, Whole>(linker, |guest| guest)
    }

    fn effect(_: &Self::Call) -> Effect {
        Effect::Team
    }

    async fn serve(&mut self, at: &mut Caller<'_>, call: Self::Call) -> Stopping<Served> {
        let answer = match call.team {
            Call::State(triple) => {
                // It would go into the log whole.
                let bytes = triple.subject.len() + triple.predicate.len() + triple.object.len();
                let limit = Quota::default().bytes_per_fact;
                match bytes > limit {
                    true => Answer::Fault(Rejection::TooLarge { bytes, limit }.into()),
                    false => TeamCall::new(at).make(Change::State(triple)).await?,
                }
            }
            Call::Find(query) => at.session.recorder.read(|state| {
                let mut found = state.shared.knowledge.find(&query);
                let facts = found.by_ref().take(PAGE).cloned().collect();
                Answer::Facts { facts, next: found.next().map(|fact| fact.id) }
            }),
        };
        Ok(answer.into())
    }
}

impl wit::Host for GuestState {
    async fn state(&mut self, triple: wit::Triple) -> Fallible<u32> {
        let wit::Triple { subject, predicate, object } = triple;
        let call = Call::State(Triple { subject, predicate, object });
        ask!(self, Team { team: call }, Answer::Fact(id) => id as u32)
    }

    async fn find(&mut self, query: wit::Query) -> Fallible<wit::Page> {
        let wit::Query { subject, predicate, object, start } = query;
        let call = Call::Find(Query { subject, predicate, object, start: start as usize });
        let source =
            |Provenance { agent, task, dispatch }| wit::Provenance { agent, task, dispatch };
        let fact = |Fact { id, triple: Triple { subject, predicate, object }, sources }| {
            let triple = wit::Triple { subject, predicate, object };
            let sources = sources.into_iter().map(source).collect();
            wit::Fact { id: id as u32, triple, sources }
        };
        ask!(self, Team { team: call }, Answer::Facts { facts, next } => wit::Page {
            facts: facts.into_iter().map(fact).collect(),
            next: next.map(|id| id as u32),
        })
    }
}
