//! A model that works with tools until it calls `finish`. It needs `model` and `read`.

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::triumvir::agent::model::{self, Conversation, Stop, ToolCall, ToolResult};
use crate::triumvir::agent::types::{Carrier, Finding, Report, Status};
use crate::triumvir::agent::{log, workspace};

const MAX_TURNS: usize = 60;

/// Something that the model may call. `run` gets one string for each parameter.
#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub parameters: &'static [&'static str],
    pub run: fn(&[&str]) -> Result<String>,
}

pub const READ_TOOLS: &[Tool] = &[
    Tool {
        name: "read_file",
        description: "Reads a file.",
        parameters: &["path"],
        run: |values| Ok(String::from_utf8_lossy(&workspace::read(values[0])?).into()),
    },
    Tool {
        name: "list_files",
        description: "Lists the files under a folder; '' is the root.",
        parameters: &["folder"],
        run: |values| {
            let listing = workspace::list_files(values[0])?;
            Ok(lines(listing.paths, listing.truncated))
        },
    },
    Tool {
        name: "search",
        description: "Finds the lines that match a regular expression.",
        parameters: &["pattern"],
        run: |values| {
            let found = workspace::search(values[0], None)?;
            let show = |hit: &workspace::Hit| format!("{}:{}: {}", hit.path, hit.line, hit.text);
            Ok(lines(
                found.hits.iter().map(show).collect(),
                found.truncated,
            ))
        },
    },
];

fn lines(lines: Vec<String>, truncated: bool) -> String {
    lines.join("\n") + if truncated { "\n(and more)" } else { "" }
}

/// Has the model do `task`, and finish with one of `answers` or say why it cannot.
pub fn converse(
    carrier: &Carrier,
    task: &str,
    tools: &[Tool],
    answers: &[Status],
) -> Result<Report> {
    if !carrier.grants("model") {
        return Ok(Report::new(
            Status::Blocked,
            "This agent needs a model.",
            vec![],
        ));
    }
    let statuses = [answers, &[Status::NeedsContext, Status::Blocked]].concat();
    let offered: Vec<_> = tools
        .iter()
        .map(offer)
        .chain([finish_tool(&statuses)])
        .collect();
    let conversation = Conversation::open(carrier.setting("prompt")?, &offered)?;
    let mut reply = conversation.send(&[], Some(task))?;
    for _ in 0..MAX_TURNS {
        if matches!(reply.stop, Stop::Refused | Stop::ContextFull) {
            bail!("the model stopped: {:?}", reply.stop);
        }
        let mut results = vec![];
        for call in reply.calls {
            log::note(&format!("calling {}", call.name));
            let outcome = match call.name.as_str() {
                "finish" => match finish(&call.arguments, &statuses) {
                    Ok(report) => return Ok(report),
                    Err(error) => Err(error),
                },
                _ => run(tools, &call),
            };
            results.push(ToolResult {
                id: call.id,
                is_error: outcome.is_err(),
                content: outcome.unwrap_or_else(|error| format!("{error:#}")),
            });
        }
        let nudge = results.is_empty().then_some("Call a tool, or finish.");
        reply = conversation.send(&results, nudge)?;
    }
    bail!("the model did not finish in {MAX_TURNS} turns")
}

fn offer(tool: &Tool) -> model::Tool {
    let property = |name: &&str| (name.to_string(), json!({ "type": "string" }));
    let properties: Map<_, _> = tool.parameters.iter().map(property).collect();
    let schema = json!({ "type": "object", "properties": properties, "required": tool.parameters });
    model::Tool {
        name: tool.name.into(),
        description: tool.description.into(),
        schema: schema.to_string(),
    }
}

fn run(tools: &[Tool], call: &ToolCall) -> Result<String> {
    let tool = tools.iter().find(|tool| tool.name == call.name);
    let tool = tool.context("there is no such tool")?;
    let given: Value = serde_json::from_str(&call.arguments)?;
    let mut values = vec![];
    for name in tool.parameters {
        let value = given[name].as_str();
        values.push(value.with_context(|| format!("{name} must be a string"))?);
    }
    (tool.run)(&values)
}

fn name(status: Status) -> &'static str {
    match status {
        Status::Done => "done",
        Status::DoneWithConcerns => "done_with_concerns",
        Status::NeedsContext => "needs_context",
        Status::Blocked => "blocked",
        Status::Compliant => "compliant",
        Status::NonCompliant => "non_compliant",
        Status::Approved => "approved",
        Status::ChangesRequested => "changes_requested",
    }
}

fn finish_tool(statuses: &[Status]) -> model::Tool {
    let names: Vec<_> = statuses.iter().copied().map(name).collect();
    let finding = json!({
        "type": "object",
        "properties": {
            "severity": { "type": "integer", "minimum": 0, "maximum": 100 },
            "message": { "type": "string" },
            "file": { "type": "string" },
            "line": { "type": "integer", "minimum": 1 },
        },
        "required": ["severity", "message"],
    });
    let schema = json!({
        "type": "object",
        "properties": {
            "status": { "type": "string", "enum": names },
            "summary": { "type": "string" },
            "findings": { "type": "array", "items": finding },
        },
        "required": ["status", "summary"],
    });
    model::Tool {
        name: "finish".into(),
        description: "Gives your answer and ends the work.".into(),
        schema: schema.to_string(),
    }
}

fn finish(arguments: &str, statuses: &[Status]) -> Result<Report> {
    #[derive(Deserialize)]
    struct Answer {
        status: String,
        summary: String,
        findings: Option<Vec<Fault>>,
    }
    #[derive(Deserialize)]
    struct Fault {
        severity: u8,
        message: String,
        file: Option<String>,
        line: Option<u32>,
    }

    let answer: Answer = serde_json::from_str(arguments)?;
    let status = statuses
        .iter()
        .find(|&&status| name(status) == answer.status);
    let status = status.context("that status is not on offer")?;
    let findings = answer.findings.into_iter().flatten().map(|fault| Finding {
        severity: fault.severity.min(100),
        kind: "review".into(),
        message: fault.message,
        file: fault.file,
        line: fault.line,
        suggestion: None,
    });
    Ok(Report::new(*status, &answer.summary, findings.collect()))
}
