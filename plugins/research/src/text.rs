//! A source's text as paragraphs, each with its place and the heading that it stands under.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    rc::Rc,
};

use triumvir_sdk::text::gist;

use crate::words;

/// A longer paragraph is cut between sentences, or wherever it must be.
const PARAGRAPH_BYTES: usize = 3_000;
const LIGATURES: [(char, &str); 6] =
    [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl"), ('\u{ad}', "")];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Abstract,
    /// As a viewer counts them, which may differ from the printed number.
    Page(usize),
    /// The paragraph's first.
    Line(usize),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Abstract => f.write_str("abstract"),
            Self::Page(number) => write!(f, "page {number}"),
            Self::Line(number) => write!(f, "line {number}"),
        }
    }
}

#[derive(Debug)]
pub struct Paragraph {
    pub place: Place,
    pub heading: Rc<str>,
    /// On one line.
    pub text: String,
    /// It is not code, a table, a formula or a list of contents or references.
    pub is_prose: bool,
}

impl Paragraph {
    /// Its page and its heading. Empty if it is on no page.
    pub fn locator(&self) -> String {
        match self.place {
            Place::Page(number) => format!("{number} {}", self.heading),
            _ => String::new(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Text {
    pub paragraphs: Vec<Paragraph>,
    /// The first heading.
    pub title: String,
}

impl Text {
    pub fn of_abstract(summary: &str) -> Self {
        let mut text = Self::default();
        text.push(Place::Abstract, &"".into(), one_line(summary), true);
        text
    }

    /// What was quoted of a text that is no longer at hand, each with its [`Paragraph::locator`].
    pub fn of_excerpts<'a>(excerpts: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let (mut text, mut headings) = (Self::default(), BTreeMap::<_, Rc<str>>::new());
        for (locator, excerpt) in excerpts {
            let (page, heading) = locator.split_once(' ').unwrap_or((locator, ""));
            let heading = headings.entry(heading).or_insert_with(|| heading.into());
            if let Ok(page) = page.parse() {
                text.push(Place::Page(page), heading, one_line(excerpt), true);
            }
        }
        text
    }

    pub fn of_file(name: &str, raw: &str) -> Self {
        let is_pdf = name.to_lowercase().ends_with(".pdf");
        let mut raw = raw.to_owned();
        for (ligature, letters) in LIGATURES {
            raw = raw.replace(ligature, letters);
        }
        let compounds = is_pdf.then(|| compounds(&raw));
        let (mut text, mut heading) = (Self::default(), Rc::<str>::from(""));
        let pages: Vec<_> = if is_pdf { raw.split('\u{c}').collect() } else { vec![&raw] };
        for (page, number) in pages.into_iter().zip(1..) {
            for Block { line, lines, kind } in blocks(page, !is_pdf) {
                let place = if is_pdf { Place::Page(number) } else { Place::Line(line) };
                let joined = join(&lines, compounds.as_ref());
                if kind == Kind::Heading || is_pdf && lines.len() == 1 && names_a_part(lines[0]) {
                    heading = gist(joined.trim_matches('#'), 120).into();
                    if text.title.is_empty() {
                        text.title = heading.to_string();
                    }
                    continue;
                }
                let columns = lines.iter().filter(|line| line.trim().contains(['\t', '|'])).count();
                let is_prose = kind == Kind::Text
                    && columns * 2 < lines.len().max(2)
                    && !is_back_matter(&heading)
                    && reads_as_prose(&joined);
                text.push(place, &heading, joined, is_prose);
            }
        }
        text
    }

    fn push(&mut self, place: Place, heading: &Rc<str>, text: String, is_prose: bool) {
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let most = rest.floor_char_boundary(PARAGRAPH_BYTES);
            let last = (most < rest.len()).then(|| words::sentences(&rest[..most]).pop()).flatten();
            let (part, after) =
                rest.split_at(last.map(|it| it.start).filter(|&at| at > 0).unwrap_or(most));
            let (heading, text) = (Rc::clone(heading), part.trim().into());
            self.paragraphs.push(Paragraph { place, heading, text, is_prose });
            rest = after;
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Heading,
    Code,
}

struct Block<'a> {
    line: usize,
    lines: Vec<&'a str>,
    kind: Kind,
}

fn blocks(page: &str, has_fences: bool) -> Vec<Block<'_>> {
    let (mut blocks, mut is_open, mut in_code) = (Vec::<Block>::new(), false, false);
    for (text, line) in page.lines().zip(1..) {
        let bare = text.trim();
        let is_rule = |mark| bare.len() >= 3 && bare.chars().all(|c| c == mark);
        let item = ["- ", "* ", "• "].into_iter().find_map(|mark| bare.strip_prefix(mark));
        let last = blocks.last_mut().filter(|_| is_open && item.is_none());
        is_open = false;
        if has_fences && (bare.starts_with("```") || bare.starts_with("~~~") && !is_rule('~')) {
            in_code = !in_code;
        } else if !in_code && text.starts_with('#') && text.trim_start_matches('#').starts_with(' ')
        {
            blocks.push(Block { line, lines: vec![text], kind: Kind::Heading });
        } else if !in_code && ['=', '-', '~'].into_iter().any(is_rule) {
            last.into_iter()
                .filter(|it| it.lines.len() == 1)
                .for_each(|it| it.kind = Kind::Heading);
        } else if !bare.is_empty() {
            is_open = true;
            let kind = if in_code { Kind::Code } else { Kind::Text };
            match last {
                Some(block) => block.lines.push(text),
                None => blocks.push(Block { line, lines: vec![item.unwrap_or(text)], kind }),
            }
        }
    }
    blocks
}

/// The words that a document writes with a hyphen even within a line.
fn compounds(raw: &str) -> BTreeSet<String> {
    let pairs = raw.match_indices('-').map(|(at, _)| around(&raw[..at], &raw[at + 1..]));
    pairs.filter(|pair| !pair.ends_with('-')).collect()
}

fn around(before: &str, after: &str) -> String {
    let first = before.rsplit(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let second = after.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    format!("{first}-{second}").to_lowercase()
}

/// With `compounds`, also mends the words that the typesetter has broken.
fn join(lines: &[&str], compounds: Option<&BTreeSet<String>>) -> String {
    let mut joined = String::new();
    for line in lines.iter().map(|line| line.trim()) {
        match (joined.strip_suffix('-').filter(|it| it.ends_with(char::is_alphanumeric)), compounds)
        {
            (Some(before), Some(compounds)) => {
                let is_broken = before.ends_with(char::is_alphabetic)
                    && line.starts_with(char::is_lowercase)
                    && !compounds.contains(&around(before, line));
                if is_broken {
                    joined.pop();
                }
            }
            _ => joined.push(' '),
        }
        joined += line;
    }
    one_line(&joined)
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn is_back_matter(heading: &str) -> bool {
    let name = words::plain(heading);
    let is_number = |word: &&str| word.chars().all(|c| c.is_ascii_digit() || "ivx".contains(c));
    let name = &*name.split(' ').skip_while(is_number).collect::<Vec<_>>().join(" ");
    ["references", "bibliography", "index"].contains(&name)
}

/// Many papers set their headings no larger than the text.
fn names_a_part(line: &str) -> bool {
    let (number, title) = line.trim().split_once(' ').unwrap_or_default();
    let is_number = number.starts_with(|c: char| c.is_ascii_digit() || "IVX".contains(c))
        && (number.contains('.') || number.len() == 1 && number.parse::<u8>().is_ok())
        && number.chars().all(|c| c.is_ascii_digit() || "IVX.".contains(c));
    let is_title = title.starts_with(char::is_uppercase)
        && title.ends_with(char::is_alphanumeric)
        && (3..60).contains(&title.len())
        && title.chars().all(|c| c.is_alphanumeric() || " -:".contains(c));
    is_number && is_title || ["abstract", "references"].contains(&&*line.trim().to_lowercase())
}

pub fn reads_as_prose(text: &str) -> bool {
    let is_plain = |c: &char| c.is_alphabetic() || *c == ' ';
    let (plain, all) = (text.chars().filter(is_plain).count(), text.chars().count());
    words::words(text).nth(4).is_some() && plain * 4 >= all * 3 && !text.contains(". . . .")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(name: &str, raw: &str) -> Vec<String> {
        let describe =
            |it: &Paragraph| format!("{}|{}|{}|{}", it.place, it.heading, it.is_prose, it.text);
        Text::of_file(name, raw).paragraphs.iter().map(describe).collect()
    }

    #[test]
    fn a_pdf_has_pages_and_its_broken_words_are_mended() {
        let raw = "# 1 Caches\n\nA well-known algo-\nrithm is well-\nknown to ﬁt.\u{c}\u{c}\
                   a\tb\n\nV. References\n\nDoe wrote a book on this.";
        let expected = [
            "page 1|1 Caches|true|A well-known algorithm is well-known to fit.",
            "page 3|1 Caches|false|a b",
            "page 3|V. References|false|Doe wrote a book on this.",
        ];
        assert_eq!(outline("a.PDF", raw), expected);
    }

    #[test]
    fn a_text_file_has_lines_and_its_code_is_no_prose() {
        let raw = "Notes\n=====\n- one two three four five\n  six\n- seven\n```\n# let it be as it is\n```";
        let expected = [
            "line 3|Notes|true|one two three four five six",
            "line 5|Notes|false|seven",
            "line 7|Notes|false|# let it be as it is",
        ];
        assert_eq!(outline("a.md", raw), expected);
    }

    #[test]
    fn an_endless_paragraph_is_cut_and_nothing_is_lost() {
        for piece in ["é", "It is so. "] {
            let raw = piece.repeat(5_000);
            let parts = Text::of_file("a.txt", &raw).paragraphs;
            assert!(parts.iter().all(|it| it.text.len() <= PARAGRAPH_BYTES));
            assert_eq!(
                parts.iter().map(|it| it.text.matches(piece.trim()).count()).sum::<usize>(),
                5_000
            );
        }
    }
}
