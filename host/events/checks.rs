//! What the host's own runs showed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Blob, Doubt, DoubtKind};

/// What the host's test run showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestResult {
    Green,
    /// Red, but in nothing that the change is to blame for.
    Excused,
    Red,
    NotRun,
}

impl TestResult {
    pub fn unless_waived(self, is_waived: bool) -> Self {
        if self == Self::Red && is_waived { Self::Excused } else { self }
    }
}

/// One run of a check, by the host.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Tests {
    pub commit: String,
    /// What the check ran on: the commit's tree, or one that a trial made of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<String>,
    #[serde(rename = "light")]
    pub result: TestResult,
    /// Absent when there is no test command.
    pub status: Option<i32>,
    /// Absent when the output is in no known format.
    pub counts: Option<Counts>,
    /// The end of the output of a run that failed, or what a trial has shown.
    pub gist: String,
    pub output: Blob<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// The command had run on this tree before, and this is the result of that run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reused: bool,
}

impl Tests {
    /// How many tests ran, if that is known.
    pub fn ran(&self) -> Option<usize> {
        self.counts.as_ref().map(|counts| counts.green.saturating_add(counts.red))
    }

    pub fn is_red(&self) -> bool {
        self.result == TestResult::Red
    }

    /// Whether it leaves a doubt about the change. A flaky test is none.
    pub fn is_doubted(&self) -> bool {
        self.doubts.iter().any(|doubt| doubt.kind != DoubtKind::Flaky)
    }

    /// Whether anything failed, excused or not.
    pub fn has_failures(&self) -> bool {
        matches!(self.result, TestResult::Red | TestResult::Excused)
    }

    /// Whether something failed that has no name, such as a build.
    pub fn is_broken(&self) -> bool {
        self.has_failures() && self.named_failures().is_none()
    }

    /// The names of the failed tests, if every failure has one.
    pub fn named_failures(&self) -> Option<&[String]> {
        let counts = self.counts.as_ref()?;
        (counts.red > 0 && counts.failed.len() == counts.red).then_some(&counts.failed)
    }

    /// Like [`Self::named_failures`], and empty for a green run.
    pub fn known_failures(&self) -> Option<&[String]> {
        self.named_failures().or((self.result == TestResult::Green).then_some(&[]))
    }

    pub fn not_run(commit: &str) -> Self {
        let output = String::new().into();
        Self {
            commit: commit.into(),
            tree: None,
            result: TestResult::NotRun,
            status: None,
            counts: None,
            gist: String::new(),
            output,
            doubts: Vec::new(),
            reused: false,
        }
    }
}

/// The outcome of a test command.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub green: usize,
    /// Failed tests, and one more where part of the suite did not build, load or finish.
    pub red: usize,
    pub skipped: usize,
    /// Distinct names. There are `red` of them only when every failure is a known test.
    pub failed: Vec<String>,
}

impl Counts {
    pub(crate) fn total(&self) -> usize {
        self.green + self.red + self.skipped
    }
}
