//! The result of reviewing a change in CI: whether it passes, in each form that a CI system reads.

pub mod github;
pub mod junit;
pub mod plain;
pub mod sarif;

use serde::Serialize;

use crate::{
    config::Inside,
    events::{Doubt, DoubtKind, Finding, Identity, Report, Rules},
    records::{RunView, TestSummary},
    state::{Checked, Spending, run_of},
    text::abbreviated,
};

const HOST: &str = "host";

/// What a review gathered, before it is judged.
#[derive(Default)]
pub struct Evidence {
    pub base: String,
    pub merge_base: String,
    pub head: String,
    pub files: Vec<String>,
    /// Each check's run on the change.
    pub runs: Vec<Checked>,
    /// The check that the change fails.
    pub red: Option<Checked>,
    pub doubts: Vec<Doubt>,
    /// Who ruled on a changed expectation, and whether the spec asks for it.
    pub ruling: Option<(String, bool)>,
    pub strict: bool,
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
    strict: bool,
    tests: TestSummary,
    evidence: Vec<RunView>,
    reviewers: Vec<ReviewerResult>,
    /// The most severe first.
    findings: Vec<GradedFinding>,
    doubts: Vec<Doubt>,
    /// The doubts that no finding has, for the formats that know only findings.
    #[serde(skip)]
    doubted: Vec<GradedFinding>,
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
    pub fn changed_expectation(&self) -> Option<&Doubt> {
        let mut doubts = self.runs.iter().flat_map(|run| &run.tests.doubts);
        doubts.find(|doubt| doubt.kind == DoubtKind::ChangedExpectation)
    }

    /// Takes a reviewer's word on whether the spec asks for the changed expectation.
    pub fn rule(&mut self, agent: &str, is_asked: bool) {
        let Some(doubt) = self.changed_expectation().cloned() else { return };
        let Doubt { kind, text, .. } = doubt.ruled(Some((agent, is_asked)));
        let against =
            (!is_asked).then(|| Finding::new(Finding::IMPORTANT, &kind.to_string(), text));
        self.host_findings.extend(against);
        self.ruling = Some((agent.into(), is_asked));
    }

    /// Red tests and checks that could not be made never pass, whatever `fail_on` is.
    pub fn judge(self, fail_on: Option<u8>) -> Verdict {
        let grade = |by: &str, finding: Finding| GradedFinding {
            by: by.into(),
            level: finding.level(),
            fails: fail_on.is_some_and(|least| finding.severity >= least),
            finding,
        };
        let (mut findings, mut errors, mut reviewers) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(Checked { check, tests }) = self.red {
            let red = match &*check {
                Rules::SUITE => Finding::new(100, "red-tests", tests.gist),
                _ => Finding::new(
                    100,
                    "red-check",
                    format!("The {}. {}", Rules::fails(&check), tests.gist),
                ),
            };
            findings.push(GradedFinding { fails: true, ..grade(TESTS, red) });
        }
        let is_found = |doubt: &&Doubt| {
            let mut found = self.host_findings.iter();
            found.any(|it| doubt.text.contains(&it.message))
        };
        let doubted = self.doubts.iter().filter(|doubt| !is_found(doubt)).map(|doubt| {
            let finding =
                Finding::new(Finding::IMPORTANT, &doubt.kind.to_string(), doubt.text.clone());
            GradedFinding { fails: self.strict, ..grade(HOST, finding) }
        });
        let doubted: Vec<_> = doubted.collect();
        errors.extend(self.tests_error.map(|message| CheckError { by: TESTS.into(), message }));
        // Each of the host's own findings is a doubt too.
        let own = self.host_findings.into_iter().map(|found| grade(HOST, found));
        findings.extend(own.map(|it| GradedFinding { fails: it.fails || self.strict, ..it }));
        for (name, answer) in self.answers {
            let (status, summary, agent) = match answer {
                Answer::NotRun(why) => (NOT_RUN.into(), why, None),
                Answer::Reported(agent, report) if report.status.is_final() => {
                    findings
                        .extend(report.all_findings().into_iter().map(|found| grade(&name, found)));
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
        let status = match findings.iter().chain(&doubted).any(|graded| graded.fails) {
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
            strict: self.strict,
            tests: TestSummary::of(run_of(&self.runs, Rules::SUITE)),
            evidence: RunView::all(&self.runs),
            reviewers,
            findings,
            doubts: self.doubts,
            doubted,
            errors,
            notes: self.notes,
            spending: self.spending,
        }
    }
}

impl Verdict {
    /// The findings, then the doubts.
    fn remarks(&self) -> impl Iterator<Item = &GradedFinding> {
        self.findings.iter().chain(&self.doubted)
    }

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
            Finding::IMPORTANT.. => matters,
            _ => minor,
        }
    }
}
