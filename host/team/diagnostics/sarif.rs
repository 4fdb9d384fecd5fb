//! SARIF 2.1.0 logs. Nearly every property is optional, so they are read as plain JSON.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{Diagnostic, Edit, Place, Span, finding, grade, inside};
use crate::pattern::pattern;

/// How many `uriBaseId` links are followed. They may form a circle.
const BASE_DEPTH: usize = 8;
/// Filling in arguments stops here, since a template may repeat a long one without end.
const MESSAGE_BYTES: usize = 16 * 1024;

struct Run<'a> {
    json: &'a Value,
    rules: HashMap<&'a str, &'a Value>,
    root: &'a str,
}

pub(super) fn parse(text: &str, root: &str) -> Result<Vec<Diagnostic>, String> {
    diagnostics(&runs(text, "neither SARIF nor cargo's JSON messages")?, root)
}

pub(super) fn parse_finished(text: &str, root: &str) -> Result<Vec<Diagnostic>, String> {
    let runs = runs(text, "not SARIF")?;
    for invocation in runs.iter().flat_map(|run| list(&run["invocations"])) {
        // By the standard, an error among these means that the run failed.
        let notes = ["toolExecutionNotifications", "toolConfigurationNotifications"];
        let mut notes = notes.iter().flat_map(|kind| list(&invocation[kind]));
        let error = notes.find(|note| note["level"] == "error");
        if error.is_some() || invocation["executionSuccessful"] == false {
            let error = error.unwrap_or(&Value::Null);
            let file =
                error["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].as_str();
            let said = file.into_iter().chain(error["message"]["text"].as_str());
            return Err(
                said.fold("it says that the tool failed".into(), |all: String, it| all + ": " + it)
            );
        }
    }
    if runs.is_empty() { Err("it says that no tool ran".into()) } else { diagnostics(&runs, root) }
}

/// `otherwise` is what the text is, if it is no log.
fn runs(text: &str, otherwise: &str) -> Result<Vec<Value>, String> {
    let other = |cause: String| format!("it is {otherwise}: {cause}");
    let mut log: Value = serde_json::from_str(text).map_err(|cause| other(cause.to_string()))?;
    let Some(Value::Array(runs)) = log.get_mut("runs").map(Value::take) else {
        return Err(other("it has no `runs`".into()));
    };
    if log["version"] != "2.1.0" {
        return Err(format!("its SARIF version is {}, and only 2.1.0 is read", log["version"]));
    }
    Ok(runs)
}

fn diagnostics(runs: &[Value], root: &str) -> Result<Vec<Diagnostic>, String> {
    let mut found = Vec::new();
    for (number, json) in (1..).zip(runs) {
        let failed = list(&json["invocations"]).iter().any(|it| it["executionSuccessful"] == false);
        // An empty list means that all is well, so it must not stand for a tool that broke.
        let results = json["results"].as_array().filter(|results| !(failed && results.is_empty()));
        let results =
            results.ok_or(format!("the tool of run {number} failed and gave no results"))?;
        let tools = [&json["tool"]["driver"]].into_iter().chain(list(&json["tool"]["extensions"]));
        let rules = tools.flat_map(|tool| list(&tool["rules"]));
        let rules = rules.filter_map(|rule| Some((rule["id"].as_str()?, rule))).collect();
        let run = Run { json, rules, root };
        for (position, result) in (1..).zip(results).filter(|(_, result)| is_open(result)) {
            let mute = || format!("result {position} of run {number} has no message");
            found.push(run.diagnostic(result).ok_or_else(mute)?);
        }
    }
    Ok(found)
}

/// The name of the tool of the log's first run.
pub(super) fn tool(text: &str) -> Option<String> {
    let log: Value = serde_json::from_str(text).ok()?;
    Some(log["runs"][0]["tool"]["driver"]["name"].as_str()?.to_lowercase())
}

fn list(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn number<T: TryFrom<u64>>(json: &Value) -> Option<T> {
    json.as_u64()?.try_into().ok()
}

fn is_open(result: &Value) -> bool {
    let suppressions = list(&result["suppressions"]);
    let accepted = |it: &Value| it["status"].is_null() || it["status"] == "accepted";
    let suppressed = !suppressions.is_empty() && suppressions.iter().all(accepted);
    let fine = matches!(result["kind"].as_str(), Some("pass" | "notApplicable" | "informational"));
    !(suppressed || fine || result["baselineState"] == "absent")
}

impl Run<'_> {
    fn diagnostic(&self, result: &Value) -> Option<Diagnostic> {
        let named = result["ruleId"].as_str().or(result["rule"]["id"].as_str());
        let numbered =
            || self.json["tool"]["driver"]["rules"].get(number::<usize>(&result["ruleIndex"])?);
        let rule = named.and_then(|id| self.rules.get(id).copied()).or_else(numbered);
        let rule = rule.unwrap_or(&Value::Null);

        let level = result["level"].as_str().or(rule["defaultConfiguration"]["level"].as_str());
        let (usual, kind) = grade(level.unwrap_or("warning"));
        // GitHub's convention for security rules: a CVSS score, up to 10, in a string.
        let score = rule["properties"]["security-severity"].as_str().and_then(|it| it.parse().ok());
        let score = score.filter(|score: &f64| *score > 0.0 && *score <= 10.0);
        let severity = score.map_or(usual, |score| (score * 10.0).round() as u8);

        let location = &result["locations"][0]["physicalLocation"];
        let path = self.path(&location["artifactLocation"]);
        let place = path.as_deref().map(|path| (path, number(&location["region"]["startLine"])));
        let text = message(&result["message"], rule)?;
        let id = named.or(rule["id"].as_str());
        let mut finding = finding((severity, kind), id, &text, place, self.root);
        finding.suggestion = message(&result["fixes"][0]["description"], rule);
        // Several fixes are alternatives, and a person must choose.
        let edits = if let [fix] = list(&result["fixes"]) { self.edits(fix) } else { None };
        Some(Diagnostic {
            finding,
            rule: id.map(Into::into),
            edits: edits.unwrap_or_default(),
            is_safe: false,
        })
    }

    fn path(&self, location: &Value) -> Option<String> {
        let mut location = match number::<usize>(&location["index"]) {
            Some(index) if location["uri"].is_null() => &self.json["artifacts"][index]["location"],
            _ => location,
        };
        let mut uri = location["uri"].as_str()?.to_owned();
        // An absolute base is the checkout on the machine that ran the tool, so it stands for ours.
        for _ in 0..BASE_DEPTH {
            let Some(base) = location["uriBaseId"].as_str() else { break };
            location = &self.json["originalUriBaseIds"][base];
            match location["uri"].as_str() {
                Some(folder) if !folder.contains(":/") => uri.insert_str(0, folder),
                Some(folder) if inside(&local(folder), self.root).is_some() => {
                    uri.insert_str(0, folder)
                }
                _ => break,
            }
        }
        // Another scheme keeps its `//`, so it never passes for a path in the repository.
        Some(local(&uri))
    }

    fn edits(&self, fix: &Value) -> Option<Vec<Edit>> {
        let mut edits = Vec::new();
        for change in list(&fix["artifactChanges"]) {
            let file = inside(&self.path(&change["artifactLocation"])?, self.root)?;
            for replacement in list(&change["replacements"]) {
                let inserted = &replacement["insertedContent"];
                let text = if inserted.is_null() { "" } else { inserted["text"].as_str()? };
                let span = self.span(&replacement["deletedRegion"])?;
                edits.push(Edit {
                    file: file.clone(),
                    span,
                    replacement: text.into(),
                    lines: vec![],
                });
            }
        }
        Some(edits)
    }

    fn span(&self, region: &Value) -> Option<Span> {
        let Some(line) = number(&region["startLine"]) else {
            let start: usize = number(&region["byteOffset"])?;
            let length = number(&region["byteLength"]).unwrap_or(0);
            return Some(Span::Bytes(start..start.checked_add(length)?));
        };
        Some(Span::Text {
            start: Place { line, column: number(&region["startColumn"]).or(Some(1)) },
            end: Place {
                line: number(&region["endLine"]).unwrap_or(line),
                column: number(&region["endColumn"]),
            },
            utf16: self.json["columnKind"] != "unicodeCodePoints",
        })
    }
}

/// The path in a URI, without a folder's last slash.
fn local(uri: &str) -> String {
    let path = uri.strip_prefix("file://").or(uri.strip_prefix("file:")).unwrap_or(uri);
    percent_decode_str(path.trim_end_matches('/')).decode_utf8_lossy().into_owned()
}

/// Its own text or its rule's, with the arguments filled in.
fn message(message: &Value, rule: &Value) -> Option<String> {
    let of_rule = || rule["messageStrings"][message["id"].as_str()?]["text"].as_str();
    let template = message["text"].as_str().or_else(of_rule)?;
    let (mut text, mut end) = (String::new(), 0);
    for found in pattern!(r"\{\{|\}\}|\{(\d+)\}").captures_iter(template) {
        let whole = found.get_match();
        let filled = match found.get(1) {
            Some(index) => index
                .as_str()
                .parse::<usize>()
                .ok()
                .and_then(|it| message["arguments"][it].as_str()),
            None => Some(&whole.as_str()[..1]),
        };
        if text.len() > MESSAGE_BYTES {
            return Some(text + "…");
        }
        text.extend([&template[end..whole.start()], filled.unwrap_or(whole.as_str())]);
        end = whole.end();
    }
    Some(text + &template[end..])
}
