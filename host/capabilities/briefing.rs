//! `briefing`: the documents that the carrier lists.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::capability::{Caller, Capability, Effect, Served};
use crate::{
    events::{Answer, Carrier, Fault},
    registry::Descriptor,
    runtime::{Fallible, GuestState, Linker, Whole, ask, wit::briefing as wit},
    session::Stopping,
    store::Blobs,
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
        let recorder = &at.session.recorder;
        Ok(match read(at.carrier, &recorder.blobs, &name) {
            // One that holds a key is logged anew, without it.
            Ok(text) if !recorder.secrets.is_in(&text) => {
                Served { in_full: Some(Answer::Text(text)), ..Answer::Document(name).into() }
            }
            other => other.map(Answer::Text).into(),
        })
    }
}

fn read(carrier: &Carrier, blobs: &Blobs, name: &str) -> Result<String, Fault> {
    let document = carrier.brief.documents.iter().find(|it| it.name == name).ok_or_else(|| {
        Fault::NotFound(format!("the carrier lists no document `{}`", text::short(name, 200)))
    })?;
    blobs.get(&document.text).map_err(|error| Fault::Failed(error.to_string()))
}

/// A recorded answer, as the guest got it.
pub fn in_full(answer: Answer, carrier: &Carrier, blobs: &Blobs) -> Answer {
    match answer {
        Answer::Document(name) => {
            read(carrier, blobs, &name).map_or_else(Answer::Fault, Answer::Text)
        }
        other => other,
    }
}

impl wit::Host for GuestState {
    async fn read(&mut self, name: String) -> Fallible<String> {
        ask!(self, Call::Briefing { name }, Answer::Text(text) => text)
    }
}
