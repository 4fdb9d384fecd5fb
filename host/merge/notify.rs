//! What `merge.notify` is told.

use crate::{
    context::{self, HostContext},
    error::Result,
    records::{self, MergeReport, index},
    session::Session,
    state::State,
    text,
};

const SUMMARY_CHARS: usize = 4_000;

pub async fn notify(
    host: &HostContext,
    session: &Session,
    script: &str,
    report: &MergeReport,
) -> Result<()> {
    let state = session.recorder.read(State::clone);
    // Under --no-journal, it is only on the iteration's branch.
    let holder = if report.journal.is_some() { &report.commit } else { &state.tip };
    let journal = host.repo()?.trees().read_text(holder, &records::journal_path(&state))?;
    let journal = journal.unwrap_or_default();
    let given = state.merge.as_ref().and_then(|merge| merge.proposal.request.summary.as_deref());
    let given = given.filter(|_| report.journal.is_none());
    let summary = given.or(index::section(&journal, "Summary")).unwrap_or_default();
    let status = if journal.contains("\n**Status:** DONE") { "DONE" } else { "PARTIAL" };
    let facts = [
        ("TRIUMVIR_ITER", report.iter.clone()),
        ("TRIUMVIR_STATUS", status.into()),
        ("TRIUMVIR_TITLE", index::headline(&state, false)),
        ("TRIUMVIR_SUMMARY", text::short(summary, SUMMARY_CHARS)),
        ("TRIUMVIR_BASE", report.base.clone()),
        ("TRIUMVIR_COMMIT", report.commit.clone()),
        ("TRIUMVIR_COMMITS", report.commits.clone()),
        ("TRIUMVIR_JOURNAL", report.journal.clone().unwrap_or_default()),
    ];
    context::notify(host, "merge.notify", script, &facts, session.limits().hook_seconds).await
}
