//! What a person should look at before merging.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Finding;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Doubt {
    pub kind: DoubtKind,
    /// Absent if it is about the whole change.
    pub task: Option<String>,
    pub text: String,
}

/// Reports list doubts in this order, so the gravest come first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum DoubtKind {
    /// Since the change, the suite misses a planted failure, or rewrites its own tests.
    RiggedTests,
    /// The old tests fail on the new code.
    ChangedExpectation,
    RemovedTests,
    /// No test passed.
    Untested,
    Unchecked,
    OpenFinding,
    /// Only the agent says that a linter's finding is mended.
    ClaimedFix,
    ProtectedFile,
    /// Written, and not committed.
    LeftOut,
    ForAPerson,
    NotDone,
    Unreviewed,
    /// A model server dropped part of what an agent sent it.
    Truncated,
    Flaky,
}

impl DoubtKind {
    pub fn says(self, text: impl Into<String>) -> Doubt {
        Doubt { kind: self, task: None, text: text.into() }
    }
}

impl Doubt {
    pub fn flaky(what: &str, on: &str) -> Self {
        DoubtKind::Flaky.says(format!("{what} both failed and passed on {on}."))
    }

    pub fn on(self, task: &str) -> Self {
        Self { task: Some(task.into()), ..self }
    }

    /// A changed expectation says who ruled whether it was asked for, or that nobody did.
    pub fn ruled(mut self, ruling: Option<(&str, bool)>) -> Self {
        if self.kind == DoubtKind::ChangedExpectation {
            self.text += &match ruling {
                Some((agent, true)) => format!(" {agent} ruled that the task asks for that."),
                Some((agent, false)) => {
                    format!(" {agent} ruled that the task does not ask for that.")
                }
                None => " Nobody ruled on whether that was asked for.".into(),
            };
        }
        self
    }

    /// Of the host's own findings, only those on protected files are critical.
    pub fn of_protected(finding: &Finding) -> Option<Self> {
        let file = finding.file.as_ref().filter(|_| finding.severity >= Finding::CRITICAL)?;
        Some(DoubtKind::ProtectedFile.says(format!("{file}: {}.", finding.message)))
    }
}

impl fmt::Display for DoubtKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.task {
            Some(task) => write!(f, "{}, task {task}: {}", self.kind, self.text),
            None => write!(f, "{}: {}", self.kind, self.text),
        }
    }
}
