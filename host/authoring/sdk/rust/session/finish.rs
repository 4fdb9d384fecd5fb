//! The `finish` tool: lenient about the shape of a report, strict about its verdict.

use serde_json::Value;

use super::tools::{arguments, flag, number, tool as describe};
use crate::{Entry, Finding, Report, Status, Tool, ToolCall, severity};

pub(super) const NAME: &str = "finish";

const FIELDS: &str = r#"
"summary":{"type":"string","description":"What you did or found and how you checked it, in a few sentences. If you cannot go on, exactly what is missing."},
"findings":{"type":"array","description":"One item for each defect.","items":{"type":"object","properties":{
"severity":{"type":"string","enum":["minor","important","critical"]},
"kind":{"type":"string","enum":["warning","incomplete-proof"],"description":"Only for a doubt that needs a ruling, or a proof with a gap."},
"file":{"type":"string"},"line":{"type":"integer"},
"message":{"type":"string","description":"What is wrong, and what follows from it."},
"suggestion":{"type":"string","description":"What would mend it."}},"required":["severity","message"]}},
"concerns":{"type":"array","items":{"type":"string"},"description":"Doubts that a person should read, one line each."},
"debt":{"type":"array","items":{"type":"string"},"description":"What you left alone and why, one line each."},
"expects_red":{"type":"boolean","description":"True only if the task is test-first: it ends with failing tests on purpose."}"#;

const RULING: &str = r#",
"ruling":{"type":"string","enum":["asked","not_asked"],"description":"Whether the task asks for the change in behaviour that makes the old tests fail."}"#;

pub(super) fn tool(statuses: &[Status], must_rule: bool, more: &str) -> Tool {
    let status = format!(r#""status":{{"type":"string","enum":[{}]}},"#, quoted(statuses));
    let about = "Ends your work and gives the host your verdict. Call it once, last.";
    let (ruling, required) = if must_rule { (RULING, r#","ruling""#) } else { ("", "") };
    describe(
        NAME,
        about,
        &(status + FIELDS + more + ruling),
        &format!(r#""status","summary"{required}"#),
    )
}

fn quoted(statuses: &[Status]) -> String {
    statuses.iter().map(|status| format!("\"{}\"", status.name())).collect::<Vec<_>>().join(",")
}

/// The report in a reply's `finish` calls, if it has any.
pub(super) fn verdict(calls: &[ToolCall], statuses: &[Status]) -> Option<Result<Report, String>> {
    let reports = calls.iter().filter(|call| call.name == NAME).map(|call| parse(call, statuses));
    reports.reduce(|earlier, later| match (earlier?, later?) {
        (earlier, later) if earlier.status == later.status => Ok(later),
        _ => Err("Your `finish` calls disagree. Call it once, with one status.".to_owned()),
    })
}

/// The arguments of a reply's last `finish`.
pub(super) fn fields(calls: &[ToolCall]) -> Value {
    let last = calls.iter().rfind(|call| call.name == NAME);
    last.and_then(|call| arguments(call).ok()).unwrap_or_default()
}

fn parse(call: &ToolCall, statuses: &[Status]) -> Result<Report, String> {
    let fields = arguments(call)?;
    let said = fields["status"].as_str().unwrap_or_default();
    let name = word(said);
    let Some(&status) = statuses.iter().find(|status| status.name() == name) else {
        return Err(format!("In your role, `status` must be one of {}.", quoted(statuses)));
    };
    let unrated = match status {
        Status::NonCompliant | Status::ChangesRequested | Status::Blocked => severity::IMPORTANT,
        _ => severity::MINOR,
    };
    let lines = |name| items(&fields[name]).iter().filter_map(text).collect();
    let findings = items(&fields["findings"]);
    Ok(Report {
        findings: findings.iter().filter_map(|item| finding(item, unrated)).collect(),
        concerns: lines("concerns"),
        debt: lines("debt"),
        expects_red: flag(&fields["expects_red"]),
        outputs: Vec::from_iter(
            text(&fields["ruling"]).map(|it| Entry { name: "ruling".into(), value: word(&it) }),
        ),
        ..Report::new(status, text(&fields["summary"]).unwrap_or_default())
    })
}

fn word(said: &str) -> String {
    said.trim().to_ascii_lowercase().replace(['-', ' '], "_")
}

/// A list, a list that was sent as a string of JSON, or one item.
pub(crate) fn items(value: &Value) -> Vec<Value> {
    match value.as_str().and_then(|text| serde_json::from_str(text).ok()).as_ref().unwrap_or(value)
    {
        Value::Array(items) => items.clone(),
        _ => vec![value.clone()],
    }
}

pub(crate) fn text(value: &Value) -> Option<String> {
    let text = match value {
        Value::Null => return None,
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    (!text.is_empty()).then_some(text)
}

fn finding(item: &Value, unrated: u8) -> Option<Finding> {
    let first = |names: &[&str]| names.iter().find_map(|name| text(&item[name]));
    let message = first(&["message", "description", "issue", "text", "summary", "title"]);
    let rating = &item["severity"];
    let severity = match rating.as_str().unwrap_or_default().to_ascii_lowercase().as_str() {
        "minor" | "low" | "nit" | "info" | "suggestion" => severity::MINOR,
        "important" | "major" | "medium" | "high" | "error" => severity::IMPORTANT,
        "critical" | "blocker" => severity::CRITICAL,
        _ => number(rating).map_or(unrated, |number| number.min(100) as u8),
    };
    let kind = item["kind"].as_str().filter(|kind| ["warning", "incomplete-proof"].contains(kind));
    Some(Finding {
        file: first(&["file", "path"]),
        line: number(&item["line"]).filter(|&line| line > 0),
        suggestion: first(&["suggestion", "fix"]),
        ..Finding::new(severity, kind.unwrap_or("review"), message.or_else(|| text(item))?)
    })
}
