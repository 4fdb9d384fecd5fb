//! The model gateway: a coding CLI calls the host with a token, and the host calls the model.

use std::{collections::HashSet, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use http_body_util::{BodyExt, Limited};
use hyper::{
    Method, Request, Response, StatusCode, body::Incoming, header::CONTENT_TYPE,
    http::request::Parts,
};
use parking_lot::Mutex;
use reqwest::Body;
use serde_json::json;
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

use super::capability::Payer;
use crate::{
    agents::LoadedAgent,
    error::{Error, Result},
    events::{Bill, Denial, Event, Grant, Reason, Stop},
    hash,
    model::{Barred, Client, Failure, Vetted, vet},
    sandbox::Handler,
    session::Stopping,
    text,
};

const MOST_BYTES: usize = 32 << 20;
/// For a request to arrive whole.
const PATIENCE: Duration = Duration::from_secs(60);
/// A CLI's subagents call side by side. Further calls wait.
const MOST_AT_ONCE: usize = 8;
/// Of the kinds of thing that one CLI is denied, those that are logged.
const MOST_DENIALS: usize = 32;
/// Leaves room for the least thinking that Anthropic accepts.
const LEAST_OUTPUT: u64 = 2_048;

type Visit = (Request<Incoming>, oneshot::Sender<Response<Body>>);

/// It takes calls only while it attends. Without a door it has none to take.
#[derive(Default)]
pub struct Gateway {
    visits: Option<mpsc::Receiver<Visit>>,
    denied: Mutex<HashSet<Barred>>,
}

/// Good for one process, and for as long as that runs.
pub struct Token(pub String);

impl Token {
    pub fn new() -> Result<Self> {
        let random = ring::rand::generate::<[u8; 24]>(&ring::rand::SystemRandom::new());
        let random = random.map_err(|_| Error::unexpected("the system gave no random bytes"))?;
        Ok(Self(format!("triumvir-{}", hex::encode(random.expose()))))
    }

    /// Digests are compared, so the time that this takes tells nothing.
    pub fn is_in<B>(&self, request: &Request<B>) -> bool {
        let headers = ["authorization", "x-api-key", "x-goog-api-key"].into_iter();
        let mut given = headers.filter_map(|name| request.headers().get(name)?.to_str().ok());
        let own = hash::digest(self.0.as_bytes());
        given.any(|it| hash::digest(it.trim_start_matches("Bearer ").as_bytes()) == own)
    }
}

/// An error in the shape that the providers share.
pub fn refusal(status: StatusCode, message: &str) -> Response<Body> {
    let error =
        json!({"type": "invalid_request_error", "code": status.as_u16(), "message": message});
    let mut response = Response::new(json!({"type": "error", "error": error}).to_string().into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, "application/json".parse().expect("it is ASCII"));
    response
}

impl Gateway {
    /// What answers at the door at `address`, if the agent has the gateway. `env` gets the variables
    /// that lead a CLI there.
    pub fn open(
        &mut self,
        agent: &LoadedAgent,
        address: SocketAddr,
        env: &mut Vec<(String, String)>,
    ) -> Result<Option<Handler>> {
        let Some(client) = agent.client.as_ref().filter(|_| agent.grant.has(Grant::GATEWAY)) else {
            return Ok(None);
        };
        let (token, url, settings) =
            (Token::new()?, format!("http://{address}"), client.settings());
        env.extend(settings.api.variables(&url, &token.0));
        let own = [("GATEWAY_URL", url), ("GATEWAY_TOKEN", token.0.clone())];
        let model = [("MODEL", settings.name.clone()), ("MODEL_API", settings.api.to_string())];
        let tools = agent.external.iter().map(|it| ("PROVIDER_TOOLS", it.provider_tools.join(" ")));
        let own = own.into_iter().chain(tools);
        env.extend(own.chain(model).map(|it| (format!("TRIUMVIR_{}", it.0), it.1)));
        let (visit, visits) = mpsc::channel(1);
        self.visits = Some(visits);
        let handler: Handler = Arc::new(move |request| {
            let (is_known, visit) = (token.is_in(&request), visit.clone());
            Box::pin(async move {
                if !is_known {
                    return refusal(StatusCode::UNAUTHORIZED, "this is not the dispatch's token");
                }
                let (caller, reply) = oneshot::channel();
                _ = visit.send((request, caller)).await;
                let over = |_| refusal(StatusCode::FORBIDDEN, "Triumvir has ended this dispatch");
                reply.await.unwrap_or_else(over)
            })
        });
        Ok(Some(handler))
    }

    /// Serves the CLI while `work` runs. A spent budget or a failed provider ends that, with the
    /// dispatch still open. Either way, every call that was sent is billed before it returns.
    pub async fn attend<T>(
        &mut self,
        at: Payer<'_>,
        work: impl Future<Output = Stopping<T>>,
    ) -> Stopping<T> {
        let Self { visits: Some(visits), denied } = self else { return work.await };
        // A coordinator holds one reservation for a step.
        let most = if at.session.resources.coordinator.is_some() { 1 } else { MOST_AT_ONCE };
        let mut calls = FuturesUnordered::new();
        let ended = {
            let mut work = pin!(work);
            loop {
                tokio::select! {
                    ended = &mut work => break ended,
                    Some(visit) = visits.recv(), if calls.len() < most => {
                        calls.push(forward(&at, visit, denied))
                    }
                    Some(served) = calls.next() => if let Err(stop) = served {
                        break Err(stop);
                    }
                }
            }
        };
        // Whatever stops one of these stops the next call too.
        while calls.next().await.is_some() {}
        ended
    }
}

async fn forward(
    at: &Payer<'_>,
    (request, caller): Visit,
    denied: &Mutex<HashSet<Barred>>,
) -> Stopping<()> {
    let Payer { session, agent, dispatch, .. } = *at;
    let client =
        agent.client.as_deref().ok_or_else(|| Error::unexpected("the gateway has no model"))?;
    let (head, body) = request.into_parts();
    let request = match admit(at, client, &head, body, denied).await? {
        Ok(request) => request,
        Err(refusal) => {
            _ = caller.send(refusal);
            return Ok(());
        }
    };
    let (price, mut worst) = (client.settings().price, client.worst_case_for(request.bytes));
    worst.output = worst.output.min(request.output.unwrap_or(u64::MAX));
    let reservation =
        session.reserve(dispatch, worst, LEAST_OUTPUT.min(worst.output), price).await?;
    let on_wait = |wait| at.note_wait(wait);
    match client.relay(request, &head.headers, reservation.output_limit, caller, &on_wait).await {
        Ok(Some(usage)) => {
            let bill = Bill { usage, dollars: price.map(|it| it.cost(&usage)), ..Bill::default() };
            Ok(session.bill(dispatch, bill, Some(reservation)).await?)
        }
        Ok(None) => Ok(()),
        Err(Failure { message, fix, .. }) => Err(Stop::new(Reason::Infra, message, fix)),
    }
}

/// The request as it may be sent on, or the answer that the CLI gets in its place.
async fn admit(
    at: &Payer<'_>,
    client: &Client,
    head: &Parts,
    body: Incoming,
    denied: &Mutex<HashSet<Barred>>,
) -> Result<Result<Vetted, Response<Body>>> {
    let path = head.uri.path();
    // CLIs do without lists of models and counts of tokens.
    if head.method != Method::POST
        || path.ends_with("/count_tokens")
        || path.ends_with(":countTokens")
    {
        return Ok(Err(refusal(StatusCode::NOT_FOUND, "Triumvir's gateway has no such route")));
    }
    let Ok(Ok(body)) = timeout(PATIENCE, Limited::new(body, MOST_BYTES).collect()).await else {
        let message = format!("a request may have {} MiB", MOST_BYTES >> 20);
        return Ok(Err(refusal(StatusCode::PAYLOAD_TOO_LARGE, &message)));
    };
    let deny = |barred: &Barred| -> Result<Denial> {
        let (denial, mut denied) = (denial(at.agent, client, path, barred), denied.lock());
        if denied.len() < MOST_DENIALS && denied.insert(barred.clone()) {
            at.session
                .record(Event::Denied { dispatch: Some(at.dispatch), denial: denial.clone() })?;
        }
        Ok(denial)
    };
    let granted = at.agent.external.as_ref().map_or(&[][..], |it| &it.provider_tools);
    Ok(match vet(client.settings().api, path, &body.to_bytes(), granted) {
        Ok(request) => {
            request.removed.iter().try_for_each(|barred| deny(barred).map(drop))?;
            Ok(request)
        }
        // Some CLIs take 403 for a lost login.
        Err(barred) => Err(refusal(StatusCode::BAD_REQUEST, &deny(&barred)?.to_string())),
    })
}

fn denial(agent: &LoadedAgent, client: &Client, path: &str, barred: &Barred) -> Denial {
    const NOTHING: &str = "no setting lets that through the gateway";
    let (name, model) = (&agent.identity.name, client.settings());
    match barred {
        Barred::Route | Barred::NoJson => agent.scope.deny(
            format!("its request to `{}`", text::short(path, 100)),
            format!(
                "{} has the `{}` API; `agents.{name}.model` can name one with the API that the CLI speaks",
                model.name, model.api
            ),
        ),
        Barred::Tool(tool) => {
            let tool = text::short(tool, 60);
            let setting = format!("{tool:?} in `agents.{name}.grants.provider_tools` would allow it");
            agent.scope.deny(format!("the provider's tool `{tool}`"), setting)
        }
        Barred::Field(field) => agent.scope.deny(format!("the request's `{}`", text::short(field, 60)), NOTHING),
        Barred::Link => agent.scope.deny("a link for the provider to fetch", NOTHING),
    }
}
