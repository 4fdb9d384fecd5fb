//! The result of reviewing a change in CI: whether it passes, in each form that a CI system reads.

pub mod github;
pub mod junit;
pub mod plain;
pub mod sarif;

use serde::Serialize;

use crate::{
    config::Inside,
    events::{Finding, Identity, Report, Status, TestResult, Tests},
    records::TestSummary,
    state::Spending,
    text::abbreviated,
};

pub const IMPORTANT: u8 = 40;
pub const CRITICAL: u8 = 85;
const HOST: &str = "host";

/// What a review gathered, before it is judged.
#[derive(Default)]
pub struct Evidence {
    pub base: String,
    pub merge_base: String,
    pub head: String,
    pub files: Vec<String>,
    pub tests: Option<Tests>,
    /// Why the tests could not be run.
    pub tests_error: Option<String>,
    pub host_findings: Vec<Finding>,
    pub answers: Vec<(String, Answer)>,
    pub notes: Vec<String>,
    pub offline: bool,
    pub spending: Spending,
}

/// How a review stage ended.
pub enum Answer {
    Reported(Identity, Report),
    Failed(Identity, String),
    NotRun(String),
}

#[derive(Serialize)]
pub struct Verdict {
    version: u32,
    pub status: VerdictStatus,
    base: String,
    merge_base: String,
    head: String,
    files: Vec<String>,
    /// The least severity that fails. Absent if none does.
    fail_on: Option<u8>,
    offline: bool,
    tests: TestSummary,
    reviewers: Vec<ReviewerResult>,
    /// The most severe first.
    findings: Vec<GradedFinding>,
    /// The checks that could not be made.
    errors: Vec<CheckError>,
    notes: Vec<String>,
    spending: Spending,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum VerdictStatus {
    Passed,
    Failed,
    /// Nothing fails the change, but a check could not be made.
    Incomplete,
}

#[derive(Serialize)]
struct ReviewerResult {
    name: String,
    /// A verdict, `failed` or `not_run`.
    status: String,
    summary: String,
    agent: Option<Identity>,
}

#[derive(Serialize)]
struct GradedFinding {
    /// A review stage, `host` or `tests`.
    by: String,
    level: &'static str,
    fails: bool,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Serialize)]
struct CheckError {
    by: String,
    message: String,
}

const TESTS: &str = "tests";
const NOT_RUN: &str = "not_run";

impl Evidence {
    /// Red tests and checks that could not be made never pass, whatever `fail_on` is.
    pub fn judge(self, fail_on: Option<u8>) -> Verdict {
        let grade = |by: &str, finding: Finding| GradedFinding {
            by: by.into(),
            level: finding.level(),
            fails: fail_on.is_some_and(|least| finding.severity >= least),
            finding,
        };
        let (mut findings, mut errors, mut reviewers) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(tests) = self.tests.as_ref().filter(|tests| tests.result == TestResult::Red) {
            let red = unplaced(100, "red-tests", tests.gist.clone());
            findings.push(GradedFinding { fails: true, ..grade(TESTS, red) });
        }
        errors.extend(self.tests_error.map(|message| CheckError { by: TESTS.into(), message }));
        findings.extend(self.host_findings.into_iter().map(|found| grade(HOST, found)));
        for (name, answer) in self.answers {
            let (status, summary, agent) = match answer {
                Answer::NotRun(why) => (NOT_RUN.into(), why, None),
                Answer::Reported(agent, report) if report.status.is_final() => {
                    let found = with_rejection(report.status, &report.summary, report.findings);
                    findings.extend(found.into_iter().map(|found| grade(&name, found)));
                    (report.status.to_string(), report.summary, Some(agent))
                }
                Answer::Reported(agent, Report { summary: why, .. })
                | Answer::Failed(agent, why) => {
                    errors.push(CheckError { by: name.clone(), message: why.clone() });
                    ("failed".into(), why, Some(agent))
                }
            };
            reviewers.push(ReviewerResult { name, status, summary, agent });
        }
        findings.sort_by_key(|graded| std::cmp::Reverse((graded.fails, graded.finding.severity)));
        let status = match findings.iter().any(|graded| graded.fails) {
            true => VerdictStatus::Failed,
            false if errors.is_empty() => VerdictStatus::Passed,
            false => VerdictStatus::Incomplete,
        };
        Verdict {
            version: 1,
            status,
            base: self.base,
            merge_base: self.merge_base,
            head: self.head,
            files: self.files,
            fail_on,
            offline: self.offline,
            tests: TestSummary::of(self.tests.as_ref()),
            reviewers,
            findings,
            errors,
            notes: self.notes,
            spending: self.spending,
        }
    }
}

/// A rejection counts as important, even if none of its findings does.
fn with_rejection(status: Status, summary: &str, mut findings: Vec<Finding>) -> Vec<Finding> {
    if status.rejects() && findings.iter().all(|finding| finding.severity < IMPORTANT) {
        findings.push(unplaced(IMPORTANT, "rejected", format!("Rejected: {summary}")));
    }
    findings
}

fn unplaced(severity: u8, kind: &str, message: String) -> Finding {
    Finding { kind: kind.into(), ..Finding::tamper(severity, None, message) }
}

impl Verdict {
    fn word(&self) -> &'static str {
        match self.status {
            VerdictStatus::Passed => "PASSED",
            VerdictStatus::Failed => "FAILED",
            VerdictStatus::Incomplete => "INCOMPLETE",
        }
    }

    fn range(&self) -> String {
        format!("{}..{}", abbreviated(&self.merge_base), abbreviated(&self.head))
    }
}

impl GradedFinding {
    /// The file and line, if the agent named a path that can be in the repository.
    fn place(&self) -> Option<(Inside, Option<u32>)> {
        let path = Inside::try_from(self.finding.file.clone()?).ok()?;
        Some((path, self.finding.line.filter(|&line| line > 0)))
    }

    fn message(&self) -> String {
        let Finding { message, suggestion, .. } = &self.finding;
        let suggested = suggestion.iter().map(|suggestion| format!("\nSuggested: {suggestion}"));
        [message.clone()].into_iter().chain(suggested).collect()
    }

    /// One of three words, for a finding that fails, one that matters, and the rest.
    fn grade<'a>(&self, [fails, matters, minor]: [&'a str; 3]) -> &'a str {
        match self.finding.severity {
            _ if self.fails => fails,
            IMPORTANT.. => matters,
            _ => minor,
        }
    }
}
