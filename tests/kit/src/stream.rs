//! Turns an unstreamed reply into its API's server-sent events.

use serde_json::{Value, json};

use crate::{Api, list, render, text};

pub(crate) struct Stream {
    /// All the output, with no word of why it stopped.
    pub output: String,
    pub ending: String,
}

pub(crate) fn of(api: Api, reply: &Value) -> Stream {
    let (output, ending) = match api {
        Api::Anthropic => anthropic(reply),
        Api::Openai => chat(reply),
        Api::OpenaiResponses => responses(reply),
    };
    let frames = |events: Vec<Value>| events.iter().map(frame).collect::<String>();
    let done = if api == Api::Openai { "data: [DONE]\n\n" } else { "" };
    Stream { output: format!(": opening\n\n{}", frames(output)), ending: frames(ending) + done }
}

/// The event that reports a server error after HTTP 200.
pub(crate) fn error(api: Api, message: &str) -> String {
    frame(&match api {
        Api::Anthropic => render::error(api, "overloaded_error", message),
        Api::Openai => render::error(api, "server_error", message),
        Api::OpenaiResponses => {
            let error = json!({"code": "server_error", "message": message});
            let response = json!({"status": "failed", "error": error, "output": []});
            json!({"type": "response.failed", "response": response})
        }
    })
}

fn frame(event: &Value) -> String {
    match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\r\n\r\n"),
    }
}

fn pieces(whole: &str) -> Vec<String> {
    let chars: Vec<char> = whole.chars().collect();
    chars.chunks(chars.len() / 3 + 1).map(String::from_iter).collect()
}

fn anthropic(reply: &Value) -> (Vec<Value>, Vec<Value>) {
    let mut opening = reply.clone();
    opening["content"] = json!([]);
    opening["stop_reason"] = Value::Null;
    let mut closing =
        json!({"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}});
    if let Some(usage) = opening.get_mut("usage") {
        closing["usage"] = json!({"input_tokens": null, "output_tokens": usage["output_tokens"]});
        usage["output_tokens"] = 1.into();
    }
    let mut events = vec![
        json!({"type": "message_start", "message": opening}),
        json!({"type": "ping"}),
        json!({"type": "event_of_a_later_version"}),
    ];
    for (index, block) in list(&reply["content"]).iter().enumerate() {
        let mut start = block.clone();
        let mut deltas = Vec::new();
        for field in ["text", "thinking", "signature"] {
            if let Some(whole) = block[field].as_str() {
                start[field] = "".into();
                let parts = if field == "signature" { vec![whole.into()] } else { pieces(whole) };
                let kind = format!("{field}_delta");
                deltas.extend(parts.iter().map(|part| json!({"type": kind, field: part})));
            }
        }
        if let Some(input) = block.get("input") {
            start["input"] = json!({});
            let json = input.as_str().map_or_else(|| input.to_string(), str::to_owned);
            let parts = [String::new()].into_iter().chain(pieces(&json));
            deltas.extend(
                parts.map(|part| json!({"type": "input_json_delta", "partial_json": part})),
            );
        }
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    (events, vec![closing, json!({"type": "message_stop"})])
}

fn chat(reply: &Value) -> (Vec<Value>, Vec<Value>) {
    let chunk = |choices: Value, usage: &Value| {
        let object = "chat.completion.chunk";
        json!({"id": reply["id"], "object": object, "choices": choices, "usage": usage})
    };
    let delta = |delta: Value, finish_reason: &Value| {
        chunk(json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]), &Value::Null)
    };
    let choice = &reply["choices"][0];
    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    deltas
        .extend(pieces(text(&choice["message"]["content"])).iter().map(|p| json!({"content": p})));
    // All calls begin before any gets its arguments, so only `index` tells them apart.
    let mut arguments = Vec::new();
    for (index, call) in list(&choice["message"]["tool_calls"]).iter().enumerate() {
        let mut start = call.clone();
        start["index"] = index.into();
        start["function"]["arguments"] = "".into();
        deltas.push(json!({"tool_calls": [start]}));
        for piece in pieces(text(&call["function"]["arguments"])) {
            arguments
                .push(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}));
        }
    }
    let events = deltas.into_iter().chain(arguments).map(|given| delta(given, &Value::Null));
    let mut ending = vec![delta(json!({}), &choice["finish_reason"])];
    ending.extend(reply.get("usage").map(|usage| chunk(json!([]), usage)));
    (events.collect(), ending)
}

fn responses(reply: &Value) -> (Vec<Value>, Vec<Value>) {
    let opening = json!({"id": reply["id"], "status": "in_progress", "error": null, "output": []});
    let mut events = vec![
        json!({"type": "response.created", "response": opening}),
        json!({"type": "response.event_of_a_later_version"}),
    ];
    for (index, item) in list(&reply["output"]).iter().enumerate() {
        let event = |kind: &str, field: &str, value: Value| json!({"type": format!("response.{kind}"), "output_index": index, field: value});
        let start = json!({"type": item["type"], "id": item["id"], "status": "in_progress"});
        events.push(event("output_item.added", "item", start));
        for (kind, whole) in [
            ("output_text.delta", &item["content"][0]["text"]),
            ("function_call_arguments.delta", &item["arguments"]),
        ] {
            events.extend(pieces(text(whole)).into_iter().map(|p| event(kind, "delta", p.into())));
        }
        events.push(event("output_item.done", "item", item.clone()));
    }
    let last = format!("response.{}", text(&reply["status"]));
    (events, vec![json!({"type": last, "response": reply})])
}
