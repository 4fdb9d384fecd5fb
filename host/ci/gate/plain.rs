//! The verdict for people: as text, and as Markdown for a job's summary.

use super::{GradedFinding, Verdict, waiver};
use crate::{
    events::Rules,
    text::{self, count, indented, no_commands, short},
};

/// With the clipping below, this keeps a summary within GitHub's 1 MiB.
const SUMMARY_ITEMS: usize = 100;
const ITEM_CHARS: usize = 700;
/// How many findings get a waiver to paste.
const PASTED: usize = 20;
const BY_COMMENT: &str =
    "Or, where `review --comment` runs, a maintainer can comment on the pull request:";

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
        let (label, by) =
            (graded.grade(["error", "warning", "note", "waived"]), short(&graded.by, 80));
        text += &format!("{label}, from {by}:\n");
        text += &indented(&graded.finding.to_string(), "  | ");
        text += &format!("  {}\n", graded.standing());
    }
    for error in verdict.errors.iter().filter(|error| error.by == super::TESTS) {
        text += "error: the tests could not be run\n";
        text += &indented(&error.message, "  | ");
    }
    text.extend(verdict.notes.iter().map(|note| format!("note: {}\n", short(note, ITEM_CHARS))));
    no_commands(&(text + &how_to_waive(verdict.remarks())))
}

pub(super) fn how_to_waive<'a>(findings: impl Iterator<Item = &'a GradedFinding>) -> String {
    waiving(findings, |paste| indented(paste, "  "))
}

/// `block` sets off what is to be pasted.
fn waiving<'a>(
    findings: impl Iterator<Item = &'a GradedFinding>,
    block: fn(&str) -> String,
) -> String {
    let prints = findings.filter(|it| it.may_be_waived()).map(|it| &it.fingerprint).take(PASTED);
    let (entries, commands): (String, String) =
        prints.map(|it| (waiver::entry_for(it), waiver::command_for(it) + "\n")).unzip();
    if entries.is_empty() {
        return entries;
    }
    let (file, entries, commands) = (waiver::FILE, block(&entries), block(&commands));
    format!(
        "To waive a finding, add its entry, with your reason, to {file} on the base branch:\n\
         {entries}{BY_COMMENT}\n{commands}"
    )
}

pub fn markdown(verdict: &Verdict) -> String {
    no_commands(&page(verdict, text::markdown, SUMMARY_ITEMS))
}

/// With at most `most` items in each list. All words but the host's own pass through `escape`.
pub(super) fn page(verdict: &Verdict, escape: fn(&str) -> String, most: usize) -> String {
    let safe = |words: &str| escape(&short(words, ITEM_CHARS));
    let list = |items: &[String]| -> String {
        let more = (items.len() > most).then(|| format!("… {} more", items.len() - most));
        items.iter().take(most).chain(&more).map(|item| format!("- {item}\n")).collect()
    };
    let files = count(verdict.files.len(), "file");
    let mut page = format!("## Triumvir review: {}\n\n", verdict.word());
    page += &format!("`{}`, {files}\n\n- **Tests:** {}\n", verdict.range(), verdict.tests);
    page += &list(&Vec::from_iter(verdict.linters_and_skipped().map(|run| safe(&run.outcome()))));
    page += &list(&Vec::from_iter(verdict.reviewers.iter().map(|reviewer| {
        let (name, status) = (safe(&reviewer.name), safe(&reviewer.status.replace('_', " ")));
        format!("**{name}:** {status}. {}", safe(&reviewer.summary))
    })));
    let findings = |is_waived| {
        let chosen = verdict.remarks().filter(|graded| graded.waiver.is_some() == is_waived);
        Vec::from_iter(chosen.map(|graded| {
            let label = graded.grade(["Fails", "Warning", "Note", "Waived"]);
            let (by, words) = (safe(&graded.by), safe(&graded.finding.to_string()));
            format!("**{label}**, from {by}: {words} {}", safe(&graded.standing()))
        }))
    };
    let errors =
        verdict.errors.iter().map(|error| format!("{}: {}", safe(&error.by), safe(&error.message)));
    let sections: [(_, Vec<_>); 4] = [
        ("Checks that could not be made", errors.collect()),
        ("Findings", findings(false)),
        ("Waived", findings(true)),
        ("Notes", verdict.notes.iter().map(|note| safe(note)).collect()),
    ];
    for (title, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
        page += &format!("\n### {title}\n\n{}", list(items));
    }
    let how = waiving(verdict.remarks(), |paste| format!("\n```\n{paste}```\n\n"));
    if !how.is_empty() {
        page +=
            &format!("\n<details><summary>If a finding is wrong</summary>\n\n{how}</details>\n");
    }
    page
}
