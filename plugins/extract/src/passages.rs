//! Chooses by rule the passages of a source that are worth quoting.

use std::{collections::BTreeSet, ops::Range};

use triumvir_research::{
    rank::Topic,
    text::{Paragraph, Place, Text, reads_as_prose},
    words::{is_common, plain, sentences, words},
};

/// A passage grows to the first size if it can, and never past the second.
const AMPLE_BYTES: usize = 280;
const MOST_BYTES: usize = 650;
const FEWEST_WORDS: usize = 10;
const FEWEST_WORDS_IN_NOTES: usize = 6;
const CANDIDATES: usize = 60;
/// A passage is left out under this share of the best one's score, or with this share of its words
/// in one that was chosen.
const WEAKEST: f64 = 0.25;
const REPEATED: f64 = 0.6;
/// What is left of a score for each passage already chosen from under the same heading.
const SAME_SECTION: f64 = 0.8;

/// A sentence that opens so leans on the one before.
const LEANING: &[&str] = &[
    "also",
    "and",
    "but",
    "hence",
    "however",
    "instead",
    "it",
    "its",
    "otherwise",
    "so",
    "such",
    "that",
    "then",
    "therefore",
    "these",
    "they",
    "this",
    "those",
    "thus",
];
/// Words of a sentence that asserts or explains something.
const TELLING: &[&str] = &[
    " we show ",
    " we find ",
    " we found ",
    " we prove ",
    " we propose ",
    " results ",
    " because ",
    " than ",
    " is a ",
    " is an ",
    " means ",
    " percent ",
    " times ",
    " therefore ",
];
/// Words of one that only points elsewhere, or is legal matter.
const IDLE: &[&str] = &[
    " see ",
    " this section ",
    " this chapter ",
    " as follows ",
    " is organized ",
    " copyright ",
    " license ",
    " warranty ",
    " http ",
    " https ",
];

const SUMMING_UP: &[&str] = &["abstract", "conclusion", "conclusions", "results", "summary"];

struct Passage<'a> {
    score: f64,
    text: &'a str,
    heading: &'a str,
    words: BTreeSet<String>,
}

/// Best first. A source that has none on the topic, in the topic's words, gives its opening.
pub fn best(topic: &Topic, text: &Text, most: usize) -> Vec<String> {
    let paragraphs = topic.best(text).into_iter().take(CANDIDATES);
    let mut open: Vec<_> = paragraphs.filter_map(|(_, it)| passage(topic, it)).collect();
    let top = open.iter().map(|it| it.score).fold(0.0, f64::max);
    open.retain(|it| it.score >= top * WEAKEST);
    let mut chosen = Vec::new();
    while chosen.len() < most && !open.is_empty() {
        open.sort_by(|a, b| b.score.total_cmp(&a.score));
        let next = open.remove(0);
        open.retain_mut(|other| {
            other.score *= if other.heading == next.heading { SAME_SECTION } else { 1.0 };
            let shared = other.words.intersection(&next.words).count() as f64;
            shared < REPEATED * other.words.len().min(next.words.len()) as f64
        });
        chosen.push(next.text.to_owned());
    }
    if chosen.is_empty() {
        chosen.extend(opening(text).map(Into::into));
    }
    chosen
}

/// The first whole sentences, those of an abstract if there is one, or else the first words.
fn opening(text: &Text) -> Option<&str> {
    let prose = || text.paragraphs.iter().filter(|it| it.is_prose);
    let mut likely = prose().filter(|it| sums_up(&it.heading)).chain(prose());
    let whole = likely.find_map(|paragraph| {
        let all = sentences(&paragraph.text);
        (0..all.len()).find_map(|first| Some(&paragraph.text[run(paragraph, &all, first)?]))
    });
    let mut any = prose().chain(&text.paragraphs).map(|it| it.text.as_str());
    whole.or_else(|| any.find(|it| it.len() <= MOST_BYTES && words(it).nth(4).is_some()))
}

fn sums_up(heading: &str) -> bool {
    plain(heading).split(' ').any(|word| SUMMING_UP.contains(&word))
}

/// The best run of sentences in a paragraph.
fn passage<'a>(topic: &Topic, paragraph: &'a Paragraph) -> Option<Passage<'a>> {
    let (text, heading) = (paragraph.text.as_str(), &*paragraph.heading);
    let all = sentences(text);
    let sums_up = sums_up(heading);
    let rate = |first: usize| {
        let text = &text[run(paragraph, &all, first)?];
        let spaced = format!(" {} ", plain(text));
        let factor =
            |marks: &[&str], by| if marks.iter().any(|it| spaced.contains(it)) { by } else { 1.0 };
        let leans = spaced.split(' ').nth(1).is_some_and(|word| LEANING.contains(&word));
        let score = topic.score(heading, text)
            * factor(TELLING, 1.25)
            * factor(IDLE, 0.6)
            * ease(text)
            * if sums_up { 1.4 } else { 1.0 };
        Some((if leans { score * 0.7 } else { score }, text)).filter(|_| score > 0.0)
    };
    let (score, text) = (0..all.len()).filter_map(rate).min_by(|a, b| b.0.total_cmp(&a.0))?;
    let words = words(text).filter(|word| !is_common(word)).map(str::to_lowercase).collect();
    Some(Passage { score, text, heading, words })
}

/// From 1 for plain words down to a fifth for a list of constants or a formula.
fn ease(text: &str) -> f64 {
    let odd = text.split(' ').filter(|word| word.contains(['_', '^', '=', '{'])).count();
    (1.0 - 5.0 * odd as f64 / text.split(' ').count() as f64).max(0.2)
}

/// Whole sentences from the `first` on. A page may begin and end in the middle of one, while
/// a note is whole even without a capital or a full stop.
fn run(paragraph: &Paragraph, all: &[Range<usize>], first: usize) -> Option<Range<usize>> {
    let text = &paragraph.text;
    let is_note = matches!(paragraph.place, Place::Line(_)) && !text.contains('\u{fffd}');
    let start = all[first].start;
    let mut end = start;
    for sentence in &all[first..] {
        let words = &text[sentence.clone()];
        let is_whole = is_note && !words.ends_with(':') || is_whole(words, sentence.start == 0);
        if !is_whole || end - start >= AMPLE_BYTES || sentence.end - start > MOST_BYTES {
            break;
        }
        end = sentence.end;
    }
    let passage = &text[start..end];
    let fewest = if is_note { FEWEST_WORDS_IN_NOTES } else { FEWEST_WORDS };
    (words(passage).count() >= fewest && reads_as_prose(passage)).then_some(start..end)
}

pub fn is_whole(sentence: &str, opens_paragraph: bool) -> bool {
    let first = sentence.split(' ').next().unwrap_or_default();
    // A name such as bzip2 begins a sentence in lower case.
    let is_cut = opens_paragraph && first.chars().all(|c| c.is_lowercase() || ",.;)".contains(c));
    !is_cut
        && sentence.trim_end_matches([')', '"', '”', '’']).ends_with(['.', '!', '?', '。'])
        && !sentence.contains('\u{fffd}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bullet_needs_no_full_stop() {
        let bullet = "LFU eviction works better than LRU under skewed workloads";
        let text = Text::of_file("a.md", &format!("# Notes\n\n- {bullet}\n- eviction\n"));
        assert_eq!(best(&Topic::new("eviction").weighed_by([&text]), &text, 5), [bullet]);
    }

    #[test]
    fn passages_are_whole_and_differ() {
        let whole = "A cache is a store that keeps the answers to recent questions at hand.";
        let other = "Larger caches miss less often than small ones, but every lookup takes longer.";
        let raw = format!(
            "of the cache, which the page before began to tell of at length. {whole} The cache then\u{c}\
             {whole}\n\n{other}\n\nCache . . . . . . . . 3"
        );
        let text = Text::of_file("a.pdf", &raw);
        let mut found = best(&Topic::new("caches").weighed_by([&text]), &text, 5);
        found.sort();
        assert_eq!(found, [whole, other]);
    }
}
