//! The verdict for people: as text, and as Markdown for a job's summary.

use super::Verdict;
use crate::{
    events::Rules,
    text::{self, count, indented, no_commands, short},
};

/// With the clipping below, this keeps a summary within GitHub's 1 MiB.
const SUMMARY_ITEMS: usize = 100;
const ITEM_CHARS: usize = 700;

pub fn text(verdict: &Verdict) -> String {
    let (word, range, files) =
        (verdict.word(), verdict.range(), count(verdict.files.len(), "file"));
    let mut text = format!("Status: {word}\nChange: {range}, {files}\nTests: {}\n", verdict.tests);
    let others = verdict.evidence.iter().filter(|run| run.check != Rules::SUITE);
    text.extend(others.map(|run| format!("Check, {}\n", short(&run.outcome(), ITEM_CHARS))));
    for reviewer in &verdict.reviewers {
        let (name, status) = (short(&reviewer.name, 80), reviewer.status.replace('_', " "));
        text += &format!("{name}: {status}\n{}", indented(&reviewer.summary, "  | "));
    }
    for graded in verdict.remarks() {
        let (label, by) = (graded.grade(["error", "warning", "note"]), short(&graded.by, 80));
        text += &format!("{label}, from {by}:\n");
        text += &indented(&graded.finding.to_string(), "  | ");
    }
    for error in verdict.errors.iter().filter(|error| error.by == super::TESTS) {
        text += "error: the tests could not be run\n";
        text += &indented(&error.message, "  | ");
    }
    text.extend(verdict.notes.iter().map(|note| format!("note: {}\n", short(note, ITEM_CHARS))));
    no_commands(&text)
}

pub fn markdown(verdict: &Verdict) -> String {
    let safe = |words: &str| text::markdown(&short(words, ITEM_CHARS));
    let files = count(verdict.files.len(), "file");
    let mut page = format!("## Triumvir review: {}\n\n", verdict.word());
    page += &format!("`{}`, {files}\n\n- **Tests:** {}\n", verdict.range(), verdict.tests);
    for reviewer in &verdict.reviewers {
        let (name, status) = (safe(&reviewer.name), reviewer.status.replace('_', " "));
        page += &format!("- **{name}:** {status}. {}\n", safe(&reviewer.summary));
    }
    let findings = verdict.remarks().map(|graded| {
        let label = graded.grade(["Fails", "Warning", "Note"]);
        format!("**{label}**, from {}: {}", safe(&graded.by), safe(&graded.finding.to_string()))
    });
    let errors =
        verdict.errors.iter().map(|error| format!("{}: {}", safe(&error.by), safe(&error.message)));
    let sections: [(_, Vec<_>); 3] = [
        ("Checks that could not be made", errors.collect()),
        ("Findings", findings.collect()),
        ("Notes", verdict.notes.iter().map(|note| safe(note)).collect()),
    ];
    for (title, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
        page += &format!("\n### {title}\n\n");
        page.extend(items.iter().take(SUMMARY_ITEMS).map(|item| format!("- {item}\n")));
        if items.len() > SUMMARY_ITEMS {
            page += &format!("- … {} more\n", items.len() - SUMMARY_ITEMS);
        }
    }
    no_commands(&page)
}
