//! `briefing`: the documents that the carrier lists.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::capability::{Caller, Capability, Effect, Served};
use crate::{
    events::{Answer, Fault},
    registry::Descriptor,
    runtime::{Fallible, GuestState, Linker, Whole, ask, wit::briefing as wit},
    session::Stopping,
    text,
};

#[derive(Default)]
pub struct Briefing;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Briefing { name: String },
}

impl Capability for Briefing {
    const ABOUT: Descriptor = Descriptor { interface: "briefing", requests: &[] };
    type Call = Call;

    fn link(linker: &mut Linker) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, Whole>(linker, |guest| guest)
    }

    fn effect(_: &Call) -> Effect {
        Effect::Internal
    }

    async fn serve(&mut self, at: &mut Caller<'_>, call: Call) -> Stopping<Served> {
        let Call::Briefing { name } = call;
        let Some(document) = at.carrier.brief.documents.iter().find(|it| it.name == name) else {
            let why = format!("the carrier lists no document `{}`", text::short(&name, 200));
            return Ok(Err(Fault::NotFound(why)).into());
        };
        let text = at.session.recorder.blobs.get(&document.text);
        Ok(text.map(Answer::Text).map_err(|error| Fault::Failed(error.to_string())).into())
    }
}

impl wit::Host for GuestState {
    async fn read(&mut self, name: String) -> Fallible<String> {
        ask!(self, Call::Briefing { name }, Answer::Text(text) => text)
    }
}
