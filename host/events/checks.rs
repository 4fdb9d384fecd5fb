//! What the host's own runs showed.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Blob, Doubt, DoubtKind, Finding};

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
    /// For a check that writes a SARIF report, which alone decides whether it is red.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sarif: Option<Sarif>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<Skip>,
}

/// What came of a check's SARIF report.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "report", rename_all = "snake_case")]
pub enum Sarif {
    Read {
        /// What the change introduces, the gravest first.
        new: Vec<NewFinding>,
        /// How many more it introduces than `new` can hold.
        unlisted: usize,
        /// How many of the findings the base has too.
        old: usize,
    },
    /// There was none to rely on, and the run's gist says why.
    Unread,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NewFinding {
    /// Its kind is `error`, `warning` or `note`, and its message ends with the rule in brackets.
    #[serde(flatten)]
    pub finding: Finding,
    pub rule: Option<String>,
}

/// Why a check or a review stage did not run: the change touches none of its paths.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Skip {
    pub paths: Vec<String>,
}

impl fmt::Display for Sarif {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Read { new, unlisted, old } = self else {
            return f.write_str("no usable report");
        };
        let new = new.len().saturating_add(*unlisted);
        write!(f, "{new} new finding{}, {old} old", if new == 1 { "" } else { "s" })
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths: Vec<_> = self.paths.iter().map(|glob| glob.escape_debug().to_string()).collect();
        write!(f, "skipped, as the change touches nothing in {}", paths.join(", "))
    }
}

impl Tests {
    /// How many tests ran, if that is known.
    pub fn ran(&self) -> Option<usize> {
        self.counts.as_ref().map(|counts| counts.green.saturating_add(counts.red))
    }

    pub fn is_red(&self) -> bool {
        self.result == TestResult::Red
    }

    /// All that the run is red for, if that is only a linter's findings. It is `None` for a run
    /// that is not red, that has no usable report, or that has more findings than it lists.
    pub fn new_findings(&self) -> Option<&[NewFinding]> {
        match &self.sarif {
            Some(Sarif::Read { new, unlisted: 0, .. }) if self.is_red() => Some(new),
            _ => None,
        }
    }

    /// Whether there is something to tell: it ran, or it was skipped.
    pub fn is_news(&self) -> bool {
        self.status.is_some() || self.skipped.is_some()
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
            sarif: None,
            skipped: None,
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
