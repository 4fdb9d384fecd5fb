//! Checks a change against fixed rules, then has a model read it.

use anyhow::{Context, Result};

use crate::chat::{READ_TOOLS, converse};
use crate::review::{added_lines, verdict, verdicts};
use crate::triumvir::agent::history;
use crate::triumvir::agent::types::{Carrier, Finding, Report};

/// Does the task. An error means that there is no verdict.
pub fn work(carrier: &Carrier) -> Result<Report> {
    let change = carrier.change.as_ref().context("there is no change")?;
    let forbidden = carrier.setting("forbidden")?;
    let mut findings = vec![];
    for line in added_lines(change)? {
        let found = |text: &&str| !text.is_empty() && line.text.contains(text);
        findings.extend(forbidden.lines().filter(found).map(|text| Finding {
            severity: 70,
            kind: "forbidden".into(),
            file: Some(line.file.clone()),
            line: Some(line.number),
            message: format!("adds `{text}`"),
            suggestion: None,
        }));
    }
    if !findings.is_empty() {
        return Ok(verdict(
            carrier,
            "The change adds forbidden text.",
            findings,
        ));
    }
    if !carrier.grants("model") {
        let findings = carrier.host_findings.clone();
        return Ok(verdict(carrier, "Checked by rules only.", findings));
    }
    let diff = history::diff(&change.pre_task_sha, &change.head_sha, None)?;
    let task = format!("{}\n\n## The diff\n{diff}", carrier.briefing()?);
    converse(carrier, &task, READ_TOOLS, &verdicts(carrier))
}
