//! Sends a coding CLI's request on with the user's key, and counts the reply as it streams back.

mod request;

use std::{convert::Infallible, num::NonZeroUsize, time::Duration};

use hyper::{Response, body::Bytes};
use reqwest::{
    Body,
    header::{CONTENT_TYPE, HeaderMap},
};
use serde_json::{Map, Value};
use sse_core::{SseDecoder, SseEvent};
use tokio::sync::{mpsc, oneshot};

pub(crate) use self::request::{Barred, Vetted, vet};
use super::{
    Client, Failure, Wait,
    client::{BYTES_PER_TOKEN, Patience},
    fault::{Fault, Kind},
    transport::{self, MAX_ERROR_BYTES, MAX_REPLY_BYTES, MAX_STREAM_BYTES},
    wire,
};
use crate::events::{Api, Usage};

/// The CLI's headers that say which features of the API its request uses.
const PASSED_ON: [&str; 4] = ["accept", "anthropic-beta", "anthropic-version", "openai-beta"];
/// Where the APIs have their counts, in an event or in a whole reply.
const COUNTS: [&str; 4] = ["/usage", "/message/usage", "/response/usage", "/usageMetadata"];

/// Where the reply to a CLI goes.
type Caller = oneshot::Sender<Response<Body>>;

impl Client {
    /// The reply has at most `limit` tokens. Nothing is billed for one that the provider rejects,
    /// which goes to the CLI as it is, since a CLI can shorten its conversation.
    pub(crate) async fn relay(
        &self,
        mut request: Vetted,
        headers: &HeaderMap,
        limit: u64,
        mut caller: Caller,
        on_wait: &(dyn Fn(Wait) + Send + Sync),
    ) -> Result<Option<Usage>, Failure> {
        let (settings, mut patience) = (self.settings(), Patience::default());
        request.bind(settings, limit);
        if self.access().is_vertex() {
            wire::for_vertex(&mut request.body);
        }
        let (url, mut all) = self.access().for_cli(settings, request.method);
        let own = headers.iter().filter(|(name, _)| PASSED_ON.contains(&name.as_str()));
        own.for_each(|(name, value)| _ = all.insert(name, value.clone()));
        let (body, stall) = (request.body.to_string(), Duration::from_secs(settings.stall_seconds));
        while !caller.is_closed() {
            let sending = self.http.post(url.clone()).headers(all.clone()).body(body.clone());
            let fault = match transport::unless_stalled(stall, sending.send()).await {
                Ok(response) if response.status().is_success() => {
                    return Ok(Some(self.pass_on(response, caller, body.len(), limit).await));
                }
                Ok(mut response) => {
                    let mut said = Vec::new();
                    _ = transport::read_body(&mut response, stall, MAX_ERROR_BYTES, &mut said)
                        .await;
                    let fault =
                        Fault::of_status(response.status().as_u16(), response.headers(), &said);
                    if let Kind::ContextFull | Kind::OutputLimit { .. } | Kind::Rejected(_) =
                        fault.kind
                    {
                        let said = self.without_keys(&String::from_utf8_lossy(&said));
                        _ = caller.send(like(&response, said.into()));
                        break;
                    }
                    fault
                }
                Err(fault) => fault,
            };
            let wait = self.wait_after(&fault, &mut patience)?;
            let duration = wait.duration;
            on_wait(wait);
            _ = tokio::time::timeout(duration, caller.closed()).await;
        }
        Ok(None)
    }

    /// Reads to the end even if the CLI has hung up, since the reply is paid for.
    async fn pass_on(
        &self,
        mut response: reqwest::Response,
        caller: Caller,
        sent: usize,
        limit: u64,
    ) -> Usage {
        let (chunks, mut queue) = mpsc::unbounded_channel::<Result<Bytes, Infallible>>();
        let stream = futures_util::stream::poll_fn(move |context| queue.poll_recv(context));
        _ = caller.send(like(&response, Body::wrap_stream(stream)));
        let (settings, mut body) = (self.settings(), Vec::new());
        let stall = Duration::from_secs(settings.stall_seconds);
        let reading = async {
            while let Ok(Some(chunk)) = transport::unless_stalled(stall, response.chunk()).await
                && body.len() <= MAX_STREAM_BYTES
            {
                body.extend_from_slice(&chunk);
                _ = chunks.send(Ok(chunk));
            }
        };
        _ = tokio::time::timeout(Duration::from_secs(settings.timeout_seconds), reading).await;
        count(settings.api, &body, sent, limit)
    }
}

/// Has the provider's status and type, and none of its other headers.
fn like(response: &reqwest::Response, body: Body) -> Response<Body> {
    let mut like = Response::new(body);
    *like.status_mut() = response.status();
    let kind = response.headers().get(CONTENT_TYPE);
    like.headers_mut().extend(kind.map(|kind| (CONTENT_TYPE, kind.clone())));
    like
}

/// The tokens of a reply, streamed or not. A server that counts nothing, or a stream that breaks
/// off, must not make the budget endless, so what is missing is estimated.
fn count(api: Api, reply: &[u8], sent: usize, limit: u64) -> Usage {
    let mut decoder = SseDecoder::with_limit(const { NonZeroUsize::new(MAX_REPLY_BYTES).unwrap() });
    let mut parts = Vec::from_iter(serde_json::from_slice::<Value>(reply));
    for mut bytes in [reply, b"\n\n"] {
        while let Some(event) = decoder.next(&mut bytes) {
            if let Ok(SseEvent::Message(event)) = event {
                parts.extend(serde_json::from_str(&event.data));
            }
        }
    }
    let mut counts = Map::new();
    for found in parts.iter().flat_map(|part| COUNTS.iter().filter_map(|at| part.pointer(at))) {
        wire::overlay(&mut counts, found);
    }
    let mut usage = wire::usage(api, &counts.into());
    let estimate = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
    if usage.prompt() == 0 {
        usage.input = estimate(sent);
    }
    let has = |kind: &str| parts.iter().any(|part| part["type"] == kind);
    if usage.output == 0 || (has("message_start") && !has("message_delta")) {
        usage.output = estimate(reply.len()).min(limit);
    }
    usage
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_apis_counts_are_read_and_missing_ones_are_estimated() {
        let start = r#"data: {"type":"message_start","message":{"usage":{"input_tokens":7,"cache_read_input_tokens":3,"output_tokens":1}}}"#;
        let end =
            r#"data: {"type":"message_delta","usage":{"output_tokens":5,"input_tokens":null}}"#;
        let chat = r#"{"usage":{"prompt_tokens":10,"prompt_tokens_details":{"cached_tokens":3},"completion_tokens":5}}"#;
        let responses = r#"data: {"response":{"usage":{"input_tokens":10,"input_tokens_details":{"cached_tokens":3},"output_tokens":5}}}"#;
        let gemini = r#"data: {"usageMetadata":{"promptTokenCount":10,"cachedContentTokenCount":3,"candidatesTokenCount":2,"thoughtsTokenCount":3}}"#;
        let counted = Usage { input: 7, cache_read: 3, cache_write: 0, output: 5 };
        for (api, reply, expected) in [
            (Api::Anthropic, format!("{start}\n\n{end}\n\n"), counted),
            (Api::Anthropic, format!("{start}\n\n"), Usage { output: 20, ..counted }),
            (Api::Openai, chat.into(), counted),
            (Api::Openai, format!("data: {chat}\n\ndata: [DONE]\n\n"), counted),
            (Api::OpenaiResponses, responses.into(), counted),
            (Api::Gemini, format!("{gemini}\r\n\r\n"), counted),
            (
                Api::Openai,
                "{\"a\":\"b\"}".into(),
                Usage { input: 100, output: 3, ..Usage::default() },
            ),
        ] {
            assert_eq!(count(api, reply.as_bytes(), 300, 20), expected, "{reply}");
        }
    }
}
