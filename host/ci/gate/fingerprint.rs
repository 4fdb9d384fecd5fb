//! Names a finding by the code that it is about, and never by a line's number or an agent's words.
//! Users keep these names in their waivers, so what goes into one must not change.

use std::{cell::LazyCell, cmp::Reverse, collections::HashMap};

use super::{GradedFinding, HOST};
use crate::{ecosystems::FileChange, hash::digest};

pub const DIGITS: usize = 16;

/// The change that the findings are about.
pub struct Source<'a> {
    pub edits: &'a [FileChange],
    /// Gives a file of the head, or nothing if there is none.
    pub read: &'a dyn Fn(&str) -> Vec<u8>,
}

/// A finding is bound to its line, or else to the edit of its file, or else to the whole change.
/// So the waiver of one that has no line covers no other change.
pub(super) fn assign(mut findings: Vec<&mut GradedFinding>, source: &Source) {
    let path_of = |it: &GradedFinding| it.place().map(|(path, _)| path.to_string());
    findings.sort_by_cached_key(|it| {
        (path_of(it), it.finding.line, Reverse(it.finding.severity), it.finding.message.clone())
    });
    let whole = LazyCell::new(|| {
        hash(source.edits.iter().map(|edit| of_edit(edit, &(source.read)(&edit.path))))
    });
    let mut ranks = HashMap::new();
    for in_file in findings.chunk_by_mut(|a, b| path_of(a) == path_of(b)) {
        let path = path_of(in_file[0]).unwrap_or_default();
        let content = if path.is_empty() { Vec::new() } else { (source.read)(&path) };
        let text = String::from_utf8_lossy(&content);
        let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
        let edit = LazyCell::new(|| {
            source.edits.iter().find(|edit| edit.path == path).map(|edit| of_edit(edit, &content))
        });
        for graded in in_file {
            // The host objects to all of an edit, though it points at the first line.
            let line = graded.finding.line.filter(|_| graded.by != HOST);
            let code = line.and_then(|line| of_line(&lines, line)).or_else(|| (*edit).clone());
            let code = code.unwrap_or_else(|| (*whole).clone());
            let key = hash([&graded.by, &graded.finding.kind, &path, &code]);
            let rank = ranks.entry(key.clone()).and_modify(|rank| *rank += 1).or_insert(1);
            graded.fingerprint = hash([key, rank.to_string()])[..DIGITS].into();
        }
    }
}

/// The line, and the one that opens its block, which tells like lines apart.
fn of_line(lines: &[&str], number: u32) -> Option<String> {
    let at = (number as usize).checked_sub(1)?;
    let depth = |line: &str| line.find(|c: char| !c.is_whitespace());
    let own = depth(lines.get(at)?)?;
    let opener = lines[..at].iter().rfind(|line| depth(line).is_some_and(|it| it < own));
    let lines = opener.into_iter().chain([&lines[at]]);
    Some(hash(lines.map(|line| String::from_iter(line.split_whitespace()))))
}

/// An added line counts with the one before it, which no rebase changes without a conflict.
fn of_edit(edit: &FileChange, content: &[u8]) -> String {
    let text = String::from_utf8_lossy(content);
    let lines: Vec<_> = text.lines().collect();
    let before = |number: u32| lines.get((number as usize).checked_sub(2)?).copied();
    let added = edit.added.iter().flat_map(|(at, line)| [before(*at).unwrap_or_default(), line]);
    let added = match edit.added.is_empty() && edit.removed.is_empty() {
        true => digest(content),
        false => hash(added),
    };
    hash([edit.source(), &edit.path, &added, &hash(&edit.removed)])
}

fn hash(parts: impl IntoIterator<Item: AsRef<str>>) -> String {
    let counted = parts.into_iter().map(|it| format!("{}:{}", it.as_ref().len(), it.as_ref()));
    digest(counted.collect::<String>().as_bytes())
}
