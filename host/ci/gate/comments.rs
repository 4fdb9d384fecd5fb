//! The verdict as comments on a pull request. Each ends in a hidden mark, by which the next review
//! knows it. An agent's words cannot make one, since they never begin a line or open a tag.

use super::{GradedFinding, Verdict, plain, waiver};
use crate::{
    config::Inside,
    events::Finding,
    pattern::pattern,
    records::inert,
    text::{self, abbreviated, short},
};

/// GitHub takes 65,536 characters.
const SUMMARY_BYTES: usize = 60_000;
const WORDS_CHARS: usize = 1_500;

pub enum Mark<'a> {
    Summary,
    Finding(FindingMark<'a>),
}

pub struct FindingMark<'a> {
    pub fingerprint: &'a str,
    /// The finding is waived or mended.
    pub is_settled: bool,
    is_mended: bool,
    /// What a review must have had, to be able to find it again.
    needs_model: bool,
    needs_spec: bool,
}

/// What the comment on a finding's line should say.
pub struct Wording {
    pub body: String,
    pub is_settled: bool,
}

impl<'a> Mark<'a> {
    /// A quotation of a comment has none.
    pub fn of(body: &'a str) -> Option<Self> {
        let mark = pattern!(
            r"^<!-- triumvir review (?:summary|([0-9a-f]+) (open|waived|mended)( model)?( spec)?) -->$"
        );
        let parts = mark.captures(body.trim_end().lines().last()?)?;
        Some(parts.get(1).map_or(Self::Summary, |fingerprint| {
            Self::Finding(FindingMark {
                fingerprint: fingerprint.as_str(),
                is_settled: &parts[2] != "open",
                is_mended: &parts[2] == "mended",
                needs_model: parts.get(3).is_some(),
                needs_spec: parts.get(4).is_some(),
            })
        }))
    }
}

pub fn summary(verdict: &Verdict) -> String {
    let mut pages = [100, 30, 10, 1].into_iter().map(|items| plain::page(verdict, safe, items));
    let page = pages.find(|page| page.len() <= SUMMARY_BYTES).unwrap_or_default();
    page + "\n<!-- triumvir review summary -->"
}

/// The findings that are not waived and name a line, the gravest first: fingerprint, file and line.
pub fn places(verdict: &Verdict) -> impl Iterator<Item = (&str, Inside, u32)> {
    verdict.remarks().filter(|it| it.waiver.is_none()).filter_map(|it| {
        let (path, line) = it.place()?;
        Some((&*it.fingerprint, path, line?))
    })
}

/// For a finding that this review has.
pub fn wording(verdict: &Verdict, fingerprint: &str) -> Option<Wording> {
    let graded = verdict.remarks().find(|it| it.fingerprint == fingerprint)?;
    let GradedFinding { by, level, finding: Finding { kind, .. }, .. } = graded;
    let label = graded.grade(["Fails", "Warning", "Note", "Waived"]);
    let (from, kind, words) =
        (safe(&short(by, 80)), safe(&short(kind, 60)), safe(&graded.message()));
    let mut body = format!("**{label}**, from {from}: {words} ({kind}, {level})\n\n");
    body += &safe(&graded.standing());
    if graded.may_be_waived() {
        let command = waiver::command_for(fingerprint);
        body += &format!("\n\nA maintainer can waive it with a comment: `{command}`");
    }
    let is_agents = verdict.reviewers.iter().any(|reviewer| reviewer.name == *by);
    let state = if graded.waiver.is_some() { "waived" } else { "open" };
    let model = if is_agents && !verdict.offline { " model" } else { "" };
    let spec = if is_agents && verdict.has_spec { " spec" } else { "" };
    body += &format!("\n\n<!-- triumvir review {fingerprint} {state}{model}{spec} -->");
    Some(Wording { body, is_settled: graded.waiver.is_some() })
}

/// For the comment `body` of an earlier review. Nothing, if this review has no news of its finding.
pub fn revised(verdict: &Verdict, mark: &FindingMark, body: &str) -> Option<Wording> {
    // No check runs after a red one.
    let is_whole = verdict.errors.is_empty() && !verdict.remarks().any(GradedFinding::is_red);
    let is_weaker = (mark.needs_model && verdict.offline) || (mark.needs_spec && !verdict.has_spec);
    wording(verdict, mark.fingerprint).or_else(|| {
        let (first, head) = (body.lines().next()?, abbreviated(&verdict.head));
        let said = first.split_once("**, from ").map_or(first, |(_, said)| said);
        let body = format!(
            "**Mended.** The review of `{head}` no longer finds this, from {said}\n\n\
             <!-- triumvir review {} mended -->",
            mark.fingerprint
        );
        (is_whole && !is_weaker && !mark.is_mended).then_some(Wording { body, is_settled: true })
    })
}

fn safe(words: &str) -> String {
    inert(&text::markdown(&short(words, WORDS_CHARS)))
}
