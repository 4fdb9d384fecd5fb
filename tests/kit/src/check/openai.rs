//! The rules of Chat Completions and Responses, as reasoning models apply them.

use serde_json::Value;

use super::{Checked, only};
use crate::cache::Prefixes;
use crate::{Request, list, text};

pub(super) fn check_chat(request: &Request) -> Checked {
    let body = &request.body;
    only(
        body,
        "model messages tools tool_choice parallel_tool_calls stream stream_options max_tokens \
         max_completion_tokens reasoning_effort prompt_cache_key store metadata",
    )?;
    let has = |field: &str| body.get(field).is_some();
    require!(!(has("max_tokens") && has("max_completion_tokens")), "give only one output limit");
    require!(!has("stream_options") || body["stream"] == true, "stream_options needs stream");
    require!(!has("tools") || !request.tools.is_empty(), "tools must not be empty");
    for tool in list(&body["tools"]) {
        require!(tool["type"] == "function", "a tool's type must be function");
        only(tool, "type function")?;
        only(&tool["function"], "name description parameters strict")?;
    }
    let mut previous = "";
    for message in list(&body["messages"]) {
        let role = text(&message["role"]);
        let (fields, follows): (_, &[&str]) = match role {
            "system" | "developer" => ("role content", &[""]),
            "user" => ("role content", &["", "system", "developer", "assistant", "tool"]),
            "tool" => ("role content tool_call_id", &["assistant", "tool"]),
            "assistant" => (
                "role content refusal tool_calls reasoning_content reasoning_details",
                &["user", "tool"],
            ),
            other => return Err(format!("{other:?} is no role")),
        };
        only(message, fields)?;
        require!(follows.contains(&previous), "a {role} message cannot follow {previous:?}");
        match message.get("tool_calls").map(list) {
            None => {
                require!(!message["content"].is_null(), "a {role} message needs content");
            }
            Some([]) => return Err("tool_calls must not be empty".into()),
            Some(calls) => calls.iter().try_for_each(chat_call)?,
        }
        previous = role;
    }
    Ok(())
}

fn chat_call(call: &Value) -> Checked {
    require!(call["type"] == "function", "a call's type must be function");
    require!(call["function"]["arguments"].is_string(), "arguments must be a string");
    only(call, "id type function extra_content")
}

pub(super) fn check_responses(request: &Request, prefixes: &Prefixes) -> Checked {
    let body = &request.body;
    only(
        body,
        "model input instructions tools tool_choice parallel_tool_calls stream store include \
         max_output_tokens reasoning text prompt_cache_key metadata",
    )?;
    require!(request.max_tokens.is_none_or(|n| n >= 16), "max_output_tokens must be at least 16");
    for tool in list(&body["tools"]) {
        require!(tool["type"] == "function", "a tool's type must be function");
        only(tool, "type name description parameters strict")?;
    }
    let items = list(&body["input"]);
    let mut reasoned = false;
    for (index, item) in items.iter().enumerate() {
        let by_model =
            |item: &Value| item["role"] == "assistant" || item["type"] == "function_call";
        match item["type"].as_str().unwrap_or("message") {
            "message" => {
                only(item, "type id role status content phase")?;
                let part = if by_model(item) { "output_text" } else { "input_text" };
                let fits = list(&item["content"]).iter().all(|given| given["type"] == part);
                require!(fits && !item["content"].is_null(), "item {index} must hold {part}");
            }
            "function_call" => {
                only(item, "type id call_id name arguments status")?;
                require!(item["arguments"].is_string(), "arguments must be a string");
            }
            "function_call_output" => {
                only(item, "type call_id output")?;
                require!(!item["output"].is_null(), "item {index} needs output");
            }
            "reasoning" => {
                only(item, "type id summary encrypted_content")?;
                require!(item["summary"].is_array(), "reasoning needs a summary");
                require!(
                    item["encrypted_content"] == prefixes.sign(index, text(&item["id"])),
                    "the encrypted content of item {index} could not be verified"
                );
                require!(
                    items.get(index + 1).is_some_and(by_model),
                    "reasoning was provided without its required following item"
                );
            }
            other => return Err(format!("{other:?} is no item type")),
        }
        reasoned = item["type"] == "reasoning" || (reasoned && by_model(item));
        require!(
            reasoned || item.get("id").is_none(),
            "item {index} was provided without its required reasoning item"
        );
    }
    Ok(())
}
