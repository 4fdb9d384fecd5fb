//! Checks a quotation against its source.

use std::ops::Range;

use crate::{
    text::{Paragraph, Text},
    words::{self, is_ideograph},
};

const FEWEST_WORDS: usize = 5;
const MOST_BYTES: usize = 1_500;

pub struct Quotation<'a> {
    /// Where it begins.
    pub paragraph: &'a Paragraph,
    /// In the source's own spelling, widened to whole sentences so that no "not" is cut off.
    pub text: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Mismatch {
    TooShort,
    TooLong,
    Absent,
}

/// A text, ready to be searched.
pub struct Finder<'a> {
    text: &'a Text,
    folded: String,
    /// Where each paragraph begins in `folded`.
    starts: Vec<usize>,
}

impl<'a> Finder<'a> {
    pub fn new(text: &'a Text) -> Self {
        let (mut folded, mut starts) = (String::new(), Vec::new());
        for paragraph in &text.paragraphs {
            starts.push(folded.len());
            folded.extend(fold(&paragraph.text).map(|(_, c)| c));
        }
        Self { text, folded, starts }
    }

    /// Spacing, case, the shape of quotes and dashes, and hyphens within words may differ.
    pub fn find(&self, quotation: &str) -> Result<Quotation<'a>, Mismatch> {
        let bare = quotation.trim_matches(|c: char| c.is_whitespace() || "\"“”….".contains(c));
        if words::words(bare).count() < FEWEST_WORDS {
            return Err(Mismatch::TooShort);
        }
        let wanted: String = fold(bare).map(|(_, c)| c).collect();
        let found = self.folded.match_indices(&wanted);
        let mut found = found.filter_map(|(at, _)| self.widen(at..at + wanted.len()));
        found.next().ok_or(Mismatch::Absent)
    }

    /// As [`find`](Self::find), for a quotation that is yet to be recorded.
    pub fn admit(&self, quotation: &str) -> Result<Quotation<'a>, Mismatch> {
        let found = self.find(quotation)?;
        if found.text.len() > MOST_BYTES { Err(Mismatch::TooLong) } else { Ok(found) }
    }

    /// Nothing, if the match begins or ends inside a word.
    fn widen(&self, found: Range<usize>) -> Option<Quotation<'a>> {
        let locate = |offset: usize| {
            let index = self.starts.partition_point(|&start| start <= offset) - 1;
            let mut next = self.starts[index];
            let (at, _) = fold(&self.text.paragraphs[index].text).find(|(_, c)| {
                next += c.len_utf8();
                next > offset
            })?;
            Some((index, at))
        };
        let ((first, start), (last, end)) = (locate(found.start)?, locate(found.end - 1)?);
        let paragraphs = &self.text.paragraphs[first..=last];
        let mut parts = Vec::new();
        for (paragraph, index) in paragraphs.iter().zip(first..) {
            let text = &paragraph.text;
            let start = if index == first { start } else { 0 };
            let end = if index == last { text.ceil_char_boundary(end + 1) } else { text.len() };
            if splits_a_word(text, start) || splits_a_word(text, end) {
                return None;
            }
            let mut touched = words::sentences(text);
            touched.retain(|it| it.start < end && start < it.end);
            parts.push(&text[touched.first()?.start..touched.last()?.end]);
        }
        Some(Quotation { paragraph: &paragraphs[0], text: parts.join(" ") })
    }
}

fn splits_a_word(text: &str, at: usize) -> bool {
    let in_word = |c: char| c.is_alphanumeric() && !is_ideograph(c);
    text[..at].ends_with(in_word) && text[at..].starts_with(in_word)
}

/// The characters that count in a comparison, each with its offset.
fn fold(text: &str) -> impl Iterator<Item = (usize, char)> {
    let kept = text.char_indices().filter_map(move |(at, c)| {
        let plain = match c {
            '‐'..='―' | '−' => '-',
            '‘' | '’' | '“' | '”' | '"' | '`' => '\'',
            other => other,
        };
        let is_hyphen =
            plain == '-' && !text[at + c.len_utf8()..].trim_start().starts_with(char::is_numeric);
        (!c.is_whitespace() && !is_hyphen).then_some((at, plain))
    });
    kept.flat_map(|(at, c)| c.to_lowercase().map(move |lower| (at, lower)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Place;

    #[test]
    fn only_the_source_s_words_pass_and_come_back_as_whole_sentences() {
        let raw = "İ start. It is not true that the well-known cache is “fast” at −5 °C. It is \
                   impossible to make it any faster.\u{c}So we gave up after 10 days.";
        let text = Text::of_file("a.pdf", raw);
        let finder = Finder::new(&text);
        let found = |quotation| finder.find(quotation).map(|it| (it.paragraph.place, it.text));
        let whole = "It is not true that the well-known cache is “fast” at −5 °C.";
        assert_eq!(
            found("The wellknown\ncache is \"fast\" at -5"),
            Ok((Place::Page(1), whole.into()))
        );
        assert_eq!(found(whole), Ok((Place::Page(1), whole.into())));
        assert_eq!(found("“we gave up after 10 days.”").unwrap().0, Place::Page(2));
        assert!(
            found("any faster. So we gave")
                .unwrap()
                .1
                .ends_with("faster. So we gave up after 10 days.")
        );
        for invented in [
            "possible to make it any faster",
            "cache is “fast” at 5 °C",
            "So we gave up after 1",
            "It is … true that the well-known cache",
        ] {
            assert_eq!(found(invented), Err(Mismatch::Absent), "{invented}");
        }
        assert_eq!(found("we gave up"), Err(Mismatch::TooShort));
    }
}
