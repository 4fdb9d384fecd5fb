//! A task's text as prose lines and fenced blocks.

#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Prose(&'a str),
    Block(Block<'a>),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Block<'a> {
    /// The line of the opening fence, counted from 1.
    pub line: usize,
    /// What follows the opening fence.
    pub info: &'a str,
    /// The contents without the fence's indentation, each line ending in `\n`.
    pub body: String,
    pub closed: bool,
}

impl Block<'_> {
    /// The first word of the info string, in lower case.
    pub fn language(&self) -> String {
        self.info.split([' ', ':', ',']).next().unwrap_or_default().to_ascii_lowercase()
    }

    pub fn is_diff(&self) -> bool {
        matches!(self.language().as_str(), "diff" | "patch" | "udiff")
    }
}

struct Fence<'a> {
    indent: usize,
    marks: &'a str,
    info: &'a str,
}

fn fence(line: &str) -> Option<Fence<'_>> {
    let text = line.trim_start_matches([' ', '\t']);
    let mark = text.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let (marks, info) = text.split_at(text.len() - text.trim_start_matches(mark).len());
    let indent = line.len() - text.len();
    (marks.len() >= 3 && !info.contains('`')).then(|| Fence { indent, marks, info: info.trim() })
}

/// Reads fences as plan authors mean them, which is not quite CommonMark: a fence that names a
/// language nests inside one of the same length, and a diff's context line closes nothing.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut lines = text.lines().zip(1..);
    while let Some((line, number)) = lines.next() {
        let Some(opener) = fence(line) else {
            pieces.push(Piece::Prose(line));
            continue;
        };
        let mut block =
            Block { line: number, info: opener.info, body: String::new(), closed: false };
        let deepest = opener.indent + if block.is_diff() { 0 } else { 3 };
        let mut nested = 0;
        for (line, _) in lines.by_ref() {
            match fence(line).filter(|f| f.marks.starts_with(opener.marks) && f.indent <= deepest) {
                Some(inner) if !inner.info.is_empty() => nested += 1,
                Some(_) if nested > 0 => nested -= 1,
                Some(_) => {
                    block.closed = true;
                    break;
                }
                None => {}
            }
            let indent = line.len() - line.trim_start_matches([' ', '\t']).len();
            block.body.push_str(&line[indent.min(opener.indent)..]);
            block.body.push('\n');
        }
        pieces.push(Piece::Block(block));
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bodies(text: &str) -> Vec<String> {
        let body = |piece| if let Piece::Block(block) = piece { Some(block.body) } else { None };
        pieces(text).into_iter().filter_map(body).collect()
    }

    #[test]
    fn every_fence_style_keeps_its_body_whole() {
        assert_eq!(bodies("~~~\n```\na\n~~~\n"), ["```\na\n"]);
        assert_eq!(bodies("````md\n```\na\n```\n````\n"), ["```\na\n```\n"]);
        assert_eq!(bodies("- x\r\n  ```py\r\n  if a:\r\n      b\r\n  ```\r\n"), ["if a:\n    b\n"]);
        assert_eq!(bodies("```md\n```sh\nls\n```\n```\n"), ["```sh\nls\n```\n"]);
        assert_eq!(bodies("```diff\n ```\n+a\n```\n"), [" ```\n+a\n"]);
        assert!(bodies("```inline``` code\n").is_empty());
    }
}
