//! The verdict as a SARIF 2.1.0 log.

use std::collections::{BTreeSet, HashMap};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{GradedFinding, Verdict};
use crate::{
    hash::digest,
    text::{short, visible},
};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const HELP: &str = "The alert says what is wrong. Mend it, and run `triumvir review` again.";
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn log(verdict: &Verdict) -> Value {
    let rules: BTreeSet<_> = verdict.remarks().map(rule).collect();
    let rules = rules.iter().map(|id| {
        json!({
            "id": id,
            "shortDescription": message(id),
            "fullDescription": message(&format!("A finding of Triumvir's review: {id}.")),
            "help": message(HELP),
        })
    });
    let mut seen = HashMap::new();
    let results = verdict.remarks().map(|graded| result(verdict, graded, &mut seen));
    let errors = verdict.errors.iter().map(|error| {
        let words = format!("{} could not be run: {}", error.by, error.message);
        json!({"level": "error", "message": message(&words)})
    });
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Triumvir",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules),
            }},
            "invocations": [{
                "executionSuccessful": verdict.errors.is_empty(),
                "toolExecutionNotifications": Vec::from_iter(errors),
            }],
            "results": Vec::from_iter(results),
        }],
    })
}

/// `seen` counts the results with each fingerprint.
fn result(verdict: &Verdict, graded: &GradedFinding, seen: &mut HashMap<String, u32>) -> Value {
    // GitHub refuses a whole log for one result without a location.
    let place = graded.place().map(|(path, line)| (path.to_string(), line));
    let place = place.or_else(|| Some((verdict.files.first()?.clone(), None)));
    // Without the line or a model's wording, so that an alert outlives an edit above it and a rerun.
    let path = place.as_ref().map_or("", |(path, _)| path);
    let hash = digest(format!("{}\0{path}", rule(graded)).as_bytes())[..16].to_owned();
    let nth = seen.entry(hash.clone()).and_modify(|count| *count += 1).or_insert(1);
    let locations = place.map(|(path, line)| {
        json!({"physicalLocation": {
            "artifactLocation": {"uri": utf8_percent_encode(&path, IN_PATH).to_string()},
            "region": {"startLine": line.unwrap_or(1)},
        }})
    });
    let suppressions = graded
        .waiver
        .iter()
        .map(|waiver| json!({"kind": "external", "justification": format!("Waived {waiver}")}));
    json!({
        "ruleId": rule(graded),
        "level": graded.grade(["error", "warning", "note", "note"]),
        "message": message(&graded.message()),
        "locations": Vec::from_iter(locations),
        "partialFingerprints": {
            "primaryLocationLineHash": format!("{hash}:{nth}"),
            "triumvir/v1": graded.fingerprint,
        },
        "suppressions": Vec::from_iter(suppressions),
        "properties": {"severity": graded.finding.severity, "expiredWaiver": graded.expired_waiver},
    })
}

fn rule(graded: &GradedFinding) -> String {
    format!("{}/{}", short(&graded.by, 60), short(&graded.finding.kind, 60))
}

/// In SARIF, brackets make links and braces make placeholders.
fn message(words: &str) -> Value {
    let words = if words.trim().is_empty() { "No reason was given." } else { words };
    let unlinked = visible(words).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": unlinked.replace('{', "{{").replace('}', "}}")})
}
