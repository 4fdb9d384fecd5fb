//! Finds by rule the terms that the sources use when they speak of the topic.

use std::collections::{BTreeMap, BTreeSet};

use triumvir_research::{
    rank::Topic,
    records::Concept,
    shelf::Work,
    words::{is_common, plain, sentences, stem, words},
};

use crate::passages::is_whole;

const MOST: usize = 8;
/// Of each source, and how many of all those must have a term.
const PARAGRAPHS: usize = 40;
const FEWEST_USES: usize = 2;
const DEFINING: [&str; 7] =
    ["is a", "is an", "is the", "are the", "is defined", "refers to", "means"];

/// A phrase with one of these is seldom a term.
const VAGUE: &[&str] = &[
    "bad",
    "best",
    "better",
    "different",
    "first",
    "good",
    "important",
    "known",
    "large",
    "last",
    "new",
    "old",
    "particular",
    "possible",
    "simple",
    "small",
    "various",
];

#[derive(Default)]
struct Uses<'a> {
    spelling: String,
    source: &'a str,
    count: usize,
    weight: f64,
}

pub fn by_rule(topic: &Topic, works: &[Work]) -> Vec<Concept> {
    let mut terms = BTreeMap::<Vec<String>, Uses>::new();
    for work in works {
        for (score, paragraph) in topic.best(&work.text).into_iter().take(PARAGRAPHS) {
            let phrases =
                phrases(&paragraph.text).filter(|it| !words(it).all(|word| topic.has(word)));
            let phrases: BTreeMap<Vec<_>, _> =
                phrases.map(|it| (words(&it).map(stem).collect(), it)).collect();
            for (stems, spelling) in phrases {
                let new = || Uses { spelling, source: &work.id, ..Uses::default() };
                let uses = terms.entry(stems).or_insert_with(new);
                uses.count += 1;
                uses.weight += score * score;
            }
        }
    }
    let mut terms: Vec<_> =
        terms.into_iter().filter(|(_, uses)| uses.count >= FEWEST_USES).collect();
    let worth = |(stems, uses): &(Vec<String>, Uses)| uses.weight * stems.len() as f64;
    terms.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
    let mut pairs = BTreeSet::new();
    terms.retain(|(stems, _)| {
        stems.windows(2).filter(|pair| !pairs.insert(pair.to_vec())).count() == 0
    });
    let concept = |(_, uses): (_, Uses)| {
        let (source, explanation) = definition(&uses.spelling, works).unwrap_or((uses.source, ""));
        let (source, explanation) = (source.into(), explanation.into());
        Concept { concept: uses.spelling, source, explanation, ..Concept::default() }
    };
    let own = topic.terms.iter().filter_map(|term| {
        let (source, explanation) = definition(&term.word, works)?;
        let concept = words(explanation)
            .find(|word| topic.has(word) && term.word.starts_with(&word.to_lowercase()))?
            .into();
        Some(Concept {
            concept,
            source: source.into(),
            explanation: explanation.into(),
            ..Concept::default()
        })
    });
    own.chain(terms.into_iter().take(MOST).map(concept)).collect()
}

/// Runs of two or three words, with no common word or punctuation among them.
fn phrases(text: &str) -> impl Iterator<Item = String> {
    let mut found = Vec::new();
    for clause in text.split(|c: char| !c.is_alphanumeric() && !" -".contains(c)) {
        let all: Vec<_> = clause.split_whitespace().collect();
        let is_filler = |word: &&str| {
            is_common(word)
                || VAGUE.contains(word)
                || word.len() < 3
                || word.ends_with("ly")
                || !word.starts_with(char::is_alphabetic)
        };
        for run in all.split(is_filler) {
            // A term ends in a noun.
            let runs =
                run.windows(2).chain(run.windows(3)).filter(|it| !it[it.len() - 1].ends_with("ed"));
            found.extend(runs.map(|run| run.join(" ")));
        }
    }
    found.into_iter()
}

/// A sentence that says what the term is or spells it out, with its source's id.
fn definition<'a>(term: &str, works: &'a [Work]) -> Option<(&'a str, &'a str)> {
    let term = plain(term);
    let term = term.strip_suffix('s').unwrap_or(&term);
    let abbreviated = format!("({})", term.to_uppercase());
    let defines = |sentence: &&str| {
        let opening = plain(&sentence[..sentence.floor_char_boundary(term.len() + 40)]);
        let articles = ["a ", "an ", "the ", ""].into_iter();
        let rest = articles.filter_map(|it| opening.strip_prefix(it)?.strip_prefix(term));
        let mut rest = rest.map(|rest| rest.trim_start_matches('s'));
        rest.any(|rest| DEFINING.iter().any(|verb| rest.starts_with(&format!(" {verb} "))))
            || sentence.contains(&abbreviated)
    };
    let last_word = term.rsplit(' ').next()?;
    works.iter().find_map(|work| {
        let prose = work
            .text
            .paragraphs
            .iter()
            .filter(|it| it.is_prose && it.text.to_lowercase().contains(last_word));
        let all = prose.flat_map(|it| sentences(&it.text).into_iter().map(|at| &it.text[at]));
        let mut fit = all.filter(|it| it.len() < 500 && is_whole(it, true));
        Some((work.id.as_str(), fit.find(defines)?))
    })
}
