//! `http`: requests to the hosts that the manifest names.

use super::capability::{Caller, Capability, Effect, Served};
use crate::{
    agents::LoadedAgent,
    events::{Answer, Denial, Fault, Grant, HttpCall as Call, Request, Response},
    registry::{self, Descriptor},
    runtime::{Fallible, GuestState, Linker, Whole, ask, entries, pairs, wit::http as wit},
    session::Stopping,
    web::Failure,
};

const HTTP: registry::Request =
    registry::Request::hosts(Grant::HTTP, |host| format!("send network requests to {host}"));

#[derive(Default)]
pub struct Http;

impl Capability for Http {
    const ABOUT: Descriptor = Descriptor { interface: "http", requests: &[HTTP] };
    type Call = Call;

    fn link(linker: &mut Linker) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, Whole>(linker, |guest| guest)
    }

    fn effect(_: &Call) -> Effect {
        Effect::Outside
    }

    /// `Web` holds each address against the granted hosts, because a redirect brings new ones.
    fn allows(at: &Caller, _: &Call) -> Result<(), Fault> {
        match at.session.settings.no_network {
            true => Err(Fault::Unavailable("this run makes no network request".into())),
            false => Ok(()),
        }
    }

    fn denial(agent: &LoadedAgent, _: &str) -> Denial {
        agent.scope.unasked("a request", Grant::HTTP)
    }

    async fn serve(&mut self, at: &mut Caller<'_>, Call::Http(request): Call) -> Stopping<Served> {
        let is_safe = matches!(request.method.to_ascii_uppercase().as_str(), "GET" | "HEAD");
        if at.was_cut_off && !is_safe {
            let why = "the host was interrupted, and the request may have been sent";
            return Ok(Err(Fault::Interrupted(why.into())).into());
        }
        let agent = at.agent;
        let response = at.session.resources.web.send(agent.grant.list(Grant::HTTP), request).await;
        let answer = response.map(Answer::Response).map_err(|failure| match failure {
            Failure::NotAllowed(why) => {
                Fault::Denied(agent.scope.unasked(format!("a request ({why})"), Grant::HTTP))
            }
            Failure::Invalid(why) => Fault::Invalid(why),
            Failure::Limit(why) => Fault::Limit(why),
            Failure::Failed(why) => Fault::Failed(why),
        });
        Ok(answer.into())
    }
}

impl wit::Host for GuestState {
    async fn send(&mut self, request: wit::Request) -> Fallible<wit::Response> {
        let wit::Request { method, url, headers, body } = request;
        let call = Call::Http(Request { method, url, headers: pairs(headers), body });
        ask!(self, call, Answer::Response(Response { status, headers, body }) => {
            wit::Response { status, headers: entries(headers), body }
        })
    }
}
