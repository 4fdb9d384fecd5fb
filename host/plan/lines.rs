//! A plan as lines, each known to be prose, code or unseen.

use crate::pattern::pattern;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Prose,
    Code,
    /// Code in a block whose fences do not pair up.
    Unbalanced,
    /// Front matter or an HTML comment.
    Unseen,
}

impl Kind {
    pub fn is_code(self) -> bool {
        matches!(self, Self::Code | Self::Unbalanced)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    /// Without its line end.
    pub text: &'a str,
    /// Where it starts in the file, in bytes.
    pub offset: usize,
    pub kind: Kind,
}

impl<'a> Line<'a> {
    pub fn is_prose(&self) -> bool {
        self.kind == Kind::Prose
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    pub fn is_rule(&self) -> bool {
        self.is_prose() && matches!(self.text.trim_end(), "---" | "***" | "___")
    }

    pub fn indent(&self) -> usize {
        let spaces = self.text.chars().take_while(|c| c.is_whitespace());
        spaces.map(|c| if c == '\t' { 4 } else { 1 }).sum()
    }

    /// Its level and text, if it is a heading outside code.
    pub fn heading(&self) -> Option<(usize, &'a str)> {
        self.heading_anywhere().filter(|_| self.is_prose())
    }

    pub fn heading_anywhere(&self) -> Option<(usize, &'a str)> {
        let marked = self.text.trim_start();
        let text = marked.strip_prefix('#')?.trim_start_matches('#');
        let level = marked.len() - text.len();
        if level > 6 || self.indent() > 3 || !text.starts_with(char::is_whitespace) {
            return None;
        }
        let unclosed = text.trim_end().trim_end_matches('#');
        Some((level, if unclosed.ends_with(' ') { unclosed } else { text }.trim()))
    }
}

pub(super) fn split(text: &str) -> Vec<Line<'_>> {
    let body = text.trim_start_matches('\u{feff}');
    let mut offset = text.len() - body.len();
    let mut lines = Vec::new();
    for whole in body.split_inclusive('\n') {
        let mut start = offset;
        for text in whole.trim_end_matches(['\n', '\r']).split('\r') {
            lines.push(Line { text, offset: start, kind: Kind::Prose });
            start += text.len() + 1;
        }
        offset += whole.len();
    }
    lines
}

/// Records which lines are code, then finds the front matter and the comments among the rest.
pub(super) fn classify(lines: &mut [Line], kinds: &[Kind]) {
    for (line, kind) in lines.iter_mut().zip(kinds) {
        line.kind = *kind;
    }
    let hide = |lines: &mut [Line]| lines.iter_mut().for_each(|line| line.kind = Kind::Unseen);
    let front = front_matter(lines);
    hide(&mut lines[..front]);

    let mut comment = None;
    for index in front..lines.len() {
        let line = lines[index];
        if comment.is_none() && line.is_prose() && line.text.trim_start().starts_with("<!--") {
            comment = Some(index);
        }
        if let Some(start) = comment.take_if(|_| line.text.contains("-->")) {
            hide(&mut lines[start..=index]);
        }
    }
}

/// The number of lines of front matter. Some plans sit whole between two rules, so what is between
/// them must look like YAML.
fn front_matter(lines: &[Line]) -> usize {
    let Some((first, rest)) = lines.split_first() else { return 0 };
    if first.text.trim_end() != "---" {
        return 0;
    }
    let is_yaml = |line: &&Line| {
        pattern!(r"^(?:$|\s|# |- |[\w-]+:)").is_match(line.text)
            && !pattern!(r"^\s*- \[.?\]|^# \w+ ?\d").is_match(line.text)
    };
    let length = rest.iter().take_while(is_yaml).count();
    let has_key = rest[..length].iter().any(|line| pattern!(r"^[\w-]+:").is_match(line.text));
    if has_key && rest.get(length).is_some_and(Line::is_rule) { length + 2 } else { 0 }
}

/// The lines as one text, without the blank lines and rules around it.
pub(super) fn join(lines: &[Line]) -> String {
    let has_text = |line: &Line| !line.is_blank() && !line.is_rule();
    let start = lines.iter().position(has_text).unwrap_or(0);
    let end = lines.iter().rposition(has_text).map_or(0, |last| last + 1);
    lines[start..end].iter().map(|line| line.text).collect::<Vec<_>>().join("\n")
}
