//! Builders for reports and findings.

use crate::{Finding, Report, Status};

/// The severities that the words stand for, each inside its band of the WIT's scale.
pub mod severity {
    pub const MINOR: u8 = 20;
    pub const IMPORTANT: u8 = 60;
    pub const CRITICAL: u8 = 90;

    #[doc(hidden)]
    pub fn is_critical(severity: u8) -> bool {
        severity >= 85
    }

    /// The word for a severity's band.
    #[doc(hidden)]
    pub fn word(severity: u8) -> &'static str {
        match severity {
            0..40 => "minor",
            40..85 => "important",
            85.. => "critical",
        }
    }
}

impl Status {
    /// The status as models and journals spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::DoneWithConcerns => "done_with_concerns",
            Self::NeedsContext => "needs_context",
            Self::Blocked => "blocked",
            Self::Compliant => "compliant",
            Self::NonCompliant => "non_compliant",
            Self::Approved => "approved",
            Self::ChangesRequested => "changes_requested",
        }
    }
}

impl Report {
    pub fn new(status: Status, summary: impl Into<String>) -> Self {
        Self {
            status,
            summary: summary.into(),
            findings: Vec::new(),
            concerns: Vec::new(),
            debt: Vec::new(),
            expects_red: false,
            outputs: Vec::new(),
        }
    }

    pub fn blocked(why: impl Into<String>) -> Self {
        Self::new(Status::Blocked, why)
    }

    pub fn with_findings(mut self, findings: Vec<Finding>) -> Self {
        self.findings.extend(findings);
        self
    }

    /// Adds concerns, which turn `done` into `done-with-concerns`.
    pub fn with_concerns(mut self, concerns: Vec<String>) -> Self {
        if self.status == Status::Done && !concerns.is_empty() {
            self.status = Status::DoneWithConcerns;
        }
        self.concerns.extend(concerns);
        self
    }

    #[doc(hidden)]
    pub fn expecting_red(mut self, expects_red: bool) -> Self {
        self.expects_red = expects_red;
        self
    }
}

impl Finding {
    pub fn new(severity: u8, kind: &str, message: impl Into<String>) -> Self {
        Self {
            severity,
            kind: kind.to_owned(),
            file: None,
            line: None,
            message: message.into(),
            suggestion: None,
        }
    }

    pub fn at(mut self, file: &str, line: Option<u32>) -> Self {
        self.file = Some(file.to_owned());
        self.line = line;
        self
    }

    pub fn suggesting(mut self, suggestion: impl Into<String>) -> Self {
        self.suggestion = Some(suggestion.into());
        self
    }

    /// The finding as an item of a Markdown list.
    #[doc(hidden)]
    pub fn list_item(&self) -> String {
        let place = match (&self.file, self.line) {
            (Some(file), Some(line)) => format!(" {file}:{line}:"),
            (Some(file), None) => format!(" {file}:"),
            (None, _) => String::new(),
        };
        let severity = severity::word(self.severity);
        let mut item = format!("- [{severity}, {}]{place} {}", self.kind, self.message);
        if let Some(suggestion) = &self.suggestion {
            item += &format!(" Suggested: {suggestion}");
        }
        item + "\n"
    }
}
