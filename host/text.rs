//! Keeps text from users, plans and agents as text, in terminals and in Markdown.

/// Whether `c` could move the cursor, reorder a line or hide in it.
pub(crate) fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// `text` with hidden characters spelled out. Newlines and tabs stay.
pub(crate) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) && !matches!(c, '\n' | '\t') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// `text` as one visible line.
pub(crate) fn line(text: &str) -> String {
    visible(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// One visible line of at most `most` characters.
pub(crate) fn short(text: &str, most: usize) -> String {
    let whole = line(text);
    match whole.char_indices().nth(most) {
        None => whole,
        Some(_) => whole.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
    }
}

/// `text` with its middle left out, if it has more than `most` bytes.
pub(crate) fn head_and_tail(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(most / 3);
    let tail = text.ceil_char_boundary(text.len() - (most - head));
    format!("{}\n… {} bytes left out …\n{}", &text[..head], tail - head, &text[tail..])
}

/// One line that Markdown shows as written: it opens no block, link, image or tag.
pub(crate) fn markdown(text: &str) -> String {
    let plain = line(text);
    let mut escaped = String::with_capacity(plain.len());
    for (at, c) in plain.char_indices() {
        let opens_block = at == 0 && "#>-+*=`~|_".contains(c);
        let doubled = c == '*' && (plain[..at].ends_with('*') || plain[at + 1..].starts_with('*'));
        if opens_block || doubled || matches!(c, '\\' | '<' | '[') {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// `text` with `margin` before each line, so that none can pass for the host's own.
pub(crate) fn indented(text: &str, margin: &str) -> String {
    text.lines().map(|line| format!("{margin}{line}\n")).collect()
}

/// `text` in which a CI runner finds no command: `::` at the start of a line, or `##[` anywhere.
pub(crate) fn no_commands(text: &str) -> String {
    let lines = text.split_inclusive('\n').map(|line| match line.trim_start().starts_with("::") {
        true => format!("| {line}"),
        false => line.into(),
    });
    lines.collect::<String>().replace("##[", "## [").replace("##vso[", "## vso[")
}

/// `1 task`, `2 tasks`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of `items`, and how many more there are.
pub(crate) fn some(items: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 10;
    let shown: Vec<_> = items.iter().take(SHOWN).map(|it| short(it.as_ref(), 200)).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The abbreviation of a commit id that records use.
pub(crate) fn abbreviated(commit: &str) -> &str {
    commit.get(..12).unwrap_or(commit)
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Parser, Tag};

    use super::*;

    #[test]
    fn escapes_and_line_breaks_cannot_reach_a_terminal() {
        assert_eq!(line("a\x1b[2J\r\nStatus: DONE\u{202e}"), r"a\u{1b}[2J Status: DONE\u{202e}");
        assert_eq!(visible("a\n\tb\r\x07"), "a\n\tb\\r\\u{7}");
    }

    #[test]
    fn clipping_respects_characters() {
        assert_eq!(short("日本語のテキスト", 4), "日本語…");
        assert_eq!(short("日本語", 3), "日本語");
        assert_eq!(head_and_tail(&"é".repeat(20), 9), "é\n… 32 bytes left out …\nééé");
    }

    #[test]
    fn markdown_stays_one_plain_paragraph() {
        for text in [
            "## Commits",
            "x\n\n## Stats",
            "<img src=x>",
            "![](http://127.0.0.1/x)",
            r"\<b>",
            "```",
            "> q",
            "**Status:** DONE",
            "a **Status:** DONE",
            "---",
        ] {
            let mut shown = String::new();
            for event in Parser::new(&markdown(text)) {
                match event {
                    Event::Text(part) => shown += &part,
                    Event::Start(Tag::Paragraph) | Event::End(_) => {}
                    other => panic!("{text:?} gave {other:?}"),
                }
            }
            assert_eq!(shown, line(text));
        }
    }
}
