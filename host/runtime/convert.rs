//! Between the WIT's types and the host's own.

use super::bindings::types;
use crate::events::{Carrier, Fault, Finding, Report, Status};

/// A report goes whole into the log, the next brief and the journal.
const REPORT_BYTES: usize = 1 << 20;
const REPORT_ITEMS: usize = 1_000;

macro_rules! same_cases {
    ($value:expr, $from:ty => $to:ty) => {{
        type From = $from;
        type To = $to;
        match $value {
            From::Done => To::Done,
            From::DoneWithConcerns => To::DoneWithConcerns,
            From::NeedsContext => To::NeedsContext,
            From::Blocked => To::Blocked,
            From::Compliant => To::Compliant,
            From::NonCompliant => To::NonCompliant,
            From::Approved => To::Approved,
            From::ChangesRequested => To::ChangesRequested,
        }
    }};
}

pub(super) fn carrier(carrier: &Carrier) -> types::Carrier {
    let (brief, grant) = (&carrier.brief, &carrier.grant);
    let documents = brief.documents.iter().map(|document| types::Document {
        name: document.name.clone(),
        kind: document.kind.clone(),
        about: document.about.clone(),
        bytes: document.text.bytes(),
    });
    let task = brief.documents.iter().find(|document| document.kind == "task");
    types::Carrier {
        iteration: brief.iteration.clone(),
        role: carrier.role.name().into(),
        mode: brief.mode.clone(),
        task_id: brief.task_id.clone(),
        task_subject: brief.task_subject.clone(),
        task_text_path: task.map(|document| document.name.clone()),
        scene_set: brief.scene_set.clone(),
        cross_task_context: brief.cross_task_context.clone(),
        documents: documents.collect(),
        change: brief
            .change
            .clone()
            .map(|(pre_task_sha, head_sha)| types::Change { pre_task_sha, head_sha }),
        status_from_implementer: brief.status_from_implementer.clone().map(report_for_guest),
        spec_review_status: brief.spec_review_status.map(status_for_guest),
        host_findings: findings_for_guest(brief.host_findings.clone()),
        earlier_findings: findings_for_guest(brief.earlier_findings.clone()),
        attempt: carrier.attempt,
        granted: grant.keys().map(Into::into).collect(),
        settings: entries(carrier.settings.clone()),
        extras: entries(brief.extras.clone()),
    }
}

pub fn entries(pairs: Vec<(String, String)>) -> Vec<types::Entry> {
    pairs.into_iter().map(|(name, value)| types::Entry { name, value }).collect()
}

pub fn pairs(entries: Vec<types::Entry>) -> Vec<(String, String)> {
    entries.into_iter().map(|entry| (entry.name, entry.value)).collect()
}

fn status_for_guest(status: Status) -> types::Status {
    same_cases!(status, Status => types::Status)
}

fn findings_for_guest(findings: Vec<Finding>) -> Vec<types::Finding> {
    let convert = |Finding { severity, kind, file, line, message, suggestion }| types::Finding {
        severity,
        kind,
        file,
        line,
        message,
        suggestion,
    };
    findings.into_iter().map(convert).collect()
}

fn report_for_guest(report: Report) -> types::Report {
    types::Report {
        status: status_for_guest(report.status),
        summary: report.summary,
        findings: findings_for_guest(report.findings),
        concerns: report.concerns,
        debt: report.debt,
        expects_red: report.expects_red,
        outputs: entries(report.outputs),
    }
}

pub(super) fn report(report: types::Report) -> Result<Report, String> {
    let items =
        report.findings.len() + report.concerns.len() + report.debt.len() + report.outputs.len();
    if items > REPORT_ITEMS {
        return Err(format!("its report lists {items} items, and the limit is {REPORT_ITEMS}"));
    }
    let convert = |types::Finding { severity, kind, file, line, message, suggestion }| Finding {
        severity: u8::min(severity, 100),
        kind,
        file,
        line,
        message,
        suggestion,
    };
    let report = Report {
        status: same_cases!(report.status, types::Status => Status),
        summary: report.summary,
        findings: report.findings.into_iter().map(convert).collect(),
        concerns: report.concerns,
        debt: report.debt,
        expects_red: report.expects_red,
        outputs: pairs(report.outputs),
    };
    match serde_json::to_vec(&report) {
        Ok(json) if json.len() <= REPORT_BYTES => Ok(report),
        _ => Err(format!("its report is larger than the limit of {} MiB", REPORT_BYTES >> 20)),
    }
}

impl From<Fault> for types::Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Denied(denial) => Self::Denied(denial.to_string()),
            Fault::NotFound(why) => Self::NotFound(why),
            Fault::Invalid(why) => Self::Invalid(why),
            Fault::Limit(why) => Self::Limit(why),
            Fault::Interrupted(why) => Self::Interrupted(why),
            Fault::Unavailable(why) => Self::Unavailable(why),
            Fault::Failed(why) => Self::Failed(why),
        }
    }
}
