//! Applies unified diffs as people write them: line numbers may be wrong, context may not.

use triumvir_sdk::{Host, text::gist};

use crate::stage::Stage;

const NO_FILE: &str = "/dev/null";

#[derive(Default)]
struct FilePatch<'a> {
    old: Option<&'a str>,
    new: Option<&'a str>,
    hunks: Vec<Hunk<'a>>,
    sets_mode: bool,
}

#[derive(Default)]
struct Hunk<'a> {
    /// The old line at which it claims to start, counted from 1.
    start: Option<usize>,
    lines: Vec<&'a str>,
}

/// Stages every file of a diff. `fallback` is the file for hunks that have no headers.
pub fn stage(
    diff: &str,
    fallback: Option<&str>,
    stage: &mut Stage<impl Host>,
) -> Result<(), String> {
    let patches = parse(diff)?;
    if patches.is_empty() {
        return Err("is an empty diff".to_owned());
    }
    for patch in patches {
        let (Some(old), Some(new)) = (patch.old.or(fallback), patch.new.or(fallback)) else {
            return Err("is a diff that does not say which file it changes".to_owned());
        };
        let only_adds = patch.hunks.iter().all(|hunk| hunk.before().is_empty());
        let is_new = old == NO_FILE || (only_adds && old == new && stage.file(old)?.is_none());
        let before = if is_new { String::new() } else { stage.remove(old)? };
        let path = if new == NO_FILE { old } else { new };
        let after = apply(&before, &patch.hunks).map_err(|why| format!("{why} `{path}`"))?;
        if new != NO_FILE {
            if stage.file(new)?.replace(after).is_some() {
                return Err(format!("creates `{new}`, which already exists"));
            }
        } else if !after.is_empty() && !patch.hunks.is_empty() {
            return Err(format!("deletes `{old}`, which holds more than the diff shows"));
        }
        if patch.sets_mode {
            stage.concerns.push(format!("The file mode that the diff gives `{path}` was not set."));
        }
    }
    Ok(())
}

fn parse(diff: &str) -> Result<Vec<FilePatch<'_>>, String> {
    let mut patches = Vec::new();
    let mut patch = FilePatch::default();
    let mut in_git_header = false;
    let mut lines = diff.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(paths) = line.strip_prefix("diff --git ") {
            patches.push(std::mem::take(&mut patch));
            if let Some((old, new)) = paths.split_once(" b/") {
                (patch.old, patch.new) = (Some(header_path(old, "a/")), Some(new));
            }
            in_git_header = true;
        } else if let Some(old) = line.strip_prefix("--- ")
            && let Some(new) = lines.next_if(|next| next.starts_with("+++ "))
        {
            if !std::mem::take(&mut in_git_header) {
                patches.push(std::mem::take(&mut patch));
            }
            patch.old = Some(header_path(old, "a/"));
            patch.new = Some(header_path(&new[4..], "b/"));
        } else if let Some(ranges) = line.strip_prefix("@@") {
            in_git_header = false;
            let start = ranges.strip_prefix(" -").and_then(|old| old.split([',', ' ']).next());
            let start = start.and_then(|start| start.parse().ok());
            patch.hunks.push(Hunk { start, lines: Vec::new() });
        } else if in_git_header {
            match line.split(' ').collect::<Vec<_>>().as_slice() {
                ["new", "file", "mode", mode] => {
                    (patch.old, patch.sets_mode) = (Some(NO_FILE), *mode != "100644");
                }
                ["deleted", "file", ..] => patch.new = Some(NO_FILE),
                ["old" | "new", "mode", _] => patch.sets_mode = true,
                ["index" | "similarity" | "rename" | "", ..] => {}
                _ => return Err(unreadable(line)),
            }
        } else if !line.is_empty() && !line.starts_with([' ', '+', '-', '\\']) {
            return Err(unreadable(line));
        } else if let Some(hunk) = patch.hunks.last_mut() {
            hunk.lines.push(line);
        } else if !line.is_empty() {
            patch.hunks.push(Hunk { start: None, lines: vec![line] });
        }
    }
    patches.push(patch);
    patches.retain(|patch| patch.old.is_some() || !patch.hunks.is_empty());
    for hunk in patches.iter_mut().flat_map(|patch| &mut patch.hunks) {
        while hunk.lines.pop_if(|line| line.is_empty()).is_some() {}
    }
    Ok(patches)
}

fn unreadable(line: &str) -> String {
    format!("is a diff with a line that cannot be applied: `{}`", gist(line, 100))
}

fn header_path<'a>(header: &'a str, prefix: &str) -> &'a str {
    let path = header.split('\t').next().unwrap_or_default().trim();
    path.strip_prefix(prefix).or_else(|| path.strip_prefix("./")).unwrap_or(path)
}

impl<'a> Hunk<'a> {
    /// The lines that it expects to find. Editors strip the space from an empty context line.
    fn before(&self) -> Vec<&'a str> {
        let expected = self.lines.iter().filter(|line| !line.starts_with(['+', '\\']));
        expected.map(|line| line.get(1..).unwrap_or_default()).collect()
    }

    /// Where it applies, at `from` or later. A line number only chooses between exact matches.
    fn locate(&self, lines: &[&str], from: usize) -> Result<usize, String> {
        let before = self.before();
        let Some(first) = before.iter().find(|line| !line.is_empty()).or(before.first()) else {
            return if lines.is_empty() {
                Ok(0)
            } else {
                Err("has no context to place it in".into())
            };
        };
        let matches_at = |&at: &usize| {
            let found = lines[at..].iter().map(|line| line.trim_end_matches(['\r', '\n']));
            found.take(before.len()).eq(before.iter().copied())
        };
        let places: Vec<_> = (from..lines.len()).filter(matches_at).collect();
        let stated = places.iter().find(|&&at| Some(at + 1) == self.start);
        match (places.as_slice(), stated) {
            ([at], _) | (_, Some(at)) => Ok(*at),
            ([], _) => Err(format!("has context, from `{}` on, that is not in", gist(first, 80))),
            _ => Err(format!("has context, from `{}` on, that recurs in", gist(first, 80))),
        }
    }
}

fn apply(text: &str, hunks: &[Hunk]) -> Result<String, String> {
    let (mark, text) = text.strip_prefix('\u{feff}').map_or(("", text), |text| ("\u{feff}", text));
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let ending =
        if lines.first().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
    let mut result = String::new();
    let mut next = 0;
    for hunk in hunks {
        let at = hunk.locate(&lines, next)?;
        result.extend(lines[next..at].iter().copied());
        next = at;
        let mut just_added = false;
        for line in &hunk.lines {
            match line.as_bytes().first() {
                Some(b'+') => {
                    if !result.is_empty() && !result.ends_with('\n') {
                        result += ending;
                    }
                    result.extend([&line[1..], ending]);
                }
                Some(b'\\') if just_added => result.truncate(result.len() - ending.len()),
                Some(b'\\') => {}
                Some(b'-') => next += 1,
                _ => {
                    result += lines[next];
                    next += 1;
                }
            }
            just_added = line.starts_with('+');
        }
    }
    Ok(mark.to_owned() + &result + &lines[next..].concat())
}
