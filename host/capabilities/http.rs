//! `http`: requests to the hosts that the manifest names, or the user grants.

use super::capability::{Caller, Capability, Effect, Served};
use crate::{
    agents::LoadedAgent,
    config::Limits,
    events::{Answer, Denial, Fault, Grant, HttpCall as Call, Request, Response},
    files,
    registry::{self, Barred, Descriptor},
    runtime::{Fallible, GuestState, Linker, Whole, ask, entries, pairs, wit::http as wit},
    sandbox::Allowance,
    session::Stopping,
    web::Failure,
    work::inputs::{Contents, read_pdf},
};

const HTTP: registry::Request =
    registry::Request::hosts(Grant::HTTP, |host| format!("send network requests to {host}"));
const GRANTED: registry::Request = registry::Request::flag(
    Grant::GRANTED_HTTP,
    "send network requests to the hosts that your configuration grants it",
)
// So whoever withholds `http` withholds these too.
.under(|manifest, _| {
    let asks = "reach the hosts that you grant, and names none under `http`".into();
    (!manifest.asks().has(Grant::HTTP))
        .then_some(Barred { asks, fix: "name one, or remove `granted_http`" })
});

/// With the value `text`, a request's header that asks for a PDF's text in place of its bytes.
const READ_AS: &str = "triumvir-read-as";
/// A header of such a response, which says what the text lacks.
const UNREAD: &str = "triumvir-unread";
const PDF_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Http;

impl Capability for Http {
    const ABOUT: Descriptor = Descriptor { interface: "http", requests: &[HTTP, GRANTED] };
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
        denial(agent, "a request".into())
    }

    async fn serve(&mut self, at: &mut Caller<'_>, call: Call) -> Stopping<Served> {
        let Call::Http(mut request) = call;
        let is_safe = matches!(request.method.to_ascii_uppercase().as_str(), "GET" | "HEAD");
        if at.was_cut_off && !is_safe {
            let why = "the host was interrupted, and the request may have been sent";
            return Ok(Err(Fault::Interrupted(why.into())).into());
        }
        let (agent, web) = (at.agent, &at.session.resources.web);
        let hosts = [Grant::HTTP, Grant::GRANTED_HTTP].map(|key| agent.grant.list(key)).concat();
        let is_wish = |(name, _): &mut (String, String)| name.eq_ignore_ascii_case(READ_AS);
        let wishes: Vec<_> = request.headers.extract_if(.., is_wish).map(|it| it.1).collect();
        let response = match wishes.concat().as_str() {
            "" => web.send(&hosts, request).await,
            "text" => match web.send_for(PDF_BYTES, &hosts, request).await {
                Ok(response) => as_text(response, at.session.limits()),
                failure => failure,
            },
            _ => Err(Failure::Invalid(format!("the header `{READ_AS}` can only be `text`"))),
        };
        let answer = response.map(Answer::Response).map_err(|failure| match failure {
            Failure::NotAllowed(why) => Fault::Denied(denial(agent, format!("a request ({why})"))),
            Failure::Invalid(why) => Fault::Invalid(why),
            Failure::Limit(why) => Fault::Limit(why),
            Failure::Failed(why) => Fault::Failed(why),
        });
        Ok(answer.into())
    }
}

fn denial(agent: &LoadedAgent, resource: String) -> Denial {
    let name = &agent.identity.name;
    match agent.plugin.manifest.asks().has(Grant::GRANTED_HTTP) {
        true => agent
            .scope
            .deny(resource, format!("`http` under [agents.{name}.grants] would allow it")),
        false => agent.scope.unasked(resource, Grant::HTTP),
    }
}

/// Has the sealed reader read the body. Only its text is logged, so no replay reads a PDF.
fn as_text(response: Response, limits: &Limits) -> Result<Response, Failure> {
    let Response { status, body, .. } = response;
    if status != 200 {
        return Ok(Response { status, headers: Vec::new(), body: Vec::new() });
    }
    let allowed = Allowance { seconds: limits.input_seconds, megabytes: limits.memory_mb };
    let Contents { text, gaps, .. } =
        files::aside(|| read_pdf(&body, allowed)).map_err(Failure::Failed)?;
    let headers = gaps.into_iter().map(|gap| (UNREAD.into(), gap)).collect();
    Ok(Response { status, headers, body: text.into() })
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
