//! The three APIs' shapes. Nothing here sends anything, and nothing a server says is trusted.

mod anthropic;
mod chat;
mod responses;

use std::{borrow::Cow, collections::HashSet};

use serde_json::{Map, Value, json};

use super::{Conversation, Settings, fault::Fault};
use crate::events::{Api, ReplyEnd, ToolCall, ToolResult, Usage};

pub(super) use anthropic::for_vertex;

/// Stands in for a reply with nothing in it: providers reject an empty message, and many chat
/// templates reject two user messages in a row.
const NO_REPLY: &str = "(no reply)";

/// Joins a stream's events into the answer that the API gives unstreamed.
pub(super) trait Assembler: Send {
    /// Returns whether that was the last event.
    fn push(&mut self, event: Value) -> Result<bool, Fault>;

    /// The stream said `[DONE]`. Returns whether that ends it.
    fn done(&mut self) -> bool {
        true
    }

    /// The answer, if it is whole.
    fn finish(self: Box<Self>) -> Option<Value>;
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Ending {
    Stop(ReplyEnd),
    /// The model goes on when it is sent its own words.
    Paused,
}

impl From<ReplyEnd> for Ending {
    fn from(stop: ReplyEnd) -> Self {
        Self::Stop(stop)
    }
}

/// One answer, not yet made fit to use.
pub(super) struct Draft {
    /// Content blocks, output items or the one message, by API.
    pub items: Vec<Value>,
    pub ending: Ending,
    pub usage: Usage,
    /// The usage is the provider's count and not our estimate.
    pub counted: bool,
    /// The provider counted thinking beside the output, and not within it.
    pub thinks_apart: bool,
    /// The provider's words, if its filter blocked the reply.
    pub filtered: Option<String>,
}

impl Draft {
    pub(super) fn new(items: Vec<Value>, ending: impl Into<Ending>, usage: Usage) -> Self {
        Self {
            items,
            ending: ending.into(),
            usage,
            counted: false,
            thinks_apart: false,
            filtered: None,
        }
    }

    /// For OpenAI's two APIs, which have their own names for the `prompt` and the `output`.
    fn of_openai(items: Vec<Value>, stop: ReplyEnd, usage: &Value, names: [&str; 2]) -> Self {
        let [(prompt, cached), (output, parts)] = names.map(|name| {
            (count(&usage[format!("{name}_tokens")]), &usage[format!("{name}_tokens_details")])
        });
        // Cached tokens are counted within the prompt's.
        let cache_read = count(&cached["cached_tokens"]).min(prompt);
        let written = ["cache_write_tokens", "cache_creation_tokens"].map(|it| count(&cached[it]));
        let cache_write = written[0].max(written[1]).min(prompt - cache_read);
        // xAI and Gemini leave thinking out of the output, and add it to the total.
        let thinking = count(&parts["reasoning_tokens"]);
        let whole = match usage["total_tokens"].as_u64() {
            Some(total) if prompt > 0 => output.max(total.saturating_sub(prompt)),
            _ if thinking > output => output.saturating_add(thinking),
            _ => output,
        };
        let input = prompt - cache_read - cache_write;
        let usage = Usage { input, cache_read, cache_write, output: whole };
        Self { thinks_apart: whole > output, ..Self::new(items, stop, usage) }
    }
}

/// What the agent gets, and the items that the provider gets back.
#[derive(Default)]
pub(super) struct Content {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub items: Vec<Value>,
}

impl Content {
    fn say(&mut self, text: &str) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text.push_str(text);
    }
}

/// `paused` is what the model has said so far in this turn.
pub(super) fn request(
    settings: &Settings,
    conversation: &Conversation,
    paused: &[Value],
    limit: u64,
) -> Value {
    match settings.api {
        Api::Anthropic => anthropic::request(settings, conversation, paused, limit),
        Api::Openai | Api::Gemini => chat::request(settings, conversation, limit),
        Api::OpenaiResponses => responses::request(settings, conversation, limit),
    }
}

pub(super) fn assembler(api: Api) -> Box<dyn Assembler> {
    match api {
        Api::Anthropic => Box::<anthropic::Stream>::default(),
        Api::Openai | Api::Gemini => Box::<chat::Stream>::default(),
        Api::OpenaiResponses => Box::<responses::Stream>::default(),
    }
}

pub(super) fn read(api: Api, answer: Value) -> Result<Draft, Fault> {
    let draft = match api {
        Api::Anthropic => anthropic::read(&answer),
        Api::Openai | Api::Gemini => chat::read(&answer)?,
        Api::OpenaiResponses => responses::read(&answer)?,
    };
    draft.ok_or_else(|| Fault::transient(format!("this is no reply of the {api} API: {answer}")))
}

/// The counts of a reply to a coding CLI, for which Gemini's API is Google's own.
pub(super) fn usage(api: Api, counts: &Value) -> Usage {
    let of_openai = |names| Draft::of_openai(Vec::new(), ReplyEnd::Complete, counts, names).usage;
    match api {
        Api::Anthropic => anthropic::usage(counts),
        Api::Openai => of_openai(["prompt", "completion"]),
        Api::OpenaiResponses => of_openai(["input", "output"]),
        Api::Gemini => {
            let [prompt, tools, cache_read, said, thought] =
                ["prompt", "toolUsePrompt", "cachedContent", "candidates", "thoughts"]
                    .map(|name| count(&counts[format!("{name}TokenCount")]));
            let input = prompt.saturating_add(tools).saturating_sub(cache_read);
            Usage { input, cache_read, cache_write: 0, output: said.saturating_add(thought) }
        }
    }
}

/// Drops what must not be run or sent back. `turn` makes the ids that we invent unique.
pub(super) fn settle(api: Api, items: Vec<Value>, stop: ReplyEnd, turn: usize) -> Content {
    let calls = match stop {
        ReplyEnd::Complete => Some(Calls { turn, ids: HashSet::new() }),
        ReplyEnd::CutOff => None,
        ReplyEnd::Refused | ReplyEnd::ContextFull => return Content::default(),
    };
    let content = match api {
        Api::Anthropic => anthropic::settle(items, calls),
        Api::Openai | Api::Gemini => chat::settle(items, calls),
        Api::OpenaiResponses => responses::settle(items, calls),
    };
    if content.text.trim().is_empty() && content.calls.is_empty() {
        // Thinking alone is not a message that can be sent back.
        return Content::default();
    }
    content
}

/// A reply's items, made from its text and calls alone.
pub(super) fn restate(api: Api, text: &str, calls: &[ToolCall]) -> Vec<Value> {
    let text = Some(text).filter(|text| !text.trim().is_empty());
    let text = text.or(calls.is_empty().then_some(NO_REPLY));
    match api {
        Api::Anthropic => anthropic::restate(text, calls),
        Api::Openai | Api::Gemini => vec![chat::restate(text, calls)],
        Api::OpenaiResponses => responses::restate(text, calls),
    }
}

/// Whether every API takes this as a tool's name.
pub(super) fn is_identifier(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Reads one reply's calls, so that each can be answered.
struct Calls {
    turn: usize,
    ids: HashSet<String>,
}

impl Calls {
    fn read(&mut self, id: &Value, name: &Value, arguments: &Value) -> ToolCall {
        let mut id = text(id).to_owned();
        let mut number = self.ids.len();
        while id.is_empty() || !self.ids.insert(id.clone()) {
            id = format!("call_{}_{number}", self.turn);
            number += 1;
        }
        let arguments = match arguments {
            Value::Null => "{}".into(),
            Value::String(json) if json.trim().is_empty() => "{}".into(),
            Value::String(json) => json.clone(),
            parsed => parsed.to_string(),
        };
        let name = Some(text(name)).filter(|name| !name.is_empty()).unwrap_or("unnamed");
        ToolCall { id, name: name.into(), arguments }
    }
}

fn input_of(call: &ToolCall) -> Option<Map<String, Value>> {
    serde_json::from_str(&call.arguments).ok()
}

/// Servers that parse the history reject a model's own broken JSON for ever after.
fn arguments_to_echo(call: &ToolCall) -> &str {
    if input_of(call).is_some() { &call.arguments } else { "{}" }
}

/// For the APIs that have no flag for a failed call.
fn flagged(result: &ToolResult) -> Cow<'_, str> {
    if result.is_error {
        format!("Error: {}", result.content).into()
    } else {
        (&result.content).into()
    }
}

/// Whether a user's turn carries a cache mark. The last one writes the cache. The one before finds
/// the previous write, however many blocks have come between.
fn is_marked(conversation: &Conversation, turn: usize) -> bool {
    turn + 3 >= conversation.turns.len()
}

fn mark(block: &mut Value) {
    block["cache_control"] = json!({"type": "ephemeral"});
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Adds a streamed fragment to a string field.
fn append(object: &mut Map<String, Value>, field: &str, fragment: &Value) {
    let Some(fragment) = fragment.as_str() else { return };
    match object.entry(field).or_insert(Value::Null) {
        Value::String(so_far) => so_far.push_str(fragment),
        other => *other = fragment.into(),
    }
}

/// Copies the fields that have a value.
pub(super) fn overlay(object: &mut Map<String, Value>, fields: &Value) {
    let filled = fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    object.extend(filled.map(|(name, value)| (name.clone(), value.clone())));
}
