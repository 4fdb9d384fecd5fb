//! What the host's own runs showed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Blob;

/// What the host's test run showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestResult {
    Green,
    /// Red, but only in tests that are named and were known to fail.
    Excused,
    Red,
    NotRun,
}

/// One run of the project's tests, by the host.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Tests {
    pub commit: String,
    #[serde(rename = "light")]
    pub result: TestResult,
    /// Absent when there is no test command.
    pub status: Option<i32>,
    /// Absent when the output is in no known format.
    pub counts: Option<Counts>,
    /// The end of the output, for a run that failed.
    pub gist: String,
    pub output: Blob<String>,
}

impl Tests {
    /// How many tests ran, if that is known.
    pub fn ran(&self) -> Option<usize> {
        self.counts.as_ref().map(|counts| counts.green.saturating_add(counts.red))
    }

    /// The names of the failed tests, if every failure has one.
    pub fn named_failures(&self) -> Option<&[String]> {
        let counts = self.counts.as_ref()?;
        (counts.red > 0 && counts.failed.len() == counts.red).then_some(&counts.failed)
    }

    pub fn not_run(commit: &str) -> Self {
        let output = String::new().into();
        Self {
            commit: commit.into(),
            result: TestResult::NotRun,
            status: None,
            counts: None,
            gist: String::new(),
            output,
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
