//! Makes a coding CLI's request fit to send: one model, one bounded reply, and nothing by which the
//! provider would reach the web for it.

use serde_json::{Map, Value, json};

use crate::{
    events::Api,
    model::settings::{LimitField, Settings},
    pattern::pattern,
};

/// A request that may be sent, once it has its limit.
pub(crate) struct Vetted {
    pub(super) body: Value,
    /// Gemini's, which its address names.
    pub(super) method: &'static str,
    /// Its size as it came, which bounds the tokens of its prompt.
    pub bytes: u64,
    /// The most output that it asks for.
    pub output: Option<u64>,
    /// What was taken out of it.
    pub removed: Vec<Barred>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Barred {
    Route,
    NoJson,
    /// One that the provider runs, by the name that would grant it.
    Tool(String),
    Field(String),
    /// A file or an image that the provider would fetch.
    Link,
}

/// Only these fields are passed on, since a new one could be a new way out or a higher price.
fn fields(api: Api) -> &'static str {
    match api {
        Api::Anthropic => {
            "model messages system max_tokens stream tools tool_choice thinking output_config \
             output_format temperature top_p top_k stop_sequences metadata context_management \
             cache_control"
        }
        Api::Openai => {
            "model messages max_tokens max_completion_tokens stream stream_options tools tool_choice \
             parallel_tool_calls reasoning reasoning_effort response_format verbosity temperature \
             top_p stop seed frequency_penalty presence_penalty prompt_cache_key store metadata user"
        }
        Api::OpenaiResponses => {
            "model input instructions max_output_tokens stream stream_options tools tool_choice \
             parallel_tool_calls reasoning text include truncation temperature top_p store metadata \
             client_metadata prompt_cache_key prompt_cache_retention prompt_cache_options user"
        }
        Api::Gemini => {
            "contents systemInstruction generationConfig tools toolConfig safetySettings"
        }
    }
}

/// The tools that the CLI runs itself, and those that only search among them.
const CLIENTS_TOOLS: &str = "function custom namespace function_declarations bash text_editor memory \
    local_shell apply_patch tool_search tool_search_tool_regex tool_search_tool_bm25";

/// `granted` names the provider's tools that may stay.
pub(crate) fn vet(api: Api, path: &str, body: &[u8], granted: &[String]) -> Result<Vetted, Barred> {
    let gemini = pattern!(r"^/v1(?:beta|alpha)?/models/[^/]+:(streamG|g)enerateContent$");
    let method = match (api, path) {
        (Api::Anthropic, "/v1/messages")
        | (Api::Openai, "/v1/chat/completions")
        | (Api::OpenaiResponses, "/v1/responses") => "",
        (Api::Gemini, _) => match &gemini.captures(path).ok_or(Barred::Route)?[1] {
            "g" => "generateContent",
            _ => "streamGenerateContent",
        },
        _ => return Err(Barred::Route),
    };
    let bytes = body.len() as u64;
    let mut body: Map<String, Value> = serde_json::from_slice(body).map_err(|_| Barred::NoJson)?;
    let mut removed = Vec::new();
    body.retain(|name, value| {
        let is_known = fields(api).split(' ').any(|known| known == name);
        removed.extend((!is_known && !value.is_null()).then(|| Barred::Field(name.clone())));
        is_known
    });
    let mut body = Value::Object(body);
    remove_tools(api, &mut body, granted, &mut removed);
    for item in body.get_mut("input").and_then(Value::as_array_mut).into_iter().flatten() {
        remove_tools(api, item, granted, &mut removed);
    }
    // A request that was made only for such a tool would be answered from the model's memory.
    let has_no_tool = body["tools"].as_array().is_some_and(Vec::is_empty);
    if let Some(tool) = removed.iter().find(|it| has_no_tool && matches!(it, Barred::Tool(_))) {
        return Err(tool.clone());
    }
    let mut content = body.as_object().into_iter().flatten().filter(|(name, _)| {
        matches!(name.as_str(), "messages" | "system" | "input" | "contents" | "systemInstruction")
    });
    if content.any(|(_, content)| has_link(content)) {
        return Err(Barred::Link);
    }
    let limits =
        "/max_tokens /max_completion_tokens /max_output_tokens /generationConfig/maxOutputTokens";
    let output = limits.split(' ').find_map(|path| body.pointer(path)?.as_u64());
    Ok(Vetted { body, method, bytes, output, removed })
}

fn remove_tools(api: Api, holder: &mut Value, granted: &[String], removed: &mut Vec<Barred>) {
    let Some(tools) = holder.get_mut("tools").filter(|tools| !tools.is_null()) else { return };
    // Google takes one tool for a list of one.
    let all = match tools.take() {
        Value::Array(all) => all,
        one => vec![one],
    };
    let keep = |mut tool: Value| {
        let kinds = match api {
            Api::Gemini => tool.as_object()?.keys().map(|kind| plain_name(kind)).collect(),
            _ => vec![plain_name(tool["type"].as_str().unwrap_or("custom"))],
        };
        let is_fit =
            |kind: &String| granted.contains(kind) || CLIENTS_TOOLS.split(' ').any(|it| it == kind);
        if let Some(kind) = kinds.into_iter().find(|kind| !is_fit(kind)) {
            removed.push(Barred::Tool(kind));
            return None;
        }
        remove_tools(api, &mut tool, granted, removed);
        Some(tool)
    };
    *tools = all.into_iter().filter_map(keep).collect();
}

/// `web_search` for `web_search_20250305` and `web_search_preview`, `google_search` for `googleSearch`.
fn plain_name(kind: &str) -> String {
    let kind = pattern!(r"(?:_preview)?(?:_\d+)*$").replace(kind, "");
    pattern!(r"([a-z])([A-Z])").replace_all(&kind, "${1}_${2}").to_lowercase()
}

fn has_link(content: &Value) -> bool {
    let is_link = |(name, value): (&String, &Value)| match name.as_str() {
        // What a tool was called with or gave, which is only text to the provider.
        "input" if content["type"] == "tool_use" => false,
        "args" | "response" if content["name"].is_string() => false,
        "source" if value["type"] == "url" || value["type"] == "file" => true,
        "file_id" | "file_url" | "file_uri" | "fileUri" => !value.is_null(),
        "file_data" if value.is_string() => value.as_str().is_some_and(|data| data.contains("://")),
        "image_url" | "video_url" | "audio_url" => {
            value.as_str().or(value["url"].as_str()).is_some_and(|url| !url.starts_with("data:"))
        }
        _ => has_link(value),
    };
    match content {
        Value::Array(items) => items.iter().any(has_link),
        Value::Object(fields) => content["type"] == "item_reference" || fields.iter().any(is_link),
        _ => false,
    }
}

impl Vetted {
    /// Has it ask the configured model for one reply of at most `limit` tokens, with their count.
    pub(super) fn bind(&mut self, settings: &Settings, limit: u64) {
        let Value::Object(body) = &mut self.body else { return };
        let field = match (settings.api, settings.output_limit_field) {
            (Api::Gemini, _) => {
                let config = body.get("generationConfig").and_then(Value::as_object);
                let mut config = config.cloned().unwrap_or_default();
                config.retain(|name, _| {
                    !["max_output_tokens", "candidate_count"].contains(&&*plain_name(name))
                });
                config.insert("maxOutputTokens".into(), limit.into());
                body.insert("generationConfig".into(), config.into());
                return;
            }
            (Api::OpenaiResponses, _) => "max_output_tokens",
            (Api::Openai, LimitField::MaxCompletionTokens) => "max_completion_tokens",
            _ => "max_tokens",
        };
        body.retain(|name, _| !name.starts_with("max_"));
        body.extend([(field.into(), limit.into()), ("model".into(), settings.name.clone().into())]);
        if settings.api == Api::Openai && body.get("stream") == Some(&Value::Bool(true)) {
            body.insert("stream_options".into(), json!({"include_usage": true}));
        }
        if let Some(budget) = self.body.pointer_mut("/thinking/budget_tokens") {
            *budget = budget.as_u64().unwrap_or(limit).min(limit.saturating_sub(1)).into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(api: Api, body: Value, granted: &[&str]) -> Result<(Value, Vec<Barred>), Barred> {
        let path = match api {
            Api::Anthropic => "/v1/messages",
            Api::Openai => "/v1/chat/completions",
            Api::OpenaiResponses => "/v1/responses",
            Api::Gemini => "/v1beta/models/other:streamGenerateContent",
        };
        let granted = Vec::from_iter(granted.iter().map(|it| it.to_string()));
        let mut vetted = vet(api, path, body.to_string().as_bytes(), &granted)?;
        vetted.bind(&serde_json::from_value(json!({"api": api, "name": "m"})).unwrap(), 2_000);
        Ok((vetted.body, vetted.removed))
    }

    #[test]
    fn a_request_gets_the_configured_model_and_one_bounded_reply() {
        for (api, asked, expected) in [
            (
                Api::Anthropic,
                json!({"model": "x", "max_tokens": 9_000, "thinking": {"budget_tokens": 8_000}, "speed": "fast"}),
                json!({"model": "m", "max_tokens": 2_000, "thinking": {"budget_tokens": 1_999}}),
            ),
            (
                Api::Openai,
                json!({"max_tokens": 9_000, "n": 9, "stream": true, "stream_options": null}),
                json!({"model": "m", "max_completion_tokens": 2_000, "stream": true, "stream_options": {"include_usage": true}}),
            ),
            (
                Api::OpenaiResponses,
                json!({"background": true, "previous_response_id": "r"}),
                json!({"model": "m", "max_output_tokens": 2_000}),
            ),
            (
                Api::Gemini,
                json!({"generationConfig": {"candidateCount": 8, "max_output_tokens": 9_000, "topK": 1}}),
                json!({"generationConfig": {"topK": 1, "maxOutputTokens": 2_000}}),
            ),
        ] {
            assert_eq!(sent(api, asked, &[]).unwrap().0, expected);
        }
        assert_eq!(vet(Api::Anthropic, "/v1/files", b"{}", &[]).err(), Some(Barred::Route));
        assert_eq!(vet(Api::Anthropic, "/v1/messages", b"[]", &[]).err(), Some(Barred::NoJson));
    }

    #[test]
    fn the_providers_tools_go_unless_they_are_granted() {
        let nested = json!({"type": "namespace", "tools": [{"type": "mcp"}]});
        for (api, own, theirs, name) in [
            (
                Api::Anthropic,
                json!({"name": "a"}),
                json!({"type": "web_search_20250305"}),
                "web_search",
            ),
            (
                Api::OpenaiResponses,
                json!({"type": "custom"}),
                json!({"type": "web_search_preview"}),
                "web_search",
            ),
            (
                Api::Gemini,
                json!({"functionDeclarations": []}),
                json!({"urlContext": {}}),
                "url_context",
            ),
        ] {
            let (both, barred) = (json!({"tools": [own, theirs]}), Barred::Tool(name.into()));
            let (body, removed) = sent(api, both.clone(), &[]).unwrap();
            assert_eq!((&body["tools"], removed), (&json!([own]), vec![barred.clone()]));
            assert_eq!(sent(api, both.clone(), &[name]).unwrap().0["tools"], both["tools"]);
            assert_eq!(sent(api, json!({"tools": theirs}), &[]), Err(barred));
        }
        let (body, _) =
            sent(Api::OpenaiResponses, json!({"input": [{"tools": [nested]}]}), &[]).unwrap();
        assert_eq!(body["input"][0]["tools"][0]["tools"], json!([]));
    }

    #[test]
    fn nothing_is_left_for_the_provider_to_fetch() {
        let url = "https://a.test/secret";
        for (part, is_link) in [
            (json!({"type": "image", "source": {"type": "url", "url": url}}), true),
            (json!({"type": "tool_result", "content": [{"source": {"type": "url"}}]}), true),
            (json!({"image_url": {"url": url}}), true),
            (json!({"type": "input_file", "file_url": url}), true),
            (json!({"file": {"file_data": url}}), true),
            (json!({"file_data": {"file_uri": url}}), true),
            (json!({"image_url": "data:image/png;base64,AA//"}), false),
            (json!({"type": "tool_use", "input": {"image_url": url}}), false),
            (json!({"type": "text", "text": url}), false),
        ] {
            let sent = sent(Api::Anthropic, json!({"messages": [{"content": [part]}]}), &[]);
            assert_eq!(sent.err(), is_link.then_some(Barred::Link), "{part}");
        }
    }
}
