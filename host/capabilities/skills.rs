//! `skills`: the Agent Skills that the brief lists.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::capability::{Caller, Capability, Effect, Served};
use crate::{
    events::{Answer, Grant},
    registry::{Descriptor, Request, Shows},
    runtime::{Fallible, GuestState, Linker, Whole, ask, wit::skills as wit},
    session::Stopping,
};

const SKILLS: Request = Request::flag(
    Grant::SKILLS,
    "read your Agent Skills, and those of the repository that it may read",
);

#[derive(Default)]
pub struct Skills;

#[derive(Serialize, Deserialize, JsonSchema)]
pub enum Call {
    #[serde(rename = "skills.read")]
    Read { name: String, file: Option<String> },
}

impl Capability for Skills {
    const ABOUT: Descriptor =
        Descriptor { interface: "skills", requests: &[SKILLS.showing(Shows::Code)] };
    type Call = Call;

    fn link(linker: &mut Linker) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, Whole>(linker, |guest| guest)
    }

    /// The user's skills are on the machine that owns the iteration.
    fn effect(_: &Call) -> Effect {
        Effect::Team
    }

    async fn serve(
        &mut self,
        at: &mut Caller<'_>,
        Call::Read { name, file }: Call,
    ) -> Stopping<Served> {
        Ok(at
            .session
            .skills()?
            .read(&at.agent.scope, &name, file.as_deref())
            .map(Answer::Text)
            .into())
    }
}

impl wit::Host for GuestState {
    async fn read(&mut self, name: String, file: Option<String>) -> Fallible<String> {
        ask!(self, Call::Read { name, file }, Answer::Text(text) => text)
    }
}
