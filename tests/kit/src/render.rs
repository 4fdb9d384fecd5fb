//! Replies and errors, in each API's unstreamed shape.

use serde_json::{Value, json};

use crate::answer::{Ending, Reply};
use crate::cache::Prefixes;
use crate::{Api, Request, Usage, list};

pub(crate) fn reply(
    request: &Request,
    prefixes: &Prefixes,
    reply: &Reply,
    usage: Option<Usage>,
) -> Value {
    // Ids depend only on the conversation, so a repeated request gets the same reply.
    let id = format!("{:016x}", prefixes.whole().hash);
    let (mut body, usage) = match request.api {
        Api::Anthropic => (anthropic(request, prefixes, reply, &id), usage.map(anthropic_usage)),
        Api::Openai => (chat(reply, &id), usage.map(|u| openai_usage(u, "prompt", "completion"))),
        Api::OpenaiResponses => (
            responses(request, prefixes, reply, &id),
            usage.map(|usage| openai_usage(usage, "input", "output")),
        ),
    };
    body["model"] = request.model.as_str().into();
    if let Some(usage) = usage {
        body["usage"] = usage;
    }
    body
}

/// `kind` is the error's type, and for OpenAI also its code.
pub(crate) fn error(api: Api, kind: &str, message: &str) -> Value {
    match api {
        Api::Anthropic => {
            let error = json!({"type": kind, "message": message});
            json!({"type": "error", "error": error, "request_id": "req_0"})
        }
        _ => json!({"error": {"message": message, "type": kind, "param": null, "code": kind}}),
    }
}

fn anthropic(request: &Request, prefixes: &Prefixes, reply: &Reply, id: &str) -> Value {
    let messages = list(&request.body["messages"]);
    let mut content = Vec::new();
    if messages.last().is_some_and(|last| last["role"] == "user") {
        // By default the newest models sign their thinking and hide its text.
        let thinking = if request.turn().is_multiple_of(2) { "" } else { "Let me think… \n" };
        let signature = prefixes.sign(messages.len(), thinking);
        content.push(json!({"type": "thinking", "thinking": thinking, "signature": signature}));
    }
    content.push(json!({"type": "text", "text": reply.text}));
    for (n, (name, arguments)) in reply.calls.iter().enumerate() {
        let input: Value = serde_json::from_str(arguments).unwrap_or(arguments.as_str().into());
        let id = format!("toolu_{id}{n}");
        content.push(json!({"type": "tool_use", "id": id, "name": name, "input": input}));
    }
    let stop_reason = match reply.ending {
        Ending::Complete if reply.calls.is_empty() => "end_turn",
        Ending::Complete => "tool_use",
        Ending::CutOff => "max_tokens",
        Ending::Refusal => "refusal",
        Ending::Paused => "pause_turn",
    };
    json!({
        "id": format!("msg_{id}"),
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": stop_reason,
    })
}

fn chat(reply: &Reply, id: &str) -> Value {
    let content = Some(&reply.text).filter(|text| !text.is_empty());
    let mut message = json!({"role": "assistant", "content": content, "refusal": null});
    if !reply.calls.is_empty() {
        let calls = reply.calls.iter().enumerate().map(|(n, (name, arguments))| {
            let function = json!({"name": name, "arguments": arguments});
            json!({"id": format!("call_{id}{n}"), "type": "function", "function": function})
        });
        message["tool_calls"] = calls.collect();
    }
    let finish_reason = match reply.ending {
        Ending::CutOff => "length",
        Ending::Refusal => "content_filter",
        _ if reply.calls.is_empty() => "stop",
        _ => "tool_calls",
    };
    json!({
        "id": format!("chatcmpl-{id}"),
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
    })
}

fn responses(request: &Request, prefixes: &Prefixes, reply: &Reply, id: &str) -> Value {
    let reasoning = format!("rs_{id}");
    let mut output = vec![json!({"type": "reasoning", "id": reasoning, "summary": []})];
    if list(&request.body["include"]).contains(&"reasoning.encrypted_content".into()) {
        let items = list(&request.body["input"]).len();
        output[0]["encrypted_content"] = prefixes.sign(items, &reasoning).into();
    }
    if !reply.text.is_empty() {
        let part = match reply.ending {
            Ending::Refusal => json!({"type": "refusal", "refusal": reply.text}),
            _ => json!({"type": "output_text", "text": reply.text, "annotations": []}),
        };
        output.push(json!({
            "type": "message",
            "id": format!("msg_{id}"),
            "role": "assistant",
            "status": "completed",
            "content": [part],
        }));
    }
    output.extend(reply.calls.iter().enumerate().map(|(n, (name, arguments))| {
        json!({
            "type": "function_call",
            "id": format!("fc_{id}{n}"),
            "call_id": format!("call_{id}{n}"),
            "name": name,
            "arguments": arguments,
            "status": "completed",
        })
    }));
    let cut_off = reply.ending == Ending::CutOff;
    json!({
        "id": format!("resp_{id}"),
        "object": "response",
        "status": if cut_off { "incomplete" } else { "completed" },
        "error": null,
        "incomplete_details": cut_off.then(|| json!({"reason": "max_output_tokens"})),
        "output": output,
    })
}

fn anthropic_usage(usage: Usage) -> Value {
    json!({
        "input_tokens": usage.input,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
        "output_tokens": usage.output,
    })
}

fn openai_usage(usage: Usage, input: &str, output: &str) -> Value {
    let details =
        json!({"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write});
    json!({
        format!("{input}_tokens"): usage.total() - usage.output,
        format!("{input}_tokens_details"): details,
        format!("{output}_tokens"): usage.output,
        "total_tokens": usage.total(),
    })
}
