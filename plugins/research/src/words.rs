//! Words, their stems and sentences. The rules are for English; other languages match as spelled.

use std::ops::Range;

use rust_stemmers::{Algorithm, Stemmer};

/// Sorted.
const COMMON: &[&str] = &[
    "a",
    "about",
    "above",
    "after",
    "again",
    "all",
    "also",
    "although",
    "always",
    "among",
    "an",
    "and",
    "another",
    "any",
    "are",
    "as",
    "at",
    "be",
    "because",
    "been",
    "before",
    "being",
    "below",
    "between",
    "both",
    "but",
    "by",
    "can",
    "cannot",
    "could",
    "did",
    "do",
    "does",
    "done",
    "during",
    "e",
    "each",
    "eg",
    "either",
    "etc",
    "even",
    "every",
    "following",
    "for",
    "from",
    "g",
    "given",
    "had",
    "has",
    "have",
    "having",
    "he",
    "her",
    "here",
    "his",
    "how",
    "however",
    "i",
    "if",
    "in",
    "into",
    "is",
    "it",
    "its",
    "just",
    "like",
    "many",
    "may",
    "me",
    "might",
    "more",
    "most",
    "much",
    "must",
    "my",
    "no",
    "nor",
    "not",
    "of",
    "often",
    "on",
    "one",
    "only",
    "or",
    "other",
    "our",
    "over",
    "per",
    "s",
    "same",
    "see",
    "several",
    "shall",
    "she",
    "should",
    "since",
    "so",
    "some",
    "such",
    "t",
    "than",
    "that",
    "the",
    "their",
    "them",
    "then",
    "there",
    "these",
    "they",
    "this",
    "those",
    "through",
    "thus",
    "to",
    "too",
    "two",
    "under",
    "until",
    "up",
    "us",
    "use",
    "used",
    "uses",
    "using",
    "versus",
    "very",
    "via",
    "vs",
    "was",
    "we",
    "were",
    "what",
    "when",
    "where",
    "whether",
    "which",
    "while",
    "who",
    "whose",
    "why",
    "will",
    "with",
    "within",
    "without",
    "would",
    "you",
    "your",
];

const ABBREVIATIONS: &[&str] =
    &["al", "cf", "dr", "e.g", "eq", "fig", "i.e", "mr", "no", "pp", "resp", "sec", "vol", "vs"];

const VOWELS: [char; 6] = ['a', 'e', 'i', 'o', 'u', 'y'];

/// Scripts that put no space between words.
pub fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// Runs of letters and digits, as they are written. Each ideograph is a word, and so is a
/// whole `IDENTIFIER_LIKE_THIS`.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = &rest[rest.find(char::is_alphanumeric)?..];
        let first = rest.chars().next()?;
        let end = match is_ideograph(first) {
            true => first.len_utf8(),
            false => rest
                .find(|c: char| !c.is_alphanumeric() && c != '_' || is_ideograph(c))
                .unwrap_or(rest.len()),
        };
        let word;
        (word, rest) = rest.split_at(end);
        Some(word.trim_end_matches('_'))
    })
}

/// The words in lower case, with one space between them.
pub fn plain(text: &str) -> String {
    words(text).collect::<Vec<_>>().join(" ").to_lowercase()
}

pub fn is_common(word: &str) -> bool {
    COMMON.binary_search(&word.to_lowercase().as_str()).is_ok()
}

pub fn stem(word: &str) -> String {
    // The stemmer leaves the plural of an abbreviation, such as GPUs or crcs.
    let is_short_for = |it: &&str| {
        it.len() > 1 && (!it.contains(char::is_lowercase) || !it.to_lowercase().contains(VOWELS))
    };
    let word = word.strip_suffix('s').filter(is_short_for).unwrap_or(word).to_lowercase();
    Stemmer::create(Algorithm::English).stem(&word).into_owned()
}

/// Where each sentence of a paragraph is.
pub fn sentences(text: &str) -> Vec<Range<usize>> {
    let (mut all, mut start) = (Vec::new(), 0);
    for (at, stop) in text.match_indices(['.', '?', '!', '。']) {
        let after = text[at + stop.len()..].trim_start_matches([')', '"', '”', '’']);
        let next = after.trim_start();
        let last_word = text[..at].rsplit([' ', '(']).next().unwrap_or_default();
        let is_short_for = last_word.len() == 1 && last_word.contains(char::is_uppercase)
            || ABBREVIATIONS.iter().any(|it| it.eq_ignore_ascii_case(last_word));
        let has_gap = next.len() < after.len() && !is_short_for;
        if at > start && (has_gap || stop == "。") && !next.starts_with(['.', ',']) {
            all.push(start..text.len() - after.len());
            start = text.len() - next.len();
        }
    }
    all.extend((start < text.len()).then_some(start..text.len()));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_meet() {
        assert!(COMMON.is_sorted());
        assert_eq!([stem("Caches"), stem("CRCs")], [stem("caching"), stem("crcs")]);
        assert_eq!(
            words("CRC-32, naïve 缓存x").collect::<Vec<_>>(),
            ["CRC", "32", "naïve", "缓", "存", "x"]
        );
    }

    #[test]
    fn sentences_end_only_where_a_reader_would_end_them() {
        let text = "J. Doe et al. saw 3.5 ms (e.g. Fig. 2). bzip2 is “slow.” Why? 是。否";
        let found: Vec<_> = sentences(text).into_iter().map(|at| &text[at]).collect();
        let first = "J. Doe et al. saw 3.5 ms (e.g. Fig. 2).";
        assert_eq!(found, [first, "bzip2 is “slow.”", "Why?", "是。", "否"]);
    }
}
