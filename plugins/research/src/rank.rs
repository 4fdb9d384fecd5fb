//! Ranks paragraphs by how much they say on a topic, with BM25.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    text::{Paragraph, Text},
    words::{is_common, stem, words},
};

const MOST_TERMS: usize = 16;
const WORD_BYTES: usize = 60;
/// BM25's `k1` and `b`, and the words in a usual paragraph.
const SATURATION: f64 = 1.2;
const LENGTH_EFFECT: f64 = 0.4;
const USUAL_WORDS: f64 = 60.0;
/// What a word in the heading counts for, and what is added for words that stand as in the topic.
const HEADING: f64 = 0.7;
const PHRASE: f64 = 0.5;
/// The weight of a word such as CRC or bzip2, which is most likely what the topic is about.
const NAME: f64 = 1.6;

#[derive(Serialize, Deserialize)]
pub struct Term {
    /// As the topic spells it, in lower case.
    pub word: String,
    stem: String,
    weight: f64,
    /// None of the texts that it was weighed by has it.
    pub is_absent: bool,
}

/// The words of a topic that carry its meaning.
#[derive(Default, Serialize, Deserialize)]
pub struct Topic {
    pub terms: Vec<Term>,
}

/// How often a text has each term, and each term right after the one before.
struct Counts {
    terms: Vec<f64>,
    phrases: Vec<bool>,
    words: usize,
}

impl Topic {
    pub fn new(topic: &str) -> Self {
        let has_rare = words(topic).any(|word| !is_common(word));
        let mut terms = Vec::<Term>::new();
        for word in words(topic).filter(|word| !has_rare || !is_common(word)) {
            let stem = stem(word);
            if terms.len() < MOST_TERMS
                && word.len() <= WORD_BYTES
                && terms.iter().all(|term| term.stem != stem)
            {
                let is_name = word.starts_with(char::is_alphabetic)
                    && word.chars().skip(1).any(|c| c.is_uppercase() || c.is_numeric());
                let weight = if is_name { NAME } else { 1.0 };
                terms.push(Term { word: word.to_lowercase(), stem, weight, is_absent: false });
            }
        }
        Self { terms }
    }

    /// Makes the terms that few texts and few paragraphs have count for more.
    pub fn weighed_by<'a>(mut self, texts: impl IntoIterator<Item = &'a Text>) -> Self {
        // Each is a number of texts and a number of paragraphs.
        let (mut all, mut having) = ((0.0, 0.0), vec![(0.0_f64, 0.0_f64); self.terms.len()]);
        for text in texts {
            all = (all.0 + 1.0, all.1 + text.paragraphs.len() as f64);
            for (having, paragraphs) in having.iter_mut().zip(self.spread(text)) {
                *having = (having.0 + paragraphs.min(1.0), having.1 + paragraphs);
            }
        }
        for (term, (texts, paragraphs)) in self.terms.iter_mut().zip(having) {
            // The 1 keeps a term that every search result has from counting for nothing.
            let rarity = |all: f64, having: f64| (1.0 + all / having).ln();
            term.is_absent = texts == 0.0;
            if !term.is_absent {
                term.weight *= rarity(all.0, texts) * rarity(all.1, paragraphs).sqrt();
            }
        }
        self
    }

    /// How many paragraphs have each term.
    fn spread(&self, text: &Text) -> Vec<f64> {
        let mut spread = vec![0.0; self.terms.len()];
        for paragraph in &text.paragraphs {
            let counts = self.count(&paragraph.text).terms;
            spread.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count.min(1.0));
        }
        spread
    }

    pub fn has(&self, word: &str) -> bool {
        self.position(word).is_some()
    }

    fn position(&self, word: &str) -> Option<usize> {
        // Stemming is slow, and leaves a word's first letters alone.
        let may_be = |term: &Term| {
            let mut letters =
                term.word.chars().zip(word.chars().flat_map(char::to_lowercase)).take(2);
            letters.all(|(a, b)| a == b)
        };
        let stem = self.terms.iter().any(may_be).then(|| stem(word))?;
        self.terms.iter().position(|term| term.stem == stem)
    }

    fn count(&self, text: &str) -> Counts {
        let size = self.terms.len();
        let mut counts = Counts { terms: vec![0.0; size], phrases: vec![false; size], words: 0 };
        let mut before = None;
        for at in words(text).map(|word| self.position(word)) {
            counts.words += 1;
            if let Some(at) = at {
                counts.terms[at] += 1.0;
                counts.phrases[at] |= before.is_some_and(|before| before + 1 == at);
            }
            before = at;
        }
        counts
    }

    /// Zero if `text` has none of the terms. One that has them all, once, scores about 1.
    pub fn score(&self, heading: &str, text: &str) -> f64 {
        let counts = self.count(text);
        if counts.terms.iter().all(|&count| count == 0.0) {
            return 0.0;
        }
        let above = self.count(heading).terms;
        let length =
            1.0 - LENGTH_EFFECT + LENGTH_EFFECT * (counts.words as f64 / USUAL_WORDS).max(0.6);
        let (mut sum, mut covered, mut all) = (0.0, 0.0, 0.0);
        for (at, term) in self.terms.iter().enumerate() {
            let count = counts.terms[at] + HEADING * above[at].min(1.0);
            let phrase = if counts.phrases[at] { PHRASE } else { 0.0 };
            sum +=
                term.weight * (count * (SATURATION + 1.0) / (count + SATURATION * length) + phrase);
            covered += if count > 0.0 { term.weight } else { 0.0 };
            all += term.weight;
        }
        // Many mentions of one term say less than one of each.
        sum / all * covered / all
    }

    /// The prose that has any of the terms, best first.
    pub fn best<'a>(&self, text: &'a Text) -> Vec<(f64, &'a Paragraph)> {
        let prose = text.paragraphs.iter().filter(|paragraph| paragraph.is_prose);
        let mut scored: Vec<_> = prose.map(|it| (self.score(&it.heading, &it.text), it)).collect();
        scored.retain(|(score, _)| *score > 0.0);
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored
    }

    /// A source's worth: its title and its best paragraphs, each counting half as much as the last.
    pub fn score_source(&self, title: &str, text: &Text) -> f64 {
        let best = self.best(text).into_iter().zip(0..5);
        let paragraphs: f64 = best.map(|((score, _), rank)| score / f64::from(1 << rank)).sum();
        // One that lacks a weighty term altogether is about something else.
        let (mut covered, mut all) = (0.0, 0.0);
        for ((term, in_text), in_title) in
            self.terms.iter().zip(self.spread(text)).zip(self.count(title).terms)
        {
            covered += term.weight * (in_text + in_title).min(1.0);
            all += term.weight;
        }
        (paragraphs + 2.0 * self.score("", title)) * covered / all
    }

    /// The headings under which most is said, best first, each with its first paragraph.
    pub fn sections<'a>(&self, text: &'a Text) -> Vec<(f64, &'a Paragraph)> {
        let mut sections = BTreeMap::new();
        for (score, paragraph) in self.best(text).into_iter().filter(|it| !it.1.heading.is_empty())
        {
            let start = paragraph.heading.as_ptr();
            let (sum, share) = sections.entry(start).or_insert((0.0, 1.0));
            *sum += score * *share;
            *share *= 0.6;
        }
        let firsts = text.paragraphs.iter();
        let mut found: Vec<_> =
            firsts.filter_map(|it| Some((sections.remove(&it.heading.as_ptr())?.0, it))).collect();
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_paragraph_that_covers_the_question_wins() {
        let raw = "The cache, the cache and again the cache is here.\n\n\
                   Nothing in this line bears on it.\n\n\
                   # Policy\n\nEvicting from caches costs more time.";
        let text = Text::of_file("a.md", raw);
        let topic = Topic::new("What is the cost of cache eviction?").weighed_by([&text]);
        let words: Vec<_> = topic.terms.iter().map(|term| term.word.as_str()).collect();
        assert_eq!(words, ["cost", "cache", "eviction"]);
        let places: Vec<_> = topic.best(&text).iter().map(|it| it.1.place.to_string()).collect();
        assert_eq!(places, ["line 7", "line 1"]);
        assert_eq!(&*topic.sections(&text)[0].1.heading, "Policy");
    }
}
