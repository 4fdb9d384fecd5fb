//! What an agent answers. It is a claim until the host has checked it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Role;

/// An agent's answer in one word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    DoneWithConcerns,
    NeedsContext,
    Blocked,
    Compliant,
    NonCompliant,
    Approved,
    ChangesRequested,
}

impl Status {
    pub fn accepts(self) -> bool {
        matches!(self, Self::Compliant | Self::Approved)
    }

    pub fn rejects(self) -> bool {
        matches!(self, Self::NonCompliant | Self::ChangesRequested)
    }

    /// Whether the agent got to the end of its task, whatever it found there.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::NeedsContext | Self::Blocked)
    }

    /// Only reviewers, the Warden and the Judge give verdicts, and they give nothing else.
    pub fn fits(self, role: Role) -> bool {
        let decides = role.reviews() || matches!(role, Role::Warden | Role::Judge);
        !self.is_final() || decides == (self.accepts() || self.rejects())
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// 0 to 100.
    pub severity: u8,
    pub kind: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub message: String,
    pub suggestion: Option<String>,
}

impl Finding {
    pub const IMPORTANT: u8 = 40;
    pub const CRITICAL: u8 = 85;

    /// One that is about no file.
    pub fn new(severity: u8, kind: &str, message: String) -> Self {
        Self { kind: kind.into(), ..Self::tamper(severity, None, message) }
    }

    /// Evidence, gathered by the host, that the tests were weakened or a boundary crossed.
    pub fn tamper(severity: u8, file: Option<String>, message: String) -> Self {
        Self { severity, kind: "tamper".into(), file, line: None, message, suggestion: None }
    }

    pub fn level(&self) -> &'static str {
        match self.severity {
            0..Self::IMPORTANT => "minor",
            Self::IMPORTANT..Self::CRITICAL => "important",
            _ => "critical",
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        write!(f, "{} ({}, {})", self.message, self.kind, self.level())?;
        self.suggestion.iter().try_for_each(|suggestion| write!(f, " Suggested: {suggestion}"))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub status: Status,
    pub summary: String,
    #[serde(default)]
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub concerns: Vec<String>,
    #[serde(default)]
    pub debt: Vec<String>,
    #[serde(default)]
    pub expects_red: bool,
    #[serde(default)]
    pub outputs: Vec<(String, String)>,
}

impl Report {
    /// The summary, then each finding on a line of its own.
    pub fn in_full(&self) -> String {
        let findings = self.findings.iter().map(|finding| format!("\n- {finding}"));
        [self.summary.clone()].into_iter().chain(findings).collect()
    }

    /// A rejection counts as an important finding, even if none of its own is one.
    pub fn all_findings(&self) -> Vec<Finding> {
        let mut findings = self.findings.clone();
        if self.status.rejects() && findings.iter().all(|it| it.severity < Finding::IMPORTANT) {
            let message = format!("Rejected: {}", self.summary);
            findings.push(Finding::new(Finding::IMPORTANT, "rejected", message));
        }
        findings
    }

    /// A reviewer's word on whether the task asks for a changed expectation.
    pub fn ruling(&self) -> Option<bool> {
        match self.outputs.iter().find(|(name, _)| name == "ruling")?.1.as_str() {
            "asked" => Some(true),
            "not_asked" => Some(false),
            _ => None,
        }
    }

    /// Whether the agent asks the host to look up the files and lines that the report names.
    pub fn cites_places(&self) -> bool {
        self.outputs.iter().any(|(name, value)| name == "check" && value == "places")
    }

    /// Why the agent let the run go on without its work, if it did. The WIT's report has no field
    /// for this and can gain none, so this one prefix of the summary is part of the interface.
    pub fn not_done(&self) -> Option<&str> {
        self.summary.strip_prefix("Not done:")
    }
}
