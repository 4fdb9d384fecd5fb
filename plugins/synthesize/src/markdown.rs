//! Keeps text from papers, services and models from acting as Markdown.

/// Without what could move a terminal's cursor, or reorder or hide text.
pub fn visible(text: &str) -> String {
    let is_hidden = |c: char| {
        c.is_control() && !matches!(c, '\n' | '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
    };
    text.replace("\r\n", "\n").replace(is_hidden, "\u{fffd}")
}

/// One line that shows as it is written. It is also read raw, so no more is escaped than must be.
pub fn inline(text: &str) -> String {
    let line = visible(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    let mut escaped = String::new();
    for (at, c) in line.char_indices() {
        let (before, after) = (&line[..at], &line[at + c.len_utf8()..]);
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | '|' | '~' | '$' => true,
            '_' => {
                !(before.ends_with(char::is_alphanumeric)
                    && after.starts_with(char::is_alphanumeric))
            }
            '&' | '<' => !after.starts_with(' '),
            '#' | '>' | '-' | '+' | '=' => before.is_empty(),
            '.' | ')' => after.starts_with(' ') && before.bytes().all(|it| it.is_ascii_digit()),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\'));
        escaped.push(c);
    }
    escaped
}

/// A fenced block that `text` cannot close.
pub fn block(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n\n", visible(text).trim_end())
}

pub fn anchor(id: &str) -> String {
    format!("<a id=\"{}\"></a>", id.to_lowercase())
}

pub fn link(id: &str) -> String {
    format!("[{id}](#{})", id.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_opens_nothing_and_closes_nothing() {
        let hostile = "# a\n![b](c) <d> **proved** _e_ f_g &lt; \x1b";
        assert_eq!(
            inline(hostile),
            "\\# a !\\[b](c) \\<d> \\*\\*proved\\*\\* \\_e\\_ f_g \\&lt; \u{fffd}"
        );
        assert_eq!(inline("1. a. b"), "1\\. a. b");
        assert_eq!(block("sh", "```\n# x"), "````sh\n```\n# x\n````\n\n");
    }
}
