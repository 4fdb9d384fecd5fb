//! Anthropic Messages.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{
    Assembler, Calls, Content, Draft, Ending, append, count, input_of, is_marked, mark, overlay,
    text, text_block,
};
use crate::{
    events::{ReplyEnd, ToolCall, Usage},
    model::{Conversation, Settings, conversation::Turn, fault::Fault},
};

pub(super) fn request(
    settings: &Settings,
    conversation: &Conversation,
    paused: &[Value],
    limit: u64,
) -> Value {
    let mark = |block: Option<&mut Value>| block.filter(|_| settings.marks_cache()).map(mark);
    let mut body = json!({"model": settings.name, "max_tokens": limit, "stream": true});
    if let Some(effort) = &settings.effort {
        body["thinking"] = json!({"type": "adaptive"});
        body["output_config"] = json!({"effort": effort});
    }
    if !conversation.tools.is_empty() {
        let tools = conversation.tools.iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema})
        });
        body["tools"] = tools.collect();
    }
    if let Some(system) = &conversation.system {
        // This mark lets every conversation of a role share its tools and system prompt.
        let mut block = text_block(system);
        mark(Some(&mut block));
        body["system"] = json!([block]);
    }

    let mut messages = Vec::new();
    for (index, turn) in conversation.turns.iter().enumerate() {
        messages.push(match turn {
            Turn::Model(blocks) => json!({"role": "assistant", "content": blocks}),
            Turn::User { results, text } => {
                let results = results.iter().map(|result| {
                    json!({
                        "type": "tool_result",
                        "tool_use_id": result.id,
                        "content": result.content,
                        "is_error": result.is_error,
                    })
                });
                let mut blocks: Vec<_> = results.chain(text.as_deref().map(text_block)).collect();
                if is_marked(conversation, index) {
                    mark(blocks.last_mut());
                }
                json!({"role": "user", "content": blocks})
            }
        });
    }
    let paused: Vec<_> = paused.iter().filter(|block| !is_blank(block)).collect();
    if !paused.is_empty() {
        messages.push(json!({"role": "assistant", "content": paused}));
    }
    body["messages"] = messages.into();
    body
}

/// Vertex AI takes the model from the address, and the version from the body.
pub(in crate::model) fn for_vertex(body: &mut Value) {
    body.as_object_mut().map(|fields| fields.shift_remove("model"));
    body["anthropic_version"] = "vertex-2023-10-16".into();
}

#[derive(Default)]
pub(super) struct Stream {
    blocks: BTreeMap<u64, Map<String, Value>>,
    usage: Map<String, Value>,
    stop_reason: Option<String>,
    stop_details: Value,
}

/// Where a block's streamed input collects until it is whole.
const PARTIAL: &str = "partial_json";

impl Assembler for Stream {
    fn push(&mut self, event: Value) -> Result<bool, Fault> {
        let (index, delta) = (count(&event["index"]), &event["delta"]);
        match text(&event["type"]) {
            "message_start" => overlay(&mut self.usage, &event["message"]["usage"]),
            "content_block_start" => {
                let block = event["content_block"].as_object().cloned();
                self.blocks.extend(block.map(|block| (index, block)));
            }
            "content_block_delta" => {
                let field = match text(&delta["type"]) {
                    "text_delta" => "text",
                    "thinking_delta" => "thinking",
                    "signature_delta" => "signature",
                    "input_json_delta" => PARTIAL,
                    _ => return Ok(false),
                };
                let unknown = || Fault::transient("the stream adds to a block that it never began");
                append(self.blocks.get_mut(&index).ok_or_else(unknown)?, field, &delta[field]);
            }
            "message_delta" => {
                // These counts are cumulative.
                overlay(&mut self.usage, &event["usage"]);
                if let Some(reason) = delta["stop_reason"].as_str() {
                    self.stop_reason = Some(reason.into());
                    self.stop_details = delta["stop_details"].clone();
                }
            }
            "message_stop" => return Ok(true),
            _ => {}
        }
        Ok(false)
    }

    fn finish(self: Box<Self>) -> Option<Value> {
        let content = self.blocks.into_values().map(|mut block| {
            if let Some(json) = block.shift_remove(PARTIAL).filter(|json| json != "") {
                // Input that does not parse stays text, for the agent to reject.
                block.insert("input".into(), serde_json::from_str(text(&json)).unwrap_or(json));
            }
            block
        });
        let content: Value = content.collect();
        Some(json!({
            "content": content,
            "stop_reason": self.stop_reason?,
            "stop_details": self.stop_details,
            "usage": self.usage,
        }))
    }
}

pub(super) fn read(answer: &Value) -> Option<Draft> {
    let mut blocks = answer["content"].as_array()?.clone();
    let ending = match text(&answer["stop_reason"]) {
        "end_turn" | "stop_sequence" | "tool_use" => ReplyEnd::Complete.into(),
        "pause_turn" => Ending::Paused,
        "refusal" => ReplyEnd::Refused.into(),
        "model_context_window_exceeded" => ReplyEnd::ContextFull.into(),
        "schema_enforcement_failed" => {
            blocks.clear();
            ReplyEnd::CutOff.into()
        }
        // `max_tokens`, and any reason that is too new for us to trust its calls.
        _ => ReplyEnd::CutOff.into(),
    };
    let details = ["category", "explanation"].map(|field| answer["stop_details"][field].as_str());
    let words = details.into_iter().flatten().collect::<Vec<_>>().join(": ");
    let filtered = Some(words).filter(|it| answer["stop_reason"] == "refusal" && !it.is_empty());
    Some(Draft { filtered, ..Draft::new(blocks, ending, usage(&answer["usage"])) })
}

pub(super) fn usage(usage: &Value) -> Usage {
    Usage {
        input: count(&usage["input_tokens"]),
        cache_read: count(&usage["cache_read_input_tokens"]),
        cache_write: count(&usage["cache_creation_input_tokens"]),
        output: count(&usage["output_tokens"]),
    }
}

pub(super) fn settle(blocks: Vec<Value>, mut calls: Option<Calls>) -> Content {
    let mut content = Content::default();
    for mut block in blocks {
        match (text(&block["type"]), &mut calls) {
            ("", _) => continue,
            _ if is_blank(&block) => continue,
            ("text", _) => content.say(text(&block["text"])),
            ("tool_use", Some(calls)) => {
                let call = calls.read(&block["id"], &block["name"], &block["input"]);
                block["id"] = call.id.as_str().into();
                block["name"] = call.name.as_str().into();
                block["input"] = input_of(&call).unwrap_or_default().into();
                content.calls.push(call);
            }
            // A signature covers all that precedes it, so a cut-off reply keeps only a prefix.
            ("tool_use", None) => break,
            ("thinking", None) if text(&block["signature"]).is_empty() => break,
            _ => {}
        }
        content.items.push(block);
    }
    while content.items.pop_if(|block| text(&block["type"]).ends_with("thinking")).is_some() {}
    content
}

pub(super) fn restate(text: Option<&str>, calls: &[ToolCall]) -> Vec<Value> {
    let calls = calls.iter().map(|call| {
        let input = input_of(call).unwrap_or_default();
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
    });
    text.map(text_block).into_iter().chain(calls).collect()
}

/// The API sends such blocks, and rejects them.
fn is_blank(block: &Value) -> bool {
    block["type"] == "text" && text(&block["text"]).trim().is_empty()
}
