//! The review of the built-in agents, which all share the rules on keys and conflict markers.

use super::{FileDiff, RULES_ONLY, Review, Verdicts, by_rule, rules};
use crate::{Carrier, ChangedFile, Host, Report, Status};

/// What one kind of reviewer adds to the shared procedure.
pub trait Reviewer {
    const PROMPT: &'static str;
    const ACCEPT: Status;
    const REJECT: Status;

    /// What the model is to be told or asked about a change to these files, as Markdown.
    fn questions(&self, files: &[ChangedFile]) -> String;

    /// The verdict when there is no model and the shared rules found nothing.
    fn without_model(&self, files: &[ChangedFile]) -> Report;
}

pub fn review<R: Reviewer>(
    host: &impl Host,
    carrier: &Carrier,
    reviewer: &R,
) -> Result<Report, String> {
    let settle = |diff: &[FileDiff], files: &[ChangedFile]| {
        let broken = rules::check(diff, carrier.setting("exempt_paths").unwrap_or_default());
        if let Some(first) = broken.first() {
            return Some(Report::new(R::REJECT, by_rule(first)).with_findings(broken));
        }
        (!carrier.grants("model")).then(|| {
            let report = reviewer.without_model(files);
            Report { summary: format!("{RULES_ONLY} {}", report.summary), ..report }
        })
    };
    let verdicts = Verdicts { accept: R::ACCEPT, reject: R::REJECT };
    let questions = |files: &[ChangedFile]| reviewer.questions(files);
    Review::new(R::PROMPT).conduct(host, carrier, verdicts, settle, questions)
}
