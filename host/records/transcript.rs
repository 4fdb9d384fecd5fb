//! A dispatch's host calls, as a conversation that can be read.

use serde::Serialize;
use serde_json::{Value, json};

use super::story::plain;
use crate::{
    events::{AcpCall, Act, Answer, Call, ExecCall, LogCall, ModelCall},
    text,
};

#[derive(Serialize)]
pub struct Passage {
    /// `system`, `prompt`, `steer`, `reply`, `tool_call`, `tool_result`, `note` or `host_call`.
    pub kind: &'static str,
    pub title: String,
    pub text: String,
}

impl Passage {
    /// Whether it is something that the agent said or got back, and not its brief or its plumbing.
    pub fn is_talk(&self) -> bool {
        !matches!(self.kind, "system" | "prompt") && !self.text.is_empty()
    }
}

#[derive(Default)]
pub struct Transcript {
    pub passages: Vec<Passage>,
    /// A command's output reaches a model as a tool's result, and is shown only there.
    has_model: bool,
}

impl Transcript {
    fn add(&mut self, kind: &'static str, title: impl Into<String>, text: String) {
        self.passages.push(Passage { kind, title: title.into(), text });
    }

    pub fn call(&mut self, call: Call) {
        let name = call.name();
        match call.read() {
            Some(AcpCall::Prompt { text }) => return self.add("prompt", "to the CLI", text),
            // The CLI's own steps show these.
            Some(AcpCall::Start { .. } | AcpCall::Answer { .. }) => return,
            None => {}
        }
        match (call.read(), call.read(), call.read()) {
            (Some(ModelCall::Open { system, .. }), ..) => {
                self.has_model = true;
                self.add("system", "system prompt", system);
            }
            (Some(ModelCall::Send { results, text, .. }), ..) => {
                for result in results {
                    self.add(
                        "tool_result",
                        if result.is_error { "tool error" } else { "tool result" },
                        result.content,
                    );
                }
                text.into_iter().for_each(|text| self.add("prompt", "to the model", text));
            }
            (Some(ModelCall::Close { .. }), ..) => {}
            (_, Some(LogCall::Note { text }), _) => self.add("note", "note", text),
            (.., Some(ExecCall::Exec { script, .. })) if !self.has_model => {
                self.add("host_call", name, script)
            }
            _ => {
                let fields = json!(call);
                let arguments =
                    fields.as_object().and_then(|call| call.values().next()?.as_object());
                let shown = arguments
                    .into_iter()
                    .flatten()
                    .filter(|(name, value)| *name != "contents" && !value.is_null());
                let shown: Vec<_> =
                    shown.map(|(_, value)| text::short(&plain(value), 100)).collect();
                self.add(
                    "host_call",
                    format!("{name} {}", shown.join(" ")).trim_end(),
                    String::new(),
                );
            }
        }
    }

    pub fn act(&mut self, act: Act) {
        match act {
            Act::Said { text } => self.add("reply", "the CLI", text),
            Act::Used { title, input } => {
                self.add("tool_call", format!("the CLI uses {title}"), arguments(input))
            }
            Act::Got { output, is_error } => {
                self.add("tool_result", if is_error { "tool error" } else { "tool result" }, output)
            }
            Act::Heard { steer } => self.add("steer", "the caller steers", steer.text),
        }
    }

    pub fn answer(&mut self, answer: Answer) {
        match answer {
            Answer::Reply(reply) => {
                for steer in reply.steers {
                    self.add("steer", "the caller steers", steer.text);
                }
                let stop = plain(&json!(reply.stop));
                if !reply.text.is_empty() || reply.calls.is_empty() {
                    let title = if stop == "complete" {
                        "the model".into()
                    } else {
                        format!("the model ({stop})")
                    };
                    self.add("reply", title, reply.text);
                }
                for call in reply.calls {
                    self.add(
                        "tool_call",
                        format!("the model calls {}", call.name),
                        arguments(call.arguments),
                    );
                }
            }
            Answer::Ran { status, output, stopped_by } => {
                let limit =
                    stopped_by.map_or(String::new(), |limit| format!(", stopped by {limit}"));
                let output = if self.has_model { String::new() } else { output };
                self.add("host_call", format!("exit status {status}{limit}"), output);
            }
            Answer::Fault(fault) => {
                self.add("host_call", format!("error {}", json!(fault)), String::new())
            }
            _ => {}
        }
    }
}

/// A tool's arguments with their line breaks restored.
fn arguments(written: String) -> String {
    let Ok(Value::Object(fields)) = serde_json::from_str(&written) else { return written };
    fields.iter().map(|(name, value)| format!("{name}: {}\n", plain(value))).collect()
}
