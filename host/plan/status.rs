//! What a task's own words say about it: finished, optional, or meant for a person.
//!
//! Each pattern needs a word to be set off as a tag, since "Mark the job as done" and "Ask the user
//! for a name" are ordinary work.

use super::{lines::Line, syntax};
use crate::pattern::pattern;

macro_rules! finished {
    () => {
        "(?i:done|completed?|finished|已完成|完成|完了|готово|выполнено)"
    };
}

/// Whether a task's heading, or a status line right under it, calls it finished.
pub(super) fn says_done(block: &[Line]) -> bool {
    let in_heading = pattern!(concat!(
        r"^[\s*_]*(?:[✅✔✓☑]|~~.*~~|\[",
        finished!(),
        r"\])|[:：]\s*(?:✅|~~.*~~$)|[✅✔✓☑]\u{fe0f}?[\s*_]*(?:$|\(|",
        finished!(),
        r"\b)|(?:[(\[（]|\s[-–—]+\s)[\s*_]*",
        finished!(),
        r"[)\]）\s*_]*$"
    ));
    let in_status = pattern!(concat!(r"^\W*(?i:status)[*_]*[:：]\W*", finished!(), r"\W*(?:$|\()"));
    let Some((first, body)) = block.split_first() else { return false };
    first.heading().is_some_and(|(_, text)| in_heading.is_match(text))
        || body.iter().take(4).any(|line| line.is_prose() && in_status.is_match(line.text))
}

pub(super) fn says_optional(first: &Line) -> bool {
    pattern!(r"(?i)[(\[（]\s*(?:optional|可选)\s*[)\]）,;:—-]").is_match(first.text)
        || says_deferred(first)
}

pub(super) fn says_deferred(first: &Line) -> bool {
    pattern!(r"⏸|(?i:(?:[(\[]|\s[-–—]+\s)[\s*]*(?:deferred|postponed|skipped)\s*(?:[)\]*:,]|$))")
        .is_match(first.text)
}

fn names_a_person(line: &str) -> bool {
    pattern!(concat!(
        r"ASK (?:THE )?USER|(?i:user manual verification",
        r"|[(\[]\s*(?:manual|human|ask (?:the )?user|user action|requires? (?:a )?human)",
        r"(?:[ -](?:only|step|task|action|first|required|review|approval))*\s*[)\]]",
        r"|[0-9:.\]*]\s+[*]*(?:human|manual step|user action)(?: [a-z]+)?[*]*:)"
    ))
    .is_match(line)
}

/// The open steps inside a task that are marked as a task for a person would be.
pub(super) fn human_steps<'a>(block: &'a [Line]) -> impl Iterator<Item = &'a str> {
    let marked = block.iter().skip(1).filter(|line| line.is_prose() && names_a_person(line.text));
    marked.filter_map(syntax::checkbox).filter(|step| !step.is_ticked()).map(|step| step.text)
}

pub(super) fn is_for_a_person(block: &[Line]) -> bool {
    let in_body =
        pattern!(r"(?i)^\W*(?:owner|assignee|executor)[*_]*:\W*(?:human|user|a person)\W*$");
    let asks = |line: &Line| {
        line.text.contains("ASK ")
            && syntax::checkbox(line).is_some_and(|step| {
                !step.is_ticked() && pattern!(r"^\W*ASK (?:THE )?USER").is_match(step.text)
            })
    };
    let Some((first, body)) = block.split_first() else { return false };
    let steps = || body.iter().filter(|line| line.is_prose()).filter_map(syntax::checkbox);
    let (all, open) = (steps().count(), steps().filter(|step| !step.is_ticked()).count());
    // As a run leaves a task of which only a person's steps remain.
    let is_all_that_is_left = (1..all).contains(&open) && open == human_steps(block).count();
    names_a_person(first.text)
        || is_all_that_is_left
        || body.iter().any(|line| line.is_prose() && (in_body.is_match(line.text) || asks(line)))
}
