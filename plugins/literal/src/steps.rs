//! Decides what each fenced block of a task is, from its info string and the prose before it.

use triumvir_prose::{
    markdown::{Block, Piece, pieces},
    task::{Intent, NamedFile, among, as_path, files_in, words},
};

use crate::whole::Extent;

pub struct Step {
    pub line: usize,
    pub body: String,
    pub action: Action,
}

pub enum Action {
    /// A unified diff. `path` serves if it has no file headers.
    Patch {
        path: Option<String>,
    },
    Write {
        path: String,
        extent: Extent,
    },
    Run,
}

enum Reading {
    Act(Action),
    Output,
    Unplaced,
}

const SHELLS: &str = "bash sh shell zsh fish console shell-session powershell pwsh cmd";
const PLAIN: &str = "text txt plain plaintext output log";

pub fn read(task: &str, named: &[NamedFile]) -> Result<Vec<Step>, String> {
    let mut steps = Vec::new();
    let mut unplaced = Vec::new();
    let mut prose = Vec::new();
    let mut after_command = false;
    for piece in pieces(task) {
        let block = match piece {
            Piece::Prose(line) => {
                prose.extend(Some(line).filter(|line| !line.trim().is_empty()));
                continue;
            }
            Piece::Block(block) => block,
        };
        let line = block.line;
        if !block.closed {
            return Err(format!("The block at line {line} of the task is never closed."));
        }
        let reading = classify(&block, &prose, after_command);
        after_command = matches!(reading, Reading::Act(Action::Run));
        match reading {
            Reading::Act(action) => steps.push(Step { line, body: block.body, action }),
            Reading::Output => {}
            Reading::Unplaced => unplaced.push((steps.len(), block)),
        }
        prose.clear();
    }

    expand_short_names(named, &mut steps)?;
    let Some((position, block)) = unplaced.pop() else { return Ok(steps) };
    match unclaimed(named, &steps).as_slice() {
        [file] if unplaced.is_empty() => {
            let action = Action::Write { path: file.path.clone(), extent: extent_of(file, "") };
            steps.insert(position, Step { line: block.line, body: block.body, action });
            Ok(steps)
        }
        _ => {
            let line = unplaced.first().map_or(block.line, |(_, block)| block.line);
            Err(format!("The block at line {line} of the task does not say which file it is."))
        }
    }
}

/// A step may say `lid.py` for the `src/lid.py` that the task lists.
fn expand_short_names(named: &[NamedFile], steps: &mut [Step]) -> Result<(), String> {
    for index in 0..steps.len() {
        let Action::Write { path: short, .. } = &steps[index].action else { continue };
        let stands_for = |file: &&NamedFile| file.path.ends_with(&format!("/{short}"));
        let listed: Vec<_> = unclaimed(named, steps).into_iter().filter(stands_for).collect();
        let order = named.iter().find(|f| f.path == *short && f.intent == Intent::Create);
        let full = match (listed.as_slice(), named.iter().find(stands_for)) {
            // A line that opens with "Create" gives the whole path.
            _ if order.is_some_and(|order| order.after == ["create"]) => continue,
            ([file], _) => file.path.clone(),
            (_, Some(other)) if order.is_none() => {
                return Err(format!(
                    "The block at line {} of the task may be `{short}` or `{}`.",
                    steps[index].line, other.path
                ));
            }
            _ => continue,
        };
        if let Action::Write { path, .. } = &mut steps[index].action {
            *path = full;
        }
    }
    Ok(())
}

/// The files that the task says to create or modify and that no block is for yet.
fn unclaimed<'a>(named: &'a [NamedFile], steps: &[Step]) -> Vec<&'a NamedFile> {
    let claimed = |file: &NamedFile| {
        steps.iter().any(|step| match &step.action {
            Action::Write { path, .. } | Action::Patch { path: Some(path) }
                if file.covers(path) =>
            {
                true
            }
            Action::Patch { .. } => step
                .body
                .lines()
                .any(|line| line.strip_prefix("+++ ").is_some_and(|path| file.covers(path.trim()))),
            _ => false,
        })
    };
    // With an open `Test:` entry beside a `Create:` entry, a lone block could be either.
    let wanted = |file: &&NamedFile| {
        matches!(file.intent, Intent::Create | Intent::Modify) || file.after == ["test"]
    };
    named.iter().filter(wanted).filter(|file| !claimed(file)).collect()
}

fn classify(block: &Block, prose: &[&str], after_command: bool) -> Reading {
    let language = block.language();
    let lead = prose.last().copied().unwrap_or_default();
    let lead_says = |list| plain_words(lead).iter().any(|word| among(list, word));
    let target = target(prose);
    let creates = target.as_ref().is_some_and(|(file, _)| file.intent == Intent::Create);
    let declared = path_in_info(block.info);
    let write = |path: &str, extent| Reading::Act(Action::Write { path: path.to_owned(), extent });

    let headed = block.body.starts_with("diff --git ")
        || (block.body.starts_with("--- ") && block.body.contains("\n+++ "));
    let path = declared.or(target.as_ref().map(|(file, _)| file.path.as_str()));
    let is_patch_file =
        path.is_some_and(|path| path.ends_with(".patch") || path.ends_with(".diff"));
    let is_example = lead_says("expected example");
    if (block.is_diff() || (language.is_empty() && headed)) && !is_patch_file {
        return match lead_says("expected") && lead_says("output") {
            true => Reading::Output,
            false => Reading::Act(Action::Patch { path: path.map(str::to_owned) }),
        };
    }
    if let Some(path) = declared {
        let said = target.as_ref().filter(|(file, _)| file.covers(path));
        return write(path, said.map_or_else(|| extent_in(lead), |(_, extent)| *extent));
    }

    let plain = language.is_empty() || among(PLAIN, &language);
    let told_to_run = lead_says("run commit verify check execute");
    if among(SHELLS, &language) {
        let is_script = |(file, _): &(NamedFile, Extent)| {
            block.body.starts_with("#!") || (file.path.ends_with("sh") && !told_to_run)
        };
        let named_here = creates && !files_in(lead).is_empty() && !told_to_run;
        if !target.as_ref().is_some_and(is_script) && !named_here && !block.body.starts_with("#!") {
            return Reading::Act(Action::Run);
        }
    } else if !creates || files_in(lead).is_empty() {
        let starts_expected =
            plain_words(lead).first().is_some_and(|w| among("expected output", w));
        let shows_output = lead_says("expected output outputs print prints see");
        if starts_expected || plain && (shows_output || after_command && prose.is_empty()) {
            return Reading::Output;
        } else if plain && told_to_run {
            return Reading::Act(Action::Run);
        } else if is_example {
            return Reading::Unplaced;
        }
    }
    match (target, path_in_comment(&block.body)) {
        (Some((file, extent)), Some(path)) if file.covers(path) => write(path, extent),
        (_, Some(path)) => write(path, extent_in(lead)),
        (Some((file, extent)), None) => write(&file.path, extent),
        (None, None) => Reading::Unplaced,
    }
}

/// The words of a line that are neither code nor part of a path.
fn plain_words(line: &str) -> Vec<String> {
    let tokens = line.split('`').step_by(2).flat_map(str::split_whitespace);
    tokens.filter(|token| files_in(token).is_empty()).flat_map(words).collect()
}

/// The file that the prose puts the next block in: the one on the last line, or else one that a
/// line of the same step labels or says to create.
fn target(prose: &[&str]) -> Option<(NamedFile, Extent)> {
    let lead = prose.last()?;
    for (distance, line) in prose.iter().rev().enumerate() {
        let mut files = files_in(line);
        let is_entry = |line: &str| {
            line.trim_start().starts_with(['-', '*'])
                && files_in(line).first().is_some_and(|file| file.after.len() == 1)
                && line
                    .split('`')
                    .next()
                    .is_some_and(|label| label.contains(": ") || label.contains(":*"))
        };
        // The entries of a list of files speak for the whole task, not for the next block.
        if is_entry(line) && (distance > 0 || prose.iter().filter(|l| is_entry(l)).count() > 1) {
            return None;
        }
        if files.len() > 1 {
            files.retain(|file| matches!(file.intent, Intent::Create | Intent::Modify));
            if files.len() != 1 {
                return None;
            }
        }
        if let Some(file) = files.pop() {
            let firm =
                matches!(file.intent, Intent::Create | Intent::Modify) || file.after.is_empty();
            let aside = file.after.last().is_some_and(|word| among("like see from as than", word));
            let extent = extent_of(&file, &format!("{line} {lead}"));
            return (!aside && file.intent != Intent::Delete && (distance == 0 || firm))
                .then_some((file, extent));
        }
        if line.starts_with('#') || plain_words(line).iter().take(2).any(|word| word == "step") {
            return None;
        }
    }
    None
}

/// How much of a file a block is, by the wording of the prose that names the file.
fn extent_of(file: &NamedFile, prose: &str) -> Extent {
    let before: Vec<_> = file.after.iter().map(String::as_str).collect();
    match (before.as_slice(), extent_in(prose)) {
        _ if file.intent == Intent::Create => Extent::New,
        (_, Extent::Part) => Extent::Part,
        ([.., "replace" | "overwrite" | "rewrite"], _)
        | ([.., "content" | "contents" | "all", "of"], _) => Extent::Whole,
        ([.., "write"], _) => Extent::New,
        ([.., "in" | "to" | "into" | "of"], Extent::Unsaid) => Extent::Part,
        (_, extent) => extent,
    }
}

fn extent_in(prose: &str) -> Extent {
    let words = plain_words(prose);
    let part = "append prepend insert after before above below inside top bottom end line lines \
        function method section class block";
    let whole = words.windows(2).any(|pair| {
        among("whole entire full complete", &pair[0]) && among("file content contents", &pair[1])
    });
    if whole {
        Extent::Whole
    } else if words.iter().any(|word| among(part, word)) {
        Extent::Part
    } else {
        Extent::Unsaid
    }
}

/// As in `rust src/a.rs`, `rust:src/a.rs` and `rust title="src/a.rs"`.
fn path_in_info(info: &str) -> Option<&str> {
    info.split([' ', ':', '=', ',', '"', '\'', '{', '}']).find_map(as_path)
}

/// A first line that is a comment holding only a path.
fn path_in_comment(body: &str) -> Option<&str> {
    let line = body.lines().next()?;
    let comment = ["// ", "# ", "-- "].iter().find_map(|mark| line.strip_prefix(mark))?.trim();
    as_path(comment.strip_prefix("File: ").unwrap_or(comment)).filter(|path| path.contains('/'))
}
