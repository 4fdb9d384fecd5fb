//! `log`: an agent's notes, which the call itself puts in the event log.

use super::capability::{Caller, Capability, Effect, Served};
use crate::{
    events::{Answer, Fault, LogCall as Call},
    registry::Descriptor,
    runtime::{GuestState, Linker, Whole, wit::log as wit},
    session::Stopping,
};

const NOTE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Log {
    noted: usize,
}

impl Capability for Log {
    const ABOUT: Descriptor = Descriptor { interface: "log", requests: &[] };
    type Call = Call;

    fn link(linker: &mut Linker) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, Whole>(linker, |guest| guest)
    }

    fn effect(_: &Call) -> Effect {
        Effect::Internal
    }

    fn abridge(&mut self, Call::Note { text }: &mut Call) -> bool {
        self.noted = self.noted.saturating_add(text.len());
        if self.noted > NOTE_BYTES {
            text.clear();
        }
        self.noted > NOTE_BYTES
    }

    async fn serve(&mut self, _: &mut Caller<'_>, _: Call) -> Stopping<Served> {
        let spent = || Fault::Limit(format!("notes are limited to {} MiB", NOTE_BYTES >> 20));
        Ok((self.noted <= NOTE_BYTES).then_some(Answer::Nothing).ok_or_else(spent).into())
    }
}

impl wit::Host for GuestState {
    async fn note(&mut self, text: String) -> wasmtime::Result<()> {
        self.ask(Call::Note { text }).await;
        Ok(())
    }
}
