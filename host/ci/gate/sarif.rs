//! The verdict as a SARIF 2.1.0 log.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Remark, Verdict};
use crate::text::{short, visible};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

impl Verdict {
    pub fn sarif(&self) -> Value {
        let rules: BTreeSet<_> = self.findings.iter().map(rule).collect();
        let rules = rules.iter().map(|id| json!({"id": id, "shortDescription": message(id)}));
        let lapses = self.errors.iter().map(|lapse| {
            let words = format!("{} could not be run: {}", lapse.by, lapse.message);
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
                    "executionSuccessful": self.errors.is_empty(),
                    "toolExecutionNotifications": Vec::from_iter(lapses),
                }],
                "results": Vec::from_iter(self.findings.iter().map(|remark| self.result(remark))),
            }],
        })
    }

    fn result(&self, remark: &Remark) -> Value {
        // GitHub refuses a whole log for one result without a location.
        let place = remark.place().map(|(path, line)| (path.to_string(), line));
        let place = place.or_else(|| Some((self.files.first()?.clone(), None)));
        let locations = place.map(|(path, line)| {
            json!({"physicalLocation": {
                "artifactLocation": {"uri": utf8_percent_encode(&path, IN_PATH).to_string()},
                "region": {"startLine": line.unwrap_or(1)},
            }})
        });
        json!({
            "ruleId": rule(remark),
            "level": remark.grade(["error", "warning", "note"]),
            "message": message(&remark.message()),
            "locations": Vec::from_iter(locations),
            "properties": {"severity": remark.finding.severity},
        })
    }
}

fn rule(remark: &Remark) -> String {
    format!("{}/{}", short(&remark.by, 60), short(&remark.finding.kind, 60))
}

/// In SARIF, brackets make links and braces make placeholders.
fn message(words: &str) -> Value {
    let words = if words.trim().is_empty() { "No reason was given." } else { words };
    let unlinked = visible(words).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": unlinked.replace('{', "{{").replace('}', "}}")})
}
