//! Stages a block as a whole file, unless it may be only a part of one.

use std::collections::BTreeSet;

use triumvir_prose::task::{among, words};
use triumvir_sdk::{
    Host,
    text::{is_crlf, to_crlf},
};

use crate::stage::Stage;

/// How much of its file the task says that a block is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// All of a file that is to be created.
    New,
    /// All of a file that is to be replaced.
    Whole,
    Part,
    Unsaid,
}

/// `modifies` is whether the task takes the file to exist.
pub fn stage(
    body: &str,
    path: &str,
    extent: Extent,
    modifies: bool,
    stage: &mut Stage<impl Host>,
) -> Result<(), String> {
    if body.lines().any(is_elision) {
        return Err(format!("leaves out some of `{path}`"));
    }
    let file = stage.file(path)?;
    if file.is_none() && modifies && matches!(extent, Extent::Part | Extent::Unsaid) {
        return Err(format!("changes `{path}`, which does not exist"));
    }
    let old = file.take().unwrap_or_default();
    *file = Some(if is_crlf(&old) { to_crlf(body) } else { body.to_owned() });

    let first = body.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let starts_midway = first.starts_with([' ', '\t']) && !old.starts_with([' ', '\t']);
    let kept = Kept::of(&old, body);
    let is_whole = match extent {
        _ if old.trim().is_empty() => !starts_midway || extent == Extent::New,
        _ if starts_midway => false,
        Extent::New | Extent::Whole => true,
        Extent::Unsaid => kept.most(),
        Extent::Part => kept.all(),
    };
    if !is_whole {
        return Err(format!("looks like a part of `{path}`, and placing it needs judgement"));
    }
    if extent == Extent::New && !kept.most() {
        stage.concerns.push(format!("The task creates `{path}`, which existed and was replaced."));
    }
    Ok(())
}

/// A line that stands for code which is not shown, such as `// ... existing code ...`.
fn is_elision(line: &str) -> bool {
    let line = line.trim();
    let marks = ["//", "/*", "{/*", "<!--", "--", "# "];
    let Some(comment) = marks.iter().find_map(|mark| line.strip_prefix(mark)) else { return false };
    let comment = comment.trim_start_matches([' ', '(']);
    let words: Vec<_> = words(comment).collect();
    let dotted = comment.starts_with("...") || comment.starts_with('…');
    let hints = "existing rest unchanged other previous remaining same more";
    match words.as_slice() {
        [] => dotted,
        [first, second, ..] if first == "existing" && second == "code" => true,
        [first, .., last] if among("rest remainder", first) && among("file unchanged", last) => {
            true
        }
        _ => (dotted || comment.ends_with("...")) && words.iter().any(|word| among(hints, word)),
    }
}

/// How much of an old text a new one holds, in lines that have a word in them.
struct Kept {
    old: usize,
    new: usize,
    kept: usize,
}

impl Kept {
    fn of(old: &str, new: &str) -> Self {
        fn lines(text: &str) -> BTreeSet<&str> {
            text.lines()
                .map(str::trim)
                .filter(|line| line.contains(char::is_alphanumeric))
                .collect()
        }
        let (old, new) = (lines(old), lines(new));
        Self { old: old.len(), new: new.len(), kept: old.intersection(&new).count() }
    }

    fn all(&self) -> bool {
        self.kept == self.old
    }

    /// The new text is a revision of the old: no shorter, and with half of it or more.
    fn most(&self) -> bool {
        self.new >= self.old && self.kept * 2 >= self.old
    }
}
