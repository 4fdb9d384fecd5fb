//! What the providers answer with 400. The rules here hold for every API.

/// Returns the formatted complaint unless the condition holds.
macro_rules! require {
    ($condition:expr, $($complaint:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($complaint)+));
        }
    };
}

mod anthropic;
mod openai;

use std::collections::HashSet;

use serde_json::Value;

use crate::cache::Prefixes;
use crate::{Api, Request, Role};

type Checked = Result<(), String>;

/// `resumes_pause` says that the last message is one that this server paused.
pub(crate) fn check(request: &Request, prefixes: &Prefixes, resumes_pause: bool) -> Checked {
    let content_type = request.http.header("content-type").unwrap_or("");
    require!(content_type.starts_with("application/json"), "content-type must be application/json");
    require!(!request.model.is_empty(), "model is required");
    require!(request.max_tokens != Some(0), "the output limit must be at least 1");
    match request.api {
        Api::Anthropic => anthropic::check(request, prefixes)?,
        Api::Openai => openai::check_chat(request)?,
        Api::OpenaiResponses => openai::check_responses(request, prefixes)?,
    }
    tools(request)?;
    let role = |message: Option<&crate::Message>| message.map(|message| message.role);
    require!(role(request.messages.first()) == Some(Role::User), "the user must speak first");
    require!(
        role(request.messages.last()) == Some(Role::User) || resumes_pause,
        "the conversation must end with a user message"
    );
    calls_are_answered(request)
}

fn tools(request: &Request) -> Checked {
    let mut names = HashSet::new();
    for crate::Tool { name, schema, .. } in &request.tools {
        require!(is_identifier(name) && name.len() <= 64, "tool name {name:?} is invalid");
        require!(names.insert(name), "tool names must be unique: {name}");
        require!(schema["type"] == "object", "the schema of {name} must have type object");
        require!(
            request.api == Api::Anthropic || schema["properties"].is_object(),
            "the schema of {name} is missing properties"
        );
        for word in ["oneOf", "anyOf", "allOf"] {
            require!(schema.get(word).is_none(), "the schema of {name} has {word} at the top");
        }
    }
    Ok(())
}

fn calls_are_answered(request: &Request) -> Checked {
    let mut open = HashSet::new();
    for message in &request.messages {
        for result in &message.results {
            require!(open.remove(&result.id), "result {:?} answers no open call", result.id);
        }
        require!(open.is_empty(), "calls {open:?} have no result in the next message");
        for call in &message.calls {
            require!(!call.id.is_empty() && open.insert(&call.id), "call ids must be unique");
            require!(!call.name.is_empty(), "call {} has no name", call.id);
            require!(call.arguments.is_object(), "the arguments of {} are no object", call.id);
        }
    }
    require!(open.is_empty(), "calls {open:?} have no result");
    Ok(())
}

fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

/// `allowed` is a list of names with spaces between.
fn only(object: &Value, allowed: &str) -> Checked {
    let fields = object.as_object().ok_or_else(|| format!("{object} must be an object"))?;
    for name in fields.keys() {
        require!(allowed.split_whitespace().any(|ok| ok == name), "{name} is not permitted here");
    }
    Ok(())
}
