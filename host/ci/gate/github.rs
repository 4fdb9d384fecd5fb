//! The verdict as GitHub Actions workflow commands, which become annotations.

use super::Verdict;
use crate::text::{head_and_tail, no_commands, short, visible};

const MESSAGE_BYTES: usize = 4_000;

/// One line for each finding and each check that could not be made.
pub fn annotations(verdict: &Verdict) -> String {
    let errors = verdict.errors.iter().map(|error| {
        let title = property(&format!("{} could not be run", error.by));
        format!("::error title={title}::{}\n", data(&error.message))
    });
    let findings = verdict.remarks().map(|graded| {
        let (by, kind) = (&graded.by, short(&graded.finding.kind, 60));
        let mut about = format!("title={}", property(&format!("{by}: {kind}")));
        if let Some((path, line)) = graded.place() {
            about += &format!(",file={}", property(&path));
            about.extend(line.map(|line| format!(",line={line}")));
        }
        let command = graded.grade(["error", "warning", "notice", "notice"]);
        format!("::{command} {about}::{}%0A{}\n", data(&graded.message()), data(&graded.standing()))
    });
    errors.chain(findings).collect()
}

fn data(text: &str) -> String {
    let inert = no_commands(&visible(&head_and_tail(text, MESSAGE_BYTES)));
    inert.replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
