//! Reads a Markdown plan, in any of the common dialects, as a graph of tasks.

mod context;
mod dialect;
mod doubts;
mod fences;
mod id;
mod lines;
mod needs;
mod outline;
mod status;
mod syntax;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    events::Dialect,
};
use lines::{Kind, Line};
use outline::Outline;

/// The largest plan that is read.
pub(crate) const MAX_BYTES: usize = crate::files::MAX_BYTES;
const MAX_LINES: usize = 2_000_000;
const MAX_TASKS: usize = 100_000;
const MAX_WARNINGS: usize = 100;

/// A plan's tasks in file order, with what they share and what is doubtful.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub dialect: Dialect,
    /// Empty when the plan has none.
    pub title: String,
    /// The text before the first task or phase, which binds every task.
    pub preamble: String,
    pub tasks: Vec<Task>,
    pub warnings: Vec<Warning>,
    /// The plan's own validation commands. They are plan text, so they run only as agents' do.
    pub validation: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Task {
    pub id: String,
    pub title: String,
    pub line: usize,
    pub done: bool,
    pub optional: bool,
    /// Meant for a person.
    pub human: bool,
    /// Its open steps that are meant for a person.
    pub human_steps: Vec<String>,
    /// The tasks that come first. A stated dependency may name one further down the file.
    pub needs: Vec<String>,
    /// Its phase or group heading, or else its top-level parent.
    pub phase: Option<String>,
    /// The task's block, verbatim but for LF line ends.
    pub text: String,
    /// The text of its phase and its ancestors.
    pub context: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Warning {
    pub line: usize,
    pub message: String,
    /// The doubt could lose or invent a task.
    pub blocking: bool,
}

impl Warning {
    fn note(index: usize, message: impl Into<String>) -> Self {
        Self { line: index + 1, message: message.into(), blocking: false }
    }

    fn blocking_if(self, blocking: bool) -> Self {
        Self { blocking, ..self }
    }

    fn blocking(index: usize, message: impl Into<String>) -> Self {
        Self::note(index, message).blocking_if(true)
    }
}

/// Reads `text` in `dialect`, or in the one that fits best.
pub(crate) fn read(text: &str, dialect: Option<Dialect>) -> Result<Plan> {
    if text.len() > MAX_BYTES {
        let message = format!("the plan is larger than the limit of {} MiB", MAX_BYTES >> 20);
        return Err(Error::input(message, "split it into several plans"));
    }
    if text.matches('\n').count().max(text.matches('\r').count()) > MAX_LINES {
        let message = format!("the plan is longer than the limit of {MAX_LINES} lines");
        return Err(Error::input(message, "split it into several plans"));
    }
    let Reading { lines, outline, mut warnings } = Reading::of(text, dialect);
    let count = outline.tasks().count();
    if count == 0 {
        return Err(doubts::no_tasks(&lines, dialect));
    }
    if count > MAX_TASKS {
        let message = format!("the plan has {count} tasks, and the limit is {MAX_TASKS}");
        return Err(Error::input(message, "split it into several plans"));
    }

    let mut tasks: Vec<Task> = outline
        .tasks()
        .map(|item| Task {
            id: item.id.clone(),
            title: item.title.clone(),
            line: item.start + 1,
            done: item.done,
            optional: item.optional,
            human: status::is_for_a_person(&lines[item.span()]),
            human_steps: status::human_steps(&lines[item.span()]).map(Into::into).collect(),
            text: lines::join(&lines[item.span()]),
            ..Task::default()
        })
        .collect();
    let preamble = context::share_out(&lines, &outline, &mut tasks, &mut warnings)?;
    needs::link(&lines, &outline, &mut tasks, &mut warnings);
    warnings.extend(doubts::about(&lines, &outline, dialect.is_none()));

    Ok(Plan {
        dialect: outline.dialect,
        title: context::title(&lines, &outline),
        preamble,
        tasks,
        warnings: most_pressing(warnings),
        validation: context::validation(&lines, &outline),
    })
}

/// Ticks the open boxes of task `id`, but for the steps `left` to a person, and those of each
/// ancestor that this completes. No other byte changes.
pub(crate) fn tick(text: &str, dialect: Dialect, id: &str, left: &[String]) -> String {
    let Reading { lines, outline, .. } = Reading::of(text, Some(dialect));
    let mut marks = outline.marks_to_tick(id);
    let steps = lines.iter().filter(|_| !left.is_empty()).filter_map(syntax::checkbox);
    for step in steps.filter(|step| left.iter().any(|it| it == step.text)) {
        marks.retain(|mark| *mark != step.bytes);
    }
    marks.sort_by_key(|mark| mark.start);
    marks.dedup();
    let mut ticked = String::with_capacity(text.len());
    let mut copied = 0;
    for mark in marks {
        ticked.push_str(&text[copied..mark.start]);
        ticked.push('x');
        copied = mark.end;
    }
    ticked + &text[copied..]
}

impl Plan {
    /// The positions in `tasks` of `A..B`, `A..`, `..B` or `A`: inclusive, in file order.
    pub(crate) fn select(&self, range: &str) -> Result<Range<usize>> {
        let (first, last) = range.split_once("..").unwrap_or((range, range));
        let (first, last) = (first.trim(), last.trim());
        if first.is_empty() && last.is_empty() {
            let message = format!("the range {range:?} names no task");
            return Err(Error::input(message, "write it as A..B, A.., ..B or A"));
        }
        let start = if first.is_empty() { 0 } else { self.position(first)? };
        let end = if last.is_empty() { self.tasks.len() } else { self.position(last)? + 1 };
        if start >= end {
            let message = format!("task {first} comes after task {last} in the plan");
            return Err(Error::input(message, format!("write the range as {last}..{first}")));
        }
        Ok(start..end)
    }

    fn position(&self, id: &str) -> Result<usize> {
        const SHOWN: usize = 20;
        self.tasks.iter().position(|task| task.id.eq_ignore_ascii_case(id)).ok_or_else(|| {
            let ids: Vec<_> = self.tasks.iter().take(SHOWN).map(|task| task.id.as_str()).collect();
            let more = if self.tasks.len() > SHOWN { ", …" } else { "" };
            let fix = format!("choose among {}{more}", ids.join(", "));
            Error::input(format!("the plan has no task {id:?}"), fix)
        })
    }
}

/// One answer to which lines are code, and the tasks that follow from it.
struct Reading<'a> {
    lines: Vec<Line<'a>>,
    outline: Outline,
    warnings: Vec<Warning>,
}

impl<'a> Reading<'a> {
    /// Reads the fences both as the author probably meant them and as CommonMark does. Where that
    /// gives different tasks, their numbering decides.
    fn of(text: &'a str, dialect: Option<Dialect>) -> Self {
        let lines = lines::split(text);
        let (meant, strict) = (fences::as_meant(&lines), fences::as_commonmark(&lines));
        let agree = meant.iter().zip(&strict).all(|(a, b)| a.is_code() == b.is_code());
        let strict = (!agree).then(|| Self::with(lines.clone(), &strict, dialect));
        let meant = Self::with(lines, &meant, dialect);
        let Some(strict) = strict else { return meant };
        let Some(disputed) = meant.outline.first_difference(&strict.outline) else { return meant };

        let faults = |reading: &Self| doubts::faults(&reading.lines, &reading.outline);
        let (in_meant, in_strict) = (faults(&meant), faults(&strict));
        let mut best = if in_strict < in_meant { strict } else { meant };
        let verdict = if best.lines[disputed].kind.is_code() { "an example" } else { "a task" };
        let message = format!(
            "code fences of equal length are nested or unbalanced around this line, which was \
             read as {verdict}; close each fence, and give an outer one more backticks"
        );
        best.warnings.push(Warning::note(disputed, message).blocking_if(in_meant == in_strict));
        best
    }

    fn with(mut lines: Vec<Line<'a>>, kinds: &[Kind], dialect: Option<Dialect>) -> Self {
        lines::classify(&mut lines, kinds);
        let mut outline = match dialect {
            Some(dialect) => Outline::of(&lines, dialect),
            None => dialect::best_outline(&lines),
        };
        Self { warnings: std::mem::take(&mut outline.warnings), lines, outline }
    }
}

/// Orders warnings by line and cuts a flood short, keeping the blocking ones first.
fn most_pressing(mut warnings: Vec<Warning>) -> Vec<Warning> {
    warnings.sort_by_key(|warning| (!warning.blocking, warning.line));
    let rest = warnings.split_off(warnings.len().min(MAX_WARNINGS));
    warnings.sort_by_key(|warning| warning.line);
    warnings.extend(rest.first().map(|first| Warning {
        message: format!("{} more warnings; mend those above to see them", rest.len()),
        ..first.clone()
    }));
    warnings
}
