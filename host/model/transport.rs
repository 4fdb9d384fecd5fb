//! One request: sends it, and reads the answer within the limits on time and size.

use std::{num::NonZeroUsize, time::Duration};

use reqwest::{RequestBuilder, Response, header::CONTENT_TYPE};
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};
use tokio::time::timeout;

use super::{
    Settings,
    fault::{Fault, Kind},
    wire::{self, Assembler},
};
use crate::events::Api;

pub(super) const MAX_REPLY_BYTES: usize = 8 << 20;
/// A stream spends some hundred bytes of framing on each token.
pub(super) const MAX_STREAM_BYTES: usize = 64 << 20;
pub(super) const MAX_ERROR_BYTES: usize = 64 << 10;

/// The answer as the API would have sent it unstreamed.
pub(super) async fn exchange(request: RequestBuilder, settings: &Settings) -> Result<Value, Fault> {
    let stall = Duration::from_secs(settings.stall_seconds);
    let whole = Duration::from_secs(settings.timeout_seconds);
    timeout(whole, answer(request, settings.api, stall)).await.unwrap_or_else(|_| {
        Err(Fault::new(
            Kind::Final("check the server, or raise the model's `timeout_seconds`"),
            format!("the reply was unfinished after {} s", whole.as_secs()),
        ))
    })
}

pub(super) fn too_large() -> Fault {
    Fault::new(Kind::Final("check that `url` is a model server"), "the reply is too large")
}

async fn answer(request: RequestBuilder, api: Api, stall: Duration) -> Result<Value, Fault> {
    let mut response = unless_stalled(stall, request.send()).await?;
    let mut body = Vec::new();
    if !response.status().is_success() {
        // The status says enough, even if its explanation breaks off.
        let _ = read_body(&mut response, stall, MAX_ERROR_BYTES, &mut body).await;
        return Err(Fault::of_status(response.status().as_u16(), response.headers(), &body));
    }
    let content_type = response.headers().get(CONTENT_TYPE);
    if content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream")) {
        let mut assembler = wire::assembler(api);
        let read = read_events(&mut response, stall, assembler.as_mut()).await?;
        let early = || Fault::transient("the stream ended before the reply did");
        return assembler.finish().ok_or_else(|| read.err().unwrap_or_else(early));
    }
    read_body(&mut response, stall, MAX_REPLY_BYTES, &mut body).await?;
    parse(&body)
}

pub(super) async fn read_body(
    response: &mut Response,
    stall: Duration,
    limit: usize,
    body: &mut Vec<u8>,
) -> Result<(), Fault> {
    while let Some(chunk) = unless_stalled(stall, response.chunk()).await? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            return Err(too_large());
        }
    }
    Ok(())
}

/// The outer error condemns the reply. The inner one is a lost connection, which does no harm
/// once the reply is whole.
async fn read_events(
    response: &mut Response,
    stall: Duration,
    assembler: &mut dyn Assembler,
) -> Result<Result<(), Fault>, Fault> {
    let mut decoder = SseDecoder::with_limit(const { NonZeroUsize::new(MAX_REPLY_BYTES).unwrap() });
    let mut received = 0;
    loop {
        let chunk = match unless_stalled(stall, response.chunk()).await {
            Ok(chunk) => chunk,
            Err(lost) => return Ok(Err(lost)),
        };
        // Some servers leave out the blank line after their last event.
        let mut bytes = chunk.as_deref().unwrap_or(b"\n\n");
        received += bytes.len();
        if received > MAX_STREAM_BYTES {
            return Err(too_large());
        }
        while let Some(event) = decoder.next(&mut bytes) {
            let SseEvent::Message(event) = event.map_err(|_| too_large())? else { continue };
            let ended = match event.data.trim() {
                "" => false,
                "[DONE]" => assembler.done(),
                _ if event.event == "ping" => false,
                data => assembler.push(parse(data.as_bytes())?)?,
            };
            if ended {
                return Ok(Ok(()));
            }
        }
        if chunk.is_none() {
            return Ok(Ok(()));
        }
    }
}

fn parse(json: &[u8]) -> Result<Value, Fault> {
    let value = serde_json::from_slice(json).map_err(|_| {
        Fault::transient(format!("the answer is not JSON: {}", String::from_utf8_lossy(json)))
    })?;
    Fault::within(&value).map_or(Ok(value), Err)
}

pub(super) async fn unless_stalled<T>(
    stall: Duration,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, Fault> {
    let silent = |_| Fault::transient(format!("nothing arrived for {} s", stall.as_secs()));
    let outcome = timeout(stall, step).await.map_err(silent)?;
    outcome.map_err(|error| Fault::transient(crate::web::describe(error)))
}
