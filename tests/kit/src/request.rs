//! A request to a model, read into one shape whatever its API.

use serde_json::Value;

use crate::{HttpRequest, list, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Anthropic,
    Openai,
    OpenaiResponses,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::Openai, Self::OpenaiResponses];

    /// As a configuration file spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Openai => "openai",
            Self::OpenaiResponses => "openai-responses",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Debug, Clone)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Value,
}

#[derive(Debug, Clone)]
pub struct CallResult {
    pub id: String,
    /// The OpenAI APIs have no flag for a failure, so there it begins with `Error: `.
    pub content: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    User,
    Assistant,
}

/// One side's whole turn.
#[derive(Debug, Clone)]
pub struct Message {
    pub role: Role,
    pub text: String,
    pub calls: Vec<Call>,
    pub results: Vec<CallResult>,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub api: Api,
    /// How many valid requests this server had before this one.
    pub index: usize,
    pub model: String,
    pub system: String,
    pub tools: Vec<Tool>,
    pub messages: Vec<Message>,
    pub max_tokens: Option<u64>,
    pub body: Value,
    /// The headers and the exact bytes.
    pub http: HttpRequest,
}

impl Request {
    /// How many replies the conversation has had.
    pub fn turn(&self) -> usize {
        self.messages.iter().filter(|message| message.role == Role::Assistant).count()
    }

    pub fn first_user_text(&self) -> &str {
        self.messages.first().map_or("", |message| &message.text)
    }

    /// The text of the last message, without its results.
    pub fn last_user_text(&self) -> &str {
        self.messages.last().map_or("", |message| &message.text)
    }

    /// The answers to the last reply's calls.
    pub fn last_results(&self) -> Vec<String> {
        let results = self.messages.last().into_iter().flat_map(|message| &message.results);
        results.map(|result| result.content.clone()).collect()
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// The statuses that the `finish` tool offers. They tell the roles apart.
    pub fn statuses(&self) -> Vec<&str> {
        let offered = self.tool("finish").map(|tool| &tool.schema["properties"]["status"]["enum"]);
        offered.into_iter().flat_map(list).map(text).collect()
    }

    pub fn offers(&self, status: &str) -> bool {
        self.statuses().contains(&status)
    }

    /// The system prompt and every text, call and result.
    pub fn text(&self) -> String {
        let mut parts = vec![self.system.clone()];
        for message in &self.messages {
            parts.extend(message.results.iter().map(|result| result.content.clone()));
            parts.push(message.text.clone());
            parts.extend(message.calls.iter().map(|c| format!("{} {}", c.name, c.arguments)));
        }
        parts.join("\n")
    }

    pub(crate) fn read(api: Api, body: Value, http: HttpRequest) -> Self {
        let tools = list(&body["tools"]).iter().map(|tool| {
            let tool = if api == Api::Openai { &tool["function"] } else { tool };
            let schema = if api == Api::Anthropic { "input_schema" } else { "parameters" };
            Tool {
                name: text(&tool["name"]).into(),
                description: text(&tool["description"]).into(),
                schema: tool[schema].clone(),
            }
        });
        let limits = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        let mut request = Self {
            api,
            index: 0,
            model: text(&body["model"]).into(),
            system: prose(&body["system"]) + text(&body["instructions"]),
            tools: tools.collect(),
            messages: Vec::new(),
            max_tokens: limits.iter().find_map(|field| body[field].as_u64()),
            body: Value::Null,
            http,
        };
        for item in list(&body["messages"]).iter().chain(list(&body["input"])) {
            request.add(item);
        }
        Self { body, ..request }
    }

    fn add(&mut self, item: &Value) {
        let kind = item["role"].as_str().unwrap_or(text(&item["type"]));
        let role = match kind {
            "system" | "developer" => return self.system += &prose(&item["content"]),
            "assistant" | "reasoning" | "function_call" => Role::Assistant,
            _ => Role::User,
        };
        if self.messages.last().is_none_or(|last| last.role != role) {
            let (text, calls, results) = Default::default();
            self.messages.push(Message { role, text, calls, results });
        }
        let message = self.messages.last_mut().expect("there is one now");
        match kind {
            "tool" => message.results.push(result(&item["tool_call_id"], &item["content"])),
            "function_call_output" => {
                message.results.push(result(&item["call_id"], &item["output"]))
            }
            "function_call" => message.calls.push(call(&item["call_id"], item, "arguments")),
            _ => message.text += &prose(&item["content"]),
        }
        for given in list(&item["tool_calls"]) {
            message.calls.push(call(&given["id"], &given["function"], "arguments"));
        }
        for block in list(&item["content"]) {
            match text(&block["type"]) {
                "tool_use" => message.calls.push(call(&block["id"], block, "input")),
                "tool_result" => {
                    message.results.push(result(&block["tool_use_id"], &block["content"]))
                }
                _ => {}
            }
        }
    }
}

/// Arguments that do not parse are null.
fn call(id: &Value, function: &Value, field: &str) -> Call {
    let arguments = match &function[field] {
        Value::String(json) => serde_json::from_str(json).unwrap_or_default(),
        parsed => parsed.clone(),
    };
    Call { id: text(id).into(), name: text(&function["name"]).into(), arguments }
}

fn result(id: &Value, content: &Value) -> CallResult {
    CallResult { id: text(id).into(), content: prose(content) }
}

fn prose(content: &Value) -> String {
    list(content).iter().map(|part| text(&part["text"])).chain(content.as_str()).collect()
}
