//! Joins a CLI's updates, which come in pieces, into its steps.

use agent_client_protocol::v1::schema::{
    ContentBlock, SessionUpdate, ToolCall, ToolCallContent, ToolCallId, ToolCallStatus,
    ToolCallUpdate,
};
use indexmap::IndexMap;
use serde_json::Value;

use crate::events::Act;

/// A message that has grown to this many bytes is a step, even if it goes on.
const MESSAGE_BYTES: usize = 8_000;
/// The calls that may be under way. The steps of further ones lack what came before.
const MOST_OPEN: usize = 256;

#[derive(Default)]
pub struct Steps {
    saying: String,
    pub last_words: String,
    /// Each with whether its start is a step already.
    open: IndexMap<ToolCallId, (ToolCall, bool)>,
    /// Those that have yet to be recorded.
    pub new: Vec<Act>,
}

impl Steps {
    pub fn take(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                self.saying += text_of(&chunk.content);
                if self.saying.len() >= MESSAGE_BYTES {
                    self.end_message();
                }
            }
            SessionUpdate::ToolCall(call) => _ = self.advance(call.into(), false),
            SessionUpdate::ToolCallUpdate(update) => _ = self.advance(update, false),
            _ => {}
        }
    }

    pub fn end_message(&mut self) {
        let text = std::mem::take(&mut self.saying);
        if !text.trim().is_empty() {
            self.last_words = text.clone();
            self.new.push(Act::Said { text });
        }
    }

    /// Gives all that is known of the call. Its arguments may come in pieces, so its start is a step
    /// only when it ends, `is_asked` about, or is [settled](Self::settle).
    pub fn advance(&mut self, update: ToolCallUpdate, is_asked: bool) -> ToolCall {
        self.end_message();
        let id = update.tool_call_id;
        let unknown = || (ToolCall::new(id.clone(), "a tool"), false);
        let (mut call, was_begun) = self.open.shift_remove(&id).unwrap_or_else(unknown);
        // What it showed while it ran, such as a description, is no part of its output.
        if update.fields.raw_output.is_some() {
            call.content.clear();
        }
        call.update(update.fields);
        let is_error = call.status == ToolCallStatus::Failed;
        let is_over = is_error || call.status == ToolCallStatus::Completed;
        let is_begun = was_begun || is_asked || is_over;
        self.new.extend((is_begun && !was_begun).then(|| start_of(&call)));
        if is_over {
            self.new.push(Act::Got { output: output(&call), is_error });
        } else if self.open.len() < MOST_OPEN {
            self.open.insert(id, (call.clone(), is_begun));
        }
        call
    }

    /// Takes the calls that run, or have arguments, for begun.
    pub fn settle(&mut self) {
        for (call, is_begun) in self.open.values_mut().filter(|it| is_unsettled(it)) {
            *is_begun = true;
            self.new.push(start_of(call));
        }
    }

    pub fn are_settled(&self) -> bool {
        !self.open.values().any(is_unsettled)
    }
}

fn is_unsettled((call, is_begun): &(ToolCall, bool)) -> bool {
    !is_begun && (call.status != ToolCallStatus::Pending || input_of(call).is_some())
}

fn input_of(call: &ToolCall) -> Option<&Value> {
    call.raw_input.as_ref().filter(|input| input.as_object().is_none_or(|it| !it.is_empty()))
}

fn start_of(call: &ToolCall) -> Act {
    let input = input_of(call).map(Value::to_string).unwrap_or_default();
    Act::Used { title: call.title.clone(), input }
}

fn text_of(block: &ContentBlock) -> &str {
    if let ContentBlock::Text(block) = block { &block.text } else { "" }
}

fn output(call: &ToolCall) -> String {
    let parts = call.content.iter().filter_map(|part| match part {
        ToolCallContent::Content(part) => Some(text_of(&part.content).to_owned()),
        ToolCallContent::Diff(diff) => Some(format!("Changed {}", diff.path.display())),
        _ => None,
    });
    match (Vec::from_iter(parts).join("\n"), &call.raw_output) {
        (shown, Some(raw)) if shown.is_empty() => {
            raw.as_str().map_or_else(|| raw.to_string(), Into::into)
        }
        (shown, _) => shown,
    }
}
