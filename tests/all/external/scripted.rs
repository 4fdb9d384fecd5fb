//! A scripted model for real coding CLIs, in the API that each speaks and with its tools' names.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use triumvir_testkit::{HttpRequest, HttpResponse, HttpServer, KEY_ENV};

/// What each reply is billed.
pub const INPUT: u64 = 7;
pub const OUTPUT: u64 = 5;

pub enum Step {
    Shell(String),
    /// A tool of the host's.
    Host(&'static str, Value),
}

pub struct Model {
    pub server: HttpServer,
    requests: Arc<Mutex<Vec<HttpRequest>>>,
}

impl Model {
    /// `script` gets a request as JSON text. A request without a shell, as for a title, gets prose.
    pub fn start(script: impl Fn(&str) -> Step + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<HttpRequest>>>::default();
        let seen = Arc::clone(&requests);
        let server = HttpServer::start(move |request| {
            let number = {
                let mut seen = seen.lock().unwrap();
                seen.push(request.clone());
                seen.len()
            };
            let body: Value = serde_json::from_slice(&request.body).unwrap();
            let tools = tools(&body["tools"], None);
            let shells = ["Bash", "bash", "exec_command", "run_shell_command"];
            let shell = tools.iter().find(|tool| shells.contains(&tool.0.as_str()));
            let call = shell.map(|shell| match script(&body.to_string()) {
                Step::Shell(line) if shell.0 == "exec_command" => (shell, json!({"cmd": line})),
                Step::Shell(line) => (shell, json!({"command": line, "description": "A step"})),
                Step::Host(name, arguments) => {
                    let is_hosts = |it: &&Tool| format!("{:?}{}", it.1, it.0).contains("triumvir");
                    let found = tools.iter().filter(is_hosts).find(|it| it.0.ends_with(name));
                    (found.unwrap_or_else(|| panic!("no `{name}` in {tools:?}")), arguments)
                }
            });
            let events = match request.target.split('?').next().unwrap() {
                "/v1/messages" => messages(number, call),
                "/v1/responses" => responses(number, call),
                "/v1/chat/completions" => chat(number, call),
                "/v1beta/models/loopback:streamGenerateContent" => gemini(call),
                other => panic!("no route {other}"),
            };
            let line = |event: &Value| match event["type"].as_str() {
                Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
                None => format!("data: {event}\n\n"),
            };
            HttpResponse::new(200, events.iter().map(line).collect::<String>())
                .header("content-type", "text/event-stream")
        });
        Self { server, requests }
    }

    /// Input is free, and each reply costs half a dollar.
    pub fn config(&self, api: &str) -> String {
        format!(
            "[models.default]\napi = '{api}'\nname = 'loopback'\nurl = '{}'\nkey_env = '{KEY_ENV}'\n\
             retries = 0\nmax_output_tokens = 16\nprice = {{ input = 0, output = 100000 }}",
            self.server.url()
        )
    }

    pub fn requests(&self) -> Vec<HttpRequest> {
        self.requests.lock().unwrap().clone()
    }

    pub fn texts(&self) -> Vec<String> {
        self.requests().into_iter().map(|it| String::from_utf8(it.body).unwrap()).collect()
    }
}

/// A name, and its namespace.
type Tool = (String, Option<String>);
type Call<'a> = Option<(&'a Tool, Value)>;

fn tools(list: &Value, namespace: Option<&str>) -> Vec<Tool> {
    let flatten = |tool: &Value| {
        let name = tool["name"].as_str().or(tool["function"]["name"].as_str());
        match tool.get("tools").or(tool.get("functionDeclarations")) {
            Some(inner) => tools(inner, name),
            None => vec![(name.unwrap_or("the provider's").into(), namespace.map(Into::into))],
        }
    };
    list.as_array().into_iter().flatten().flat_map(flatten).collect()
}

fn messages(number: usize, call: Call) -> Vec<Value> {
    let (block, delta, stop) = match call {
        Some((tool, input)) => (
            json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": tool.0, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        None => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "Work"}),
            "end_turn",
        ),
    };
    vec![
        json!({"type": "message_start", "message": {"id": format!("msg_{number}"), "type": "message",
            "role": "assistant", "model": "loopback", "content": [],
            "usage": {"input_tokens": INPUT, "output_tokens": 0}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT}}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(number: usize, call: Call) -> Vec<Value> {
    let item = match call {
        Some((tool, arguments)) => {
            json!({"type": "function_call", "call_id": format!("call_{number}"),
            "name": tool.0, "namespace": tool.1, "arguments": arguments.to_string()})
        }
        None => json!({"type": "message", "role": "assistant", "id": format!("msg_{number}"),
            "content": [{"type": "output_text", "text": "Work"}]}),
    };
    let usage =
        json!({"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT});
    vec![
        json!({"type": "response.created", "response": {"id": "r"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "r", "usage": usage}}),
    ]
}

fn chat(number: usize, call: Call) -> Vec<Value> {
    let (delta, stop) = match call {
        Some((tool, arguments)) => (
            json!({"role": "assistant", "tool_calls": [{"index": 0, "id": format!("call_{number}"),
                "type": "function", "function": {"name": tool.0, "arguments": arguments.to_string()}}]}),
            "tool_calls",
        ),
        None => (json!({"role": "assistant", "content": "Work"}), "stop"),
    };
    vec![
        json!({"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": stop}]}),
        json!({"id": "c", "choices": [], "usage": {"prompt_tokens": INPUT, "completion_tokens": OUTPUT}}),
    ]
}

fn gemini(call: Call) -> Vec<Value> {
    let part = call.map_or(
        json!({"text": "Work"}),
        |(tool, args)| json!({"functionCall": {"name": tool.0, "args": args}}),
    );
    vec![json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": INPUT, "candidatesTokenCount": OUTPUT},
    })]
}
