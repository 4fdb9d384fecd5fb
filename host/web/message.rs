//! The checks on a guest's request, and on each redirect that follows it.

use reqwest::{
    Method, StatusCode, Url,
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use serde::{Deserialize, Serialize};

use crate::events::Request;

const MAX_URL_BYTES: usize = 8 << 10;
const MAX_HEADERS: usize = 64;
const MAX_HEADER_BYTES: usize = 32 << 10;
pub(super) const MAX_REQUEST_BYTES: usize = 4 << 20;

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
/// These decide where a message goes and where it ends, so the host alone sets them.
pub(super) const CONNECTION_HEADERS: [&str; 11] = [
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Why there is no response. The text holds no secret, and no path or query of a URL.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Failure {
    #[error("{0}")]
    NotAllowed(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Limit(String),
    #[error("{0}")]
    Failed(String),
}

/// One well-formed request: the guest's own, or the one that a redirect asks for.
pub(super) struct Hop {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Hop {
    pub(super) fn first(request: Request) -> Result<Self, Failure> {
        let header_bytes = request.headers.iter().map(|(name, value)| name.len() + value.len());
        for (what, amount, most) in [
            ("bytes in its URL", request.url.len(), MAX_URL_BYTES),
            ("headers", request.headers.len(), MAX_HEADERS),
            ("bytes of headers", header_bytes.sum(), MAX_HEADER_BYTES),
            ("bytes in its body", request.body.len(), MAX_REQUEST_BYTES),
        ] {
            if amount > most {
                let excess = format!("the request has {amount} {what}; the most is {most}");
                return Err(Failure::Limit(excess));
            }
        }
        let method = request.method.to_ascii_uppercase().parse().ok();
        let method = method.filter(|method: &Method| METHODS.contains(&method.as_str()));
        let method = method.ok_or_else(|| {
            Failure::Invalid(format!("the method must be one of {}", METHODS.join(", ")))
        })?;
        let url = usable(Url::parse(&request.url).ok())
            .map_err(|problem| Failure::Invalid(format!("the URL {problem}")))?;
        let mut headers = HeaderMap::new();
        for (name, value) in &request.headers {
            let bad = |problem| Failure::Invalid(format!("the header {name:?} {problem}"));
            let name = HeaderName::try_from(name).map_err(|_| bad("has an invalid name"))?;
            if CONNECTION_HEADERS.contains(&name.as_str()) {
                return Err(bad("is set by the host; leave it out"));
            }
            let value = HeaderValue::try_from(value).map_err(|_| bad("has a control character"))?;
            headers.append(name, value);
        }
        // A compressed body could be neither measured nor searched for secrets.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Ok(Self { method, url, headers, body: request.body })
    }

    /// Follows a redirect as a browser would, except from https to http.
    pub(super) fn redirect(mut self, status: StatusCode, location: &str) -> Result<Self, Failure> {
        let url = usable(self.url.join(location).ok())
            .map_err(|problem| Failure::NotAllowed(format!("a redirect's URL {problem}")))?;
        if self.url.scheme() == "https" && url.scheme() != "https" {
            return Err(Failure::NotAllowed("a redirect leads from https to http".into()));
        }
        let becomes_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            self.method = Method::GET;
            self.body.clear();
            self.headers.remove(header::CONTENT_TYPE);
            self.headers.remove(header::CONTENT_ENCODING);
        }
        if url.origin() != self.url.origin() {
            self.headers.remove(header::AUTHORIZATION);
            self.headers.remove(header::COOKIE);
        }
        Ok(Self { url, ..self })
    }
}

fn usable(url: Option<Url>) -> Result<Url, &'static str> {
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("is not an absolute http or https address")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("holds a user name or password");
    }
    Ok(url)
}
