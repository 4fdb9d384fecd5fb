//! Exact-match editing, with errors that show the model how to get it right.

use crate::text::{clip, is_crlf, to_crlf};

/// `text` with `old` replaced by `new`, and the lines on which that happened.
pub(super) fn replace(
    text: &str,
    old: &str,
    new: &str,
    all: bool,
) -> Result<(String, String), String> {
    let Some(first) = old.chars().next() else {
        return Err("`old` is empty. To create a file or replace all of it, use `write`.".into());
    };
    if old == new {
        return Err("`old` and `new` are the same, so nothing would change.".into());
    }
    // `read` shows no carriage returns, so the model cannot be expected to send them.
    let crlf = is_crlf(text) || (!text.contains(old) && text.contains(&to_crlf(old)));
    let (old, new) = if crlf { (to_crlf(old), to_crlf(new)) } else { (old.into(), new.into()) };

    let Some(start) = text.find(&old) else {
        return Err(near_miss(text, &old));
    };
    let line_at = |offset: usize| (text[..offset].matches('\n').count() + 1).to_string();
    let lines: Vec<_> = text.match_indices(&old).take(10).map(|(at, _)| line_at(at)).collect();
    let lines = lines.join(", ");
    if !all && text[start + first.len_utf8()..].contains(&old) {
        return Err(format!(
            "`old` matches more than once (lines {lines}), so nothing changed. Add neighbouring \
             lines to make it unique, or set `all`."
        ));
    }
    Ok((text.replace(&old, &new), lines))
}

/// Shows the place that has the most lines in common with `old`, whitespace aside.
fn near_miss(text: &str, old: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    let wanted: Vec<_> = old.trim().lines().map(str::trim).collect();
    let likeness = |start: &usize| {
        let pairs = lines[*start..].iter().zip(&wanted);
        pairs.filter(|(line, wanted)| !wanted.is_empty() && line.trim() == **wanted).count()
    };
    match (0..lines.len()).rev().max_by_key(likeness).filter(|start| likeness(start) > 0) {
        Some(start) => format!(
            "`old` is not in the file, so nothing changed. It must match exactly, whitespace \
             included. The closest text starts at line {}:\n{}",
            start + 1,
            clip(&lines[start..lines.len().min(start + wanted.len())].join("\n"), 1_500)
        ),
        None => "`old` is not in the file, so nothing changed. Read the file again and copy the \
                 text exactly, without the line numbers."
            .into(),
    }
}

#[cfg(test)]
mod tests {
    use super::replace;

    #[test]
    fn a_match_must_be_unique_unless_all_are_wanted() {
        assert!(replace("a\nb\na\n", "a", "c", false).unwrap_err().contains("lines 1, 3"));
        assert!(replace("aaa", "aa", "b", false).is_err());
        assert_eq!(replace("a\nb\na\n", "a", "c", true).unwrap().0, "c\nb\nc\n");
        assert!(replace("a", "", "c", false).is_err());
    }

    #[test]
    fn line_endings_survive() {
        assert_eq!(replace("a\r\nb\r\n", "a\nb", "c\nd", false).unwrap().0, "c\r\nd\r\n");
        assert_eq!(replace("a\r\nb\r\n", "a", "a\nz", false).unwrap().0, "a\r\nz\r\nb\r\n");
        assert_eq!(replace("a\r\nb\r\nc\n", "a\nb", "d", false).unwrap().0, "d\r\nc\n");
    }

    #[test]
    fn a_near_miss_shows_the_real_text() {
        let error = replace("x\nif a:\n\tb()\n", "if a:\n    b()", "", false).unwrap_err();
        assert!(error.ends_with("line 2:\nif a:\n\tb()"), "{error}");
    }
}
