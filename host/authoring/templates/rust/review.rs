//! What reviewers need. It uses the `history` capability.

use anyhow::{Context, Result};

use crate::triumvir::agent::history;
use crate::triumvir::agent::types::{Carrier, Change, Finding, Report, Status};

/// A finding of this severity or more sends the change back.
const IMPORTANT: u8 = 40;

/// A line that the change adds, numbered as in the new file.
pub struct AddedLine {
    pub file: String,
    pub number: u32,
    pub text: String,
}

/// How this role accepts, and how it rejects.
pub fn verdicts(carrier: &Carrier) -> [Status; 2] {
    match carrier.role.as_str() {
        "spec-reviewer" => [Status::Compliant, Status::NonCompliant],
        _ => [Status::Approved, Status::ChangesRequested],
    }
}

/// Accepts the change unless a finding is important.
pub fn verdict(carrier: &Carrier, summary: &str, findings: Vec<Finding>) -> Report {
    let [accept, reject] = verdicts(carrier);
    let important = findings.iter().any(|found| found.severity >= IMPORTANT);
    Report::new(if important { reject } else { accept }, summary, findings)
}

/// Every line of text that the change adds.
pub fn added_lines(change: &Change) -> Result<Vec<AddedLine>> {
    let (base, head) = (&change.pre_task_sha, &change.head_sha);
    let mut added = vec![];
    for file in history::changed_files(base, head)? {
        let diff = history::diff(base, head, Some(&file.path))?;
        let mut number = 0;
        for line in diff.lines().skip_while(|line| !line.starts_with("@@")) {
            if line.starts_with("@@") {
                let (_, new) = line.split_once('+').context("a bad hunk header")?;
                number = new.split([',', ' ']).next().unwrap_or(new).parse()?;
            } else if let Some(text) = line.strip_prefix('+') {
                let (file, text) = (file.path.clone(), text.into());
                added.push(AddedLine { file, number, text });
                number += 1;
            } else if line.starts_with(' ') {
                number += 1;
            }
        }
    }
    Ok(added)
}
