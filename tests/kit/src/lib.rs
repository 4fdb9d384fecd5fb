//! Loopback servers for Triumvir's tests.
//!
//! [`ModelServer`] speaks Anthropic Messages, Chat Completions and Responses, and rejects what
//! their documentation says they reject. One script serves all three:
//!
//! ```text
//! let server = ModelServer::start(|request| match request.turn() {
//!     0 if request.offers("done") => Answer::bash("touch hello"),
//!     _ => Answer::success(request),
//! });
//! let config = server.config("default", Api::Anthropic); // and set KEY_ENV to KEY
//! ```
//!
//! [`ForgeServer`] stands in for GitHub and GitLab, and [`HttpServer`] for any other web service.

mod answer;
mod cache;
mod check;
mod forge;
mod http;
mod render;
mod request;
mod server;
mod stream;

pub use answer::{Answer, Usage};
pub use forge::{FORGE_TOKEN, ForgeKind, ForgeServer, Job, PullRequest, Site, Thread};
pub use http::{HttpRequest, HttpResponse, HttpServer};
pub use request::{Api, Call, CallResult, Message, Request, Role, Tool};
pub use server::{KEY, KEY_ENV, ModelServer};

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The same in every process, so a second server accepts what a first one signed.
fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
