//! Checks a reading against the rest of the file, for tasks that it may have lost or invented.

use std::collections::{HashMap, HashSet};

use super::{
    Warning, id,
    lines::{Kind, Line},
    outline::{self, Outline},
    status,
    syntax::{self, Form},
};
use crate::{error::Error, events::Dialect, pattern::pattern};

pub(super) fn about(lines: &[Line], outline: &Outline, is_guessed: bool) -> Vec<Warning> {
    let mut warnings = repeats(outline);
    warnings.extend(fenced_tasks(lines, outline));
    warnings.extend(gaps(outline));
    warnings.extend(near_misses(lines, outline));
    warnings.extend(masked_tasks(lines, outline));
    warnings.extend(boxes(lines, outline));
    warnings.extend(outline.tasks().filter_map(|task| {
        let message = "this task is deferred, and counts as optional; remove it if it must not run";
        (!task.done && status::says_deferred(&lines[task.start]))
            .then(|| Warning::note(task.start, message))
    }));
    if is_guessed {
        warnings.extend(other_dialects(lines, outline));
    }
    warnings
}

/// How much speaks against a reading of the fences.
pub(super) fn faults(lines: &[Line], outline: &Outline) -> usize {
    let backwards = outline.items.windows(2).filter(|p| id::major(&p[1].id) < id::major(&p[0].id));
    repeats(outline).len()
        + outline.warnings.len()
        + fenced_tasks(lines, outline).len()
        + gaps(outline).len()
        + backwards.count()
}

pub(super) fn no_tasks(lines: &[Line], dialect: Option<Dialect>) -> Error {
    let first = |kind| {
        let lines = lines.iter().enumerate().filter(move |(_, line)| line.kind == kind);
        let found = lines.filter_map(|(at, line)| Some((at + 1, syntax::opening(line)?)));
        found.filter(|(_, it)| !it.is_loose).map(|(line, it)| (line, it.form)).next()
    };
    let fix = match (dialect.and(first(Kind::Prose)), first(Kind::Unbalanced)) {
        (Some((line, form)), _) => {
            format!(
                "line {line} is a task in the {} dialect; name that one",
                Dialect::reading(form)
            )
        }
        (_, Some((line, _))) => format!("close the code fence that hides the task on line {line}"),
        _ => "start each task, outside code fences, with a heading such as `### Task 1: Title` \
              or a checkbox such as `- [ ] 1. Title` or `- [ ] T001 Title`"
            .to_owned(),
    };
    Error::input("no tasks found in the plan", fix)
}

fn repeats(outline: &Outline) -> Vec<Warning> {
    let mut seen = HashMap::new();
    let mut warnings = Vec::new();
    for item in &outline.items {
        let first = *seen.entry(item.id.to_ascii_lowercase()).or_insert(item.start);
        if first != item.start {
            let (id, line) = (&item.id, first + 1);
            let message = format!("the id {id} is also used on line {line}; renumber one of them");
            warnings.push(Warning::blocking(item.start, message));
        }
    }
    warnings
}

/// Whether `id`, found on line `index`, is missing from the numbering at just that place.
fn fills_a_gap(outline: &Outline, index: usize, id: &str) -> bool {
    let next = outline.items.partition_point(|item| item.start < index);
    let Some(after) = outline.items.get(next) else { return false };
    let before = next.checked_sub(1).map_or("0", |before| &outline.items[before].id);
    let number = id::numbers(id);
    id::skips(before, &after.id) && id::numbers(before) < number && number < id::numbers(&after.id)
}

fn ids(outline: &Outline) -> HashSet<&str> {
    outline.items.iter().map(|item| item.id.as_str()).collect()
}

fn fenced_tasks(lines: &[Line], outline: &Outline) -> Vec<Warning> {
    let known = ids(outline);
    let code = lines.iter().enumerate().filter(|(_, line)| line.kind.is_code());
    code.filter_map(|(index, line)| {
        let it = syntax::opening(line).filter(|it| outline.dialect.reads(it.form))?;
        // `# Task 3` in code is far more often a comment than a heading.
        let is_comment = it.form.is_heading() && it.depth == 1;
        let is_lost = !known.contains(it.id)
            && !is_comment
            && (line.kind == Kind::Unbalanced || fills_a_gap(outline, index, it.id));
        is_lost.then(|| {
            let message = format!(
                "task {} is inside a code fence and nowhere else, so it would not run; close the \
                 fence above it, or renumber it if it is an example",
                it.id
            );
            Warning::blocking(index, message)
        })
    })
    .collect()
}

fn gaps(outline: &Outline) -> Vec<Warning> {
    // Numeric order is not always run order, so a number is missing only if it is nowhere.
    let mut items: Vec<_> = outline.items.iter().collect();
    items.sort_by_cached_key(|item| id::numbers(&item.id));
    let gaps = items.windows(2).filter(|pair| id::skips(&pair[0].id, &pair[1].id));
    gaps.map(|pair| {
        let (before, after) = (&pair[0].id, &pair[1].id);
        let message =
            format!("the ids jump from {before} to {after}; check that no task is missing");
        Warning::note(pair[1].start, message)
    })
    .collect()
}

/// Lines that were probably meant to start a task, and are mistyped.
fn near_misses(lines: &[Line], outline: &Outline) -> Vec<Warning> {
    let known = ids(outline);
    let first = &outline.items[0];
    let next_id = outline.items.iter().map(|item| id::major(&item.id)).max().unwrap_or(0) + 1;
    let last_start = outline.items.last().map_or(0, |item| item.start);
    let is_miss = |index: usize, line: &Line| {
        if !first.form.is_heading() {
            let unboxed = pattern!(
                r"^\s*(?:[-*+]\s*)?(?:\[[^\]]*\]\s*)\**(T?[0-9][0-9.]{0,20}?)\.?\s|^- \**(T?[0-9][0-9.]{0,20}?)\.?\s"
            );
            let id = unboxed.captures(line.text).and_then(|it| it.get(1).or(it.get(2)));
            return id.is_some_and(|id| fills_a_gap(outline, index, id.as_str()));
        }
        if !line.text.trim_start().starts_with(['#', '*']) && !line.text.starts_with(['T', 't']) {
            return false;
        }
        if let Some(it) = syntax::worded(line.text, Form::TaskHeading, 0) {
            let is_next = index > last_start && id::major(it.id) == next_id && !it.is_loose;
            let is_listed = line.text.trim_start().starts_with("* ");
            return !known.contains(it.id)
                && (is_next && !is_listed || fills_a_gap(outline, index, it.id));
        }
        let Some((_, text)) = line.heading().filter(|(level, _)| *level == first.depth) else {
            return false;
        };
        let numbered = pattern!(r"^\W*(\pL*)\s*([0-9]{1,6})[:.]").captures(text);
        let is_group = |word: &str| pattern!("(?i)^(?:step|phase|chunk)$").is_match(word);
        numbered.is_some_and(|it| !is_group(&it[1]) && fills_a_gap(outline, index, &it[2]))
            || index > first.start
                && pattern!(r"^\W*(?i:task)(?: (?:[N-Z]|N[-+][0-9]|\?+|[IVX]+))?:").is_match(text)
    };
    let starts_item = |index| outline.item_at(index).is_some_and(|item| item.start == index);
    let message = "this looks like a task but was not read as one; write it like the other tasks";
    (lines.iter().enumerate())
        .filter(|(index, line)| line.is_prose() && !starts_item(*index) && is_miss(*index, line))
        .map(|(index, _)| Warning::blocking(index, message))
        .collect()
}

/// Lines that would start a task but for characters that their author cannot see.
fn masked_tasks(lines: &[Line], outline: &Outline) -> Vec<Warning> {
    let unseen = pattern!(r"\x1b\[[0-9;]*m|\p{Cf}|[\p{Cc}&&[^\t]]");
    let starts_a_task =
        |line: &Line| syntax::opening(line).is_some_and(|it| outline.dialect.reads(it.form));
    let is_masked = |line: &Line| {
        line.is_prose()
            && unseen.is_match(line.text)
            && !starts_a_task(line)
            && starts_a_task(&Line { text: &unseen.replace_all(line.text, ""), ..*line })
    };
    let message = "invisible characters or colour codes hide the task on this line; retype it";
    let masked = lines.iter().enumerate().filter(|(_, line)| is_masked(line));
    masked.map(|(index, _)| Warning::blocking(index, message)).collect()
}

/// Marks that mean nothing to us, and open boxes that no task holds.
fn boxes(lines: &[Line], outline: &Outline) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut is_section_reported = false;
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| line.is_prose()) {
        is_section_reported &= line.heading().is_none();
        let Some(checkbox) = syntax::checkbox(line).filter(|it| !it.is_ticked()) else { continue };
        let above = index.checked_sub(1).and_then(|above| outline.item_at(above));
        if outline.item_at(index).is_some() {
            if !checkbox.has_known_mark() {
                let mark = checkbox.mark.escape_debug();
                let message = format!("the mark [{mark}] counts as open; write [x] if it is done");
                warnings.push(Warning::note(index, message));
            }
        } else if above.is_some_and(|item| !item.form.is_heading())
            && syntax::opening(line).is_none_or(|it| it.is_loose)
        {
            let message = "this box is among the tasks but has no id like theirs, so it would not \
                           run; give it one, or indent it under its task";
            warnings.push(Warning::blocking(index, message));
        } else if index > outline.items[0].start && !is_section_reported {
            is_section_reported = true;
            let message = "the open boxes here belong to no task; move any that are work into one";
            warnings.push(Warning::note(index, message));
        }
    }
    warnings
}

/// Lines that another dialect would read as tasks, once for each form.
fn other_dialects(lines: &[Line], outline: &Outline) -> Vec<Warning> {
    let (known, dialect) = (ids(outline), outline.dialect);
    let mut warnings = Vec::new();
    if dialect == Dialect::Hybrid {
        let message = "each Task heading was read as one task, with its numbered boxes as steps; \
                       pass `--dialect kiro` to make each box a task";
        warnings.push(Warning::note(outline.items[0].start, message));
    }
    let mut reported = Vec::new();
    for (index, it) in outline::openings(lines) {
        let is_accounted_for = dialect.reads(it.form)
            || it.is_loose
            || known.contains(it.id)
            || outline.item_at(index).is_some()
            || syntax::checkbox(&lines[index]).is_some_and(|checkbox| checkbox.is_ticked());
        if is_accounted_for || reported.contains(&it.form) {
            continue;
        }
        reported.push(it.form);
        let other = Dialect::reading(it.form);
        let message = format!(
            "this is a task in the {other} dialect, but the plan was read as {dialect}; write it \
             like the other tasks, or choose with `--dialect`"
        );
        // Numbered checklists and headings such as `T1` have many other uses.
        let is_clear = !matches!(it.form, Form::NumberBox | Form::IdHeading);
        warnings.push(Warning::note(index, message).blocking_if(is_clear));
    }
    warnings
}
