//! Reads a unified diff, and deals it out in parts that lose no line.

/// A line inside a hunk, with the old and new line numbers at which it stands.
#[derive(Debug, Clone, Copy)]
pub(super) struct Line<'a> {
    /// With its sign and its line ending.
    pub text: &'a str,
    pub old: u32,
    pub new: u32,
}

#[derive(Debug, Default)]
pub(super) struct FileDiff<'a> {
    pub path: String,
    header: String,
    pub hunks: Vec<Hunk<'a>>,
}

#[derive(Debug)]
pub(super) struct Hunk<'a> {
    header: &'a str,
    pub lines: Vec<Line<'a>>,
}

pub(super) fn parse(diff: &str) -> Vec<FileDiff<'_>> {
    let mut files = Vec::new();
    let mut file = FileDiff::default();
    let (mut old, mut new) = (0, 0);
    for text in diff.split_inclusive('\n') {
        if text.starts_with("diff --git ") {
            files.push(std::mem::take(&mut file));
        }
        if text.starts_with("@@ ") {
            (old, new) = (start_after(text, '-'), start_after(text, '+'));
            file.hunks.push(Hunk { header: text, lines: Vec::new() });
        } else if let Some(hunk) = file.hunks.last_mut() {
            hunk.lines.push(Line { text, old, new });
            old = old.saturating_add(text.starts_with([' ', '-']).into());
            new = new.saturating_add(text.starts_with([' ', '+']).into());
        } else {
            file.header.push_str(text);
            let named = text.strip_prefix("+++ ").or_else(|| text.strip_prefix("--- "));
            let named = named.map(|path| path.trim_end().trim_matches('"'));
            if let Some((_, path)) =
                named.filter(|p| *p != "/dev/null").and_then(|p| p.split_once('/'))
            {
                file.path = unescaped(path);
            }
        }
    }
    files.push(file);
    files.retain(|file| !file.header.is_empty() || !file.hunks.is_empty());
    files
}

/// Git spells a name's unusual bytes as C does, and always spells a backslash so.
fn unescaped(path: &str) -> String {
    let (mut name, mut bytes) = (Vec::new(), path.bytes());
    while let Some(byte) = bytes.next() {
        name.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            None => byte,
            Some(first @ b'0'..=b'3') => {
                bytes.by_ref().take(2).fold(first & 7, |value, digit| (value << 3) | (digit & 7))
            }
            Some(letter) => {
                (7..).zip(*b"abtnvfr").find(|it| it.1 == letter).map_or(letter, |it| it.0)
            }
        });
    }
    String::from_utf8_lossy(&name).into_owned()
}

fn start_after(header: &str, sign: char) -> u32 {
    let start = header.split(sign).nth(1).and_then(|range| range.split([',', ' ']).next());
    start.and_then(|start| start.parse().ok()).unwrap_or(0)
}

/// Diffs of at most `limit` bytes that together hold every line, or the file that has a line
/// too long for that. It keeps files together where it can, then hunks.
pub(super) fn split(files: &[FileDiff], limit: usize) -> Result<Vec<String>, String> {
    let mut pieces = Vec::new();
    for file in files {
        let room = limit.saturating_sub(file.header.len());
        let hunks: Option<Vec<_>> = file.hunks.iter().map(|hunk| hunk.split(room)).collect();
        let hunks = hunks.filter(|_| room > 0).ok_or_else(|| file.path.clone())?;
        pieces.extend(pack(hunks.concat(), room).iter().map(|body| file.header.clone() + body));
    }
    Ok(pack(pieces, limit))
}

/// Joins neighbours while they fit. There is always at least one result.
fn pack(pieces: Vec<String>, limit: usize) -> Vec<String> {
    let mut packed = Vec::new();
    let mut current = String::new();
    for piece in pieces {
        if !current.is_empty() && current.len() + piece.len() > limit {
            packed.push(std::mem::take(&mut current));
        }
        current += &piece;
    }
    packed.push(current);
    packed
}

impl Hunk<'_> {
    /// A new file is one hunk however long, so a hunk may have to become several.
    fn split(&self, room: usize) -> Option<Vec<String>> {
        const LONGEST_HEADER: usize = 53;
        let body = |lines: &[Line]| lines.iter().map(|line| line.text).collect::<String>();
        let whole = self.header.to_owned() + &body(&self.lines);
        if whole.len() <= room {
            return Some(vec![whole]);
        }
        let mut hunks = Vec::new();
        let mut rest = self.lines.as_slice();
        while let Some(Line { old, new, .. }) = rest.first() {
            let mut size = LONGEST_HEADER;
            let fitting = rest.iter().take_while(|line| {
                size += line.text.len();
                size <= room
            });
            let (lines, later) = rest.split_at(fitting.count());
            if lines.is_empty() {
                return None;
            }
            let count = |sign| lines.iter().filter(|l| l.text.starts_with([' ', sign])).count();
            let (removed, added) = (count('-'), count('+'));
            hunks.push(format!("@@ -{old},{removed} +{new},{added} @@\n{}", body(lines)));
            rest = later;
        }
        Some(hunks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::added_file;

    fn changes(diff: &str) -> Vec<(String, u32, String)> {
        let mut changes = Vec::new();
        for file in parse(diff) {
            for line in file.hunks.iter().flat_map(|hunk| &hunk.lines) {
                changes.push((file.path.clone(), line.new, line.text.to_owned()));
            }
        }
        changes
    }

    #[test]
    fn a_quoted_name_is_spelled_out() {
        let diff = "diff --git x\n+++ \"b/my \\303\\251\\t\\\\.txt\"\n@@ -0,0 +1 @@\n+a\n";
        assert_eq!(parse(diff)[0].path, "my é\t\\.txt");
    }

    #[test]
    fn parts_hold_every_line_under_its_file_and_number() {
        let long: String = (0..200).map(|n| format!("line {n}\n")).collect();
        let diff = added_file("a.txt", "diff --git a/x b/x\n++ b/x\n@@ -1 +1 @@\n")
            + "diff --git a/m b/m\n--- a/m\n+++ b/m\n@@ -4,2 +4,2 @@ f\n a\n-b\n+c\n@@ -9 +9 @@\n-d\n+e\n"
            + &added_file("long.txt", &long);
        assert_eq!(split(&parse(&diff), diff.len()).unwrap(), [diff.as_str()]);
        for limit in (200..diff.len()).step_by(37) {
            let parts = split(&parse(&diff), limit).unwrap();
            assert!(parts.len() > 1 && parts.iter().all(|part| part.len() <= limit));
            let seen: Vec<_> = parts.iter().flat_map(|part| changes(part)).collect();
            assert_eq!(seen, changes(&diff), "at {limit}");
        }
    }

    #[test]
    fn a_line_is_never_cut() {
        let diff = added_file("min.js", &"x".repeat(500));
        assert_eq!(split(&parse(&diff), 400), Err("min.js".to_owned()));
    }
}
