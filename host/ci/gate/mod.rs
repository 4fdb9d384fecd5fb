//! The result of reviewing a change in CI: whether it passes, in each form that a CI system reads.

pub mod comments;
mod fingerprint;
pub mod github;
mod judge;
pub mod junit;
pub mod plain;
pub mod sarif;
pub mod waiver;

use serde::{Deserialize, Serialize};

use crate::{
    config::Inside,
    events::{Doubt, DoubtKind, Finding, Identity, NewFinding, Report, Rules},
    records::{RunView, TestSummary},
    state::{Checked, Spending, run_of},
    text::abbreviated,
};
pub use fingerprint::Source;
pub use judge::Terms;
use waiver::Waiver;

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
    pub has_spec: bool,
    pub spending: Spending,
}

/// How a review stage ended.
pub enum Answer {
    Reported(Identity, Report),
    Failed(Identity, String),
    NotRun(String),
}

/// What [`Verdict::judged`] decides is never read back from a report.
#[derive(Serialize, Deserialize)]
pub struct Verdict {
    pub(super) version: u32,
    #[serde(skip_deserializing)]
    pub status: VerdictStatus,
    pub(super) base: String,
    pub(super) merge_base: String,
    pub(super) head: String,
    pub(super) files: Vec<String>,
    /// The least severity that fails. Absent if none does.
    fail_on: Option<u8>,
    offline: bool,
    has_spec: bool,
    pub(super) strict: bool,
    tests: TestSummary,
    evidence: Vec<RunView>,
    reviewers: Vec<ReviewerResult>,
    /// The most severe first.
    findings: Vec<GradedFinding>,
    doubts: Vec<Doubt>,
    /// The doubts that no finding has, in the form of findings.
    doubted: Vec<GradedFinding>,
    /// The checks that could not be made.
    errors: Vec<CheckError>,
    notes: Vec<String>,
    spending: Spending,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum VerdictStatus {
    Passed,
    Failed,
    /// Nothing fails the change, but a check could not be made.
    #[default]
    Incomplete,
}

#[derive(Serialize, Deserialize)]
struct ReviewerResult {
    name: String,
    /// A verdict, `failed` or `not_run`.
    status: String,
    summary: String,
    agent: Option<Identity>,
}

#[derive(Serialize, Deserialize)]
struct GradedFinding {
    /// A review stage, a linter's check, `host` or `tests`.
    by: String,
    #[serde(skip_deserializing)]
    level: &'static str,
    #[serde(skip_deserializing)]
    fails: bool,
    #[serde(flatten)]
    finding: Finding,
    #[serde(skip_deserializing)]
    fingerprint: String,
    #[serde(skip_deserializing)]
    waiver: Option<Waiver>,
    #[serde(skip_deserializing)]
    expired_waiver: Option<Waiver>,
}

#[derive(Serialize, Deserialize)]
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
}

impl From<Evidence> for Verdict {
    fn from(evidence: Evidence) -> Self {
        let (mut findings, mut errors, mut reviewers) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(Checked { check, tests }) = evidence.red {
            let red = match &*check {
                Rules::SUITE => Finding::new(100, "red-tests", tests.gist),
                _ => Finding::new(
                    100,
                    "red-check",
                    format!("The {}. {}", Rules::fails(&check), tests.gist),
                ),
            };
            findings.push(GradedFinding::new(TESTS, red));
        }
        for Checked { check, tests } in &evidence.runs {
            let new = tests.new_findings().unwrap_or_default().iter();
            findings.extend(new.map(|it| GradedFinding::new(check, by_rule(it))));
        }
        let is_found = |doubt: &&Doubt| {
            let mut found = evidence.host_findings.iter();
            found.any(|it| doubt.text.contains(&it.message))
        };
        let doubted = evidence.doubts.iter().filter(|doubt| !is_found(doubt)).map(|doubt| {
            let finding =
                Finding::new(Finding::IMPORTANT, &doubt.kind.to_string(), doubt.text.clone());
            GradedFinding::new(HOST, finding)
        });
        let doubted: Vec<_> = doubted.collect();
        errors.extend(evidence.tests_error.map(|message| CheckError { by: TESTS.into(), message }));
        findings.extend(
            evidence.host_findings.into_iter().map(|found| GradedFinding::new(HOST, found)),
        );
        for (name, answer) in evidence.answers {
            let (status, summary, agent) = match answer {
                Answer::NotRun(why) => (NOT_RUN.into(), why, None),
                Answer::Reported(agent, report) if report.status.is_final() => {
                    findings.extend(
                        report
                            .all_findings()
                            .into_iter()
                            .map(|found| GradedFinding::new(&name, found)),
                    );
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
        Self {
            version: Self::VERSION,
            status: VerdictStatus::default(),
            base: evidence.base,
            merge_base: evidence.merge_base,
            head: evidence.head,
            files: evidence.files,
            fail_on: None,
            offline: evidence.offline,
            has_spec: evidence.has_spec,
            strict: evidence.strict,
            tests: TestSummary::of(run_of(&evidence.runs, Rules::SUITE)),
            evidence: RunView::all(&evidence.runs),
            reviewers,
            findings,
            doubts: evidence.doubts,
            doubted,
            errors,
            notes: evidence.notes,
            spending: evidence.spending,
        }
    }
}

/// A linter's finding, whose kind is its rule.
fn by_rule(NewFinding { finding, rule }: &NewFinding) -> Finding {
    let Some(rule) = rule else { return finding.clone() };
    let message = finding.message.trim_end_matches(&format!(" [{rule}]")).into();
    Finding { kind: rule.clone(), message, ..finding.clone() }
}

impl Verdict {
    pub(super) const VERSION: u32 = 1;

    /// Adds those of the host's findings that it lacks.
    pub(super) fn insist_on(&mut self, findings: Vec<Finding>) {
        self.findings.retain(|it| it.by != HOST || !findings.contains(&it.finding));
        self.findings.extend(findings.into_iter().map(|found| GradedFinding::new(HOST, found)));
    }

    /// The project's checks that are linters, or that were not for this change.
    fn linters_and_skipped(&self) -> impl Iterator<Item = &RunView> {
        self.evidence.iter().filter(|run| run.sarif.is_some() || run.skipped.is_some())
    }

    /// The findings, then the doubts.
    fn remarks(&self) -> impl Iterator<Item = &GradedFinding> {
        self.findings.iter().chain(&self.doubted)
    }

    pub(super) fn word(&self) -> &'static str {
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
    fn new(by: &str, finding: Finding) -> Self {
        let (level, fails, fingerprint, waiver, expired_waiver) = Default::default();
        Self { by: by.into(), level, fails, finding, fingerprint, waiver, expired_waiver }
    }

    fn is_red(&self) -> bool {
        self.by == TESTS && self.finding.kind.starts_with("red-")
    }

    fn may_be_waived(&self) -> bool {
        self.fails && !self.is_red()
    }

    /// Its fingerprint, and any waiver.
    fn standing(&self) -> String {
        let waiver = match (&self.waiver, &self.expired_waiver) {
            (Some(waiver), _) => format!(" Waived {waiver}"),
            (None, Some(waiver)) => format!(" Its waiver has expired. It was waived {waiver}"),
            (None, None) => String::new(),
        };
        format!("Fingerprint {}.{waiver}", self.fingerprint)
    }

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

    /// The word for a finding that fails, one that matters, one that does not, or one that is waived.
    fn grade<'a>(&self, [fails, matters, minor, waived]: [&'a str; 4]) -> &'a str {
        match self.finding.severity {
            _ if self.waiver.is_some() => waived,
            _ if self.fails => fails,
            Finding::IMPORTANT.. => matters,
            _ => minor,
        }
    }
}
