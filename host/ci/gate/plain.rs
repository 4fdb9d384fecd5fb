//! The verdict for people: as text, and as Markdown for a job's summary.

use super::Verdict;
use crate::text::{count, indented, markdown, no_commands, short};

/// With the clipping below, this keeps a summary within GitHub's 1 MiB.
const SUMMARY_ITEMS: usize = 100;
const ITEM_CHARS: usize = 700;

impl Verdict {
    pub fn text(&self) -> String {
        let (word, range, files) = (self.word(), self.range(), count(self.files.len(), "file"));
        let mut text = format!("Status: {word}\nChange: {range}, {files}\nTests: {}\n", self.tests);
        for opinion in &self.reviewers {
            let (name, status) = (short(&opinion.name, 80), opinion.status.replace('_', " "));
            text += &format!("{name}: {status}\n{}", indented(&opinion.summary, "  | "));
        }
        for remark in &self.findings {
            let (label, by) = (remark.grade(["error", "warning", "note"]), short(&remark.by, 80));
            text += &format!("{label}, from {by}:\n");
            text += &indented(&remark.finding.to_string(), "  | ");
        }
        for lapse in self.errors.iter().filter(|lapse| lapse.by == super::TESTS) {
            text += "error: the tests could not be run\n";
            text += &indented(&lapse.message, "  | ");
        }
        text.extend(self.notes.iter().map(|note| format!("note: {}\n", short(note, ITEM_CHARS))));
        no_commands(&text)
    }

    pub fn markdown(&self) -> String {
        let safe = |words: &str| markdown(&short(words, ITEM_CHARS));
        let files = count(self.files.len(), "file");
        let mut page = format!("## Triumvir review: {}\n\n", self.word());
        page += &format!("`{}`, {files}\n\n- **Tests:** {}\n", self.range(), self.tests);
        for opinion in &self.reviewers {
            let (name, status) = (safe(&opinion.name), opinion.status.replace('_', " "));
            page += &format!("- **{name}:** {status}. {}\n", safe(&opinion.summary));
        }
        let findings = self.findings.iter().map(|remark| {
            let label = remark.grade(["Fails", "Warning", "Note"]);
            format!("**{label}**, from {}: {}", safe(&remark.by), safe(&remark.finding.to_string()))
        });
        let errors = self
            .errors
            .iter()
            .map(|lapse| format!("{}: {}", safe(&lapse.by), safe(&lapse.message)));
        let sections: [(_, Vec<_>); 3] = [
            ("Checks that could not be made", errors.collect()),
            ("Findings", findings.collect()),
            ("Notes", self.notes.iter().map(|note| safe(note)).collect()),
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
}
