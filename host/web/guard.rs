//! Carries out a guest's request, checking the host, the address and the limits at every hop.

use std::{
    collections::BTreeMap,
    fmt, io,
    net::{IpAddr, SocketAddr},
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use reqwest::{Url, header, redirect};

use super::{
    Credential, Failure, client_builder, credentials::Credentials, describe, endpoints::Endpoints,
    hosts, message::Hop, pace::Pace,
};
use crate::{
    error::Result,
    events::{Request, Response},
};

pub(super) const MAX_RESPONSE_BYTES: usize = 8 << 20;
pub(super) const MAX_REDIRECTS: usize = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// For the whole of a request: its waits, its redirects and its body.
const DEADLINE: Duration = Duration::from_secs(60);

pub(super) type Resolver = fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>>;

/// The guests' way out to the network. One serves them all, so that they share the rate limit.
pub(crate) struct Web {
    credentials: Credentials,
    endpoints: Endpoints,
    pace: Pace,
    pub(super) resolver: Resolver,
    pub(super) deadline: Duration,
}

impl fmt::Debug for Web {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Web").finish_non_exhaustive()
    }
}

impl Web {
    /// Takes each host with its table, and the value of the table's `key_env` if that is set.
    pub(crate) fn new(
        credentials: impl IntoIterator<Item = (String, Credential, Option<String>)>,
    ) -> Result<Self> {
        let credentials = Credentials::new(credentials)?;
        let (endpoints, pace) = Default::default();
        Ok(Self { credentials, endpoints, pace, resolver: look_up, deadline: DEADLINE })
    }

    pub(crate) fn with_endpoints(self, table: &BTreeMap<String, String>) -> Result<Self> {
        Ok(Self { endpoints: Endpoints::new(table)?, ..self })
    }

    /// `allowed` holds entries that passed [`check_host`](super::check_host). Dropping the future
    /// abandons the request.
    pub(crate) async fn send(
        &self,
        allowed: &[String],
        request: Request,
    ) -> Result<Response, Failure> {
        self.send_for(MAX_RESPONSE_BYTES, allowed, request).await
    }

    /// As [`Self::send`], for a response of up to `most` bytes.
    pub(crate) async fn send_for(
        &self,
        most: usize,
        allowed: &[String],
        request: Request,
    ) -> Result<Response, Failure> {
        let outcome =
            tokio::time::timeout(self.deadline, self.follow(most, allowed, request)).await;
        let late = || format!("the request was unfinished after {} s", self.deadline.as_secs());
        outcome.unwrap_or_else(|_| Err(Failure::Limit(late()))).map_err(|mut failure| {
            let (Failure::NotAllowed(text)
            | Failure::Invalid(text)
            | Failure::Limit(text)
            | Failure::Failed(text)) = &mut failure;
            *text = self.credentials.redact_text(text.as_str());
            failure
        })
    }

    async fn follow(
        &self,
        most: usize,
        allowed: &[String],
        request: Request,
    ) -> Result<Response, Failure> {
        let mut hop = Hop::first(request)?;
        let mut credentialed = false;
        for redirects in 0..=MAX_REDIRECTS {
            let host = hop.url.authority();
            // An endpoint may redirect to itself, but a guest cannot name it.
            let stays = redirects > 0 && self.endpoints.serves(allowed, &hop.url);
            if !stays && !hosts::allows(allowed, &hop.url) {
                let how = if redirects == 0 { "" } else { ", where a redirect leads," };
                return Err(Failure::NotAllowed(format!("{host}{how} is not an allowed host")));
            }
            self.endpoints.reroute(&mut hop.url);
            let (mut url, mut headers) = (hop.url.clone(), hop.headers.clone());
            credentialed |= self.credentials.add(&mut url, &mut headers)?;
            if credentialed {
                // An echoed secret could otherwise be fetched in pieces too small to recognise.
                headers.remove(header::RANGE);
            }
            self.wait_for_turn(&hop.url).await?;
            let client = self.client(allowed, &hop.url).await?;
            let request = client.request(hop.method.clone(), url).headers(headers);
            let request = if hop.method.is_safe() && hop.body.is_empty() {
                request
            } else {
                // Many servers demand a length even for an empty POST.
                request.header(header::CONTENT_LENGTH, hop.body.len()).body(hop.body.clone())
            };
            let response = request.send().await.map_err(|error| failed(&hop.url, error))?;
            if let Some(wait) = retry_after(&response) {
                self.pace.defer(hop.url.authority(), Instant::now(), wait);
            }
            let Some(location) = location(&response) else {
                return self.read(response, most, credentialed).await;
            };
            hop = hop.redirect(response.status(), &location)?;
            if self.credentials.would_leak(&location, &hop.url) {
                return Err(Failure::NotAllowed(
                    "a redirect would carry a credential to another host".into(),
                ));
            }
        }
        Err(Failure::Limit(format!("there were more than {MAX_REDIRECTS} redirects")))
    }

    async fn wait_for_turn(&self, url: &Url) -> Result<(), Failure> {
        let host = url.authority();
        let wait = self.pace.book(host, Instant::now());
        let wait = wait.ok_or_else(|| Failure::Limit(format!("too many requests await {host}")))?;
        tokio::time::sleep(wait).await;
        Ok(())
    }

    /// A client that can reach only addresses that were checked. It uses no proxy, which would
    /// look the name up again.
    async fn client(&self, allowed: &[String], url: &Url) -> Result<reqwest::Client, Failure> {
        let mut client = client_builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        if let Some(name) = url.domain() {
            let unknown = |cause| Failure::Failed(format!("could not look up {name}: {cause}"));
            let found = (self.resolver)(name.into()).await.map_err(unknown)?;
            let port = url.port_or_known_default().unwrap_or_default();
            let found = found.into_iter().map(|ip| SocketAddr::new(ip, port));
            let is_users_own = self.endpoints.serves(allowed, url);
            let fit: Vec<_> =
                found.filter(|&at| is_users_own || hosts::may_connect(allowed, url, at)).collect();
            if fit.is_empty() {
                return Err(Failure::NotAllowed(format!(
                    "{name} leads to a private address, which is not itself an allowed host"
                )));
            }
            client = client.resolve_to_addrs(name, &fit);
        }
        client.build().map_err(|error| failed(url, error))
    }

    async fn read(
        &self,
        mut response: reqwest::Response,
        most: usize,
        credentialed: bool,
    ) -> Result<Response, Failure> {
        let url = response.url().clone();
        let mut encodings = response.headers().get_all(header::CONTENT_ENCODING).iter();
        if credentialed && encodings.any(|encoding| encoding != "identity") {
            return Err(Failure::Failed(format!(
                "{} sent a compressed body, which cannot be checked for its credential",
                url.authority()
            )));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| failed(&url, error))? {
            if body.len() + chunk.len() > most {
                let excess = format!("the response has more than {most} bytes");
                return Err(Failure::Limit(excess));
            }
            body.extend_from_slice(&chunk);
        }
        let sent_length = body.len();
        let body = self.credentials.redact(body);
        let headers = response.headers().iter().filter(|(name, _)| match name.as_str() {
            "connection" | "keep-alive" | "transfer-encoding" => false,
            "content-length" => body.len() == sent_length,
            // A session is as good as the credential that opened it.
            "set-cookie" => !credentialed,
            _ => true,
        });
        let headers = headers.map(|(name, value)| {
            let clean = |bytes: &[u8]| self.credentials.redact_text(bytes);
            (clean(name.as_ref()), clean(value.as_bytes()))
        });
        Ok(Response { status: response.status().as_u16(), headers: headers.collect(), body })
    }
}

fn location(response: &reqwest::Response) -> Option<String> {
    let redirects = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
    let location = response.headers().get(header::LOCATION).filter(|_| redirects)?;
    Some(String::from_utf8_lossy(location.as_bytes()).into_owned())
}

/// How long an overloaded server is left alone. A guest has no way to wait.
fn retry_after(response: &reqwest::Response) -> Option<Duration> {
    let is_busy = matches!(response.status().as_u16(), 429 | 503);
    let asked = response.headers().get(header::RETRY_AFTER);
    let seconds = asked.and_then(|seconds| seconds.to_str().ok()?.trim().parse().ok());
    is_busy.then(|| Duration::from_secs(seconds.unwrap_or(1)))
}

fn failed(url: &Url, error: reqwest::Error) -> Failure {
    Failure::Failed(format!("{}: {}", url.authority(), describe(error)))
}

pub(super) fn look_up(name: String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
    Box::pin(async move {
        Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
    })
}
