//! What can be said without a model: which lines hold the question's words.

use std::collections::BTreeMap;

use triumvir_sdk::{Error, Host, Report, Status};

const MOST_WORDS: usize = 8;
const MOST_LINES: usize = 10;
const LINES_OF_A_FILE: usize = 3;

const DEFINERS: [&str; 8] =
    ["class", "def", "enum", "fn", "func", "function", "interface", "struct"];

/// Words that any question may have.
const FILLER: &str = "about and are can code could defined did does done file files find for from \
    function get gets handle handled handles happen happens has have how implemented into its not \
    our repository should show that the their there this use used uses was what when where which \
    who why with work works would you";

pub fn search(host: &impl Host, question: &str) -> Result<Report, Error> {
    let words = words(question);
    let mut scores = BTreeMap::new();
    for word in &words {
        let hits = host.search(&format!("(?i){}", stem(word)), None)?.hits;
        // A rare word says more.
        let weight = 1_000 / (hits.len() + 1).ilog2().max(1);
        let mut in_file = BTreeMap::new();
        hits.iter().for_each(|hit| *in_file.entry(hit.path.clone()).or_insert(0) += 1);
        for hit in hits {
            let is_named = hit.path.to_lowercase().contains(stem(word));
            let defines = hit.text.split_whitespace().take(3).any(|it| DEFINERS.contains(&it));
            // In percent: the code that is about a thing defines it, and names it often.
            let bonus =
                30 * u32::from(defines) + 10 * u32::from(is_named) + in_file[&hit.path].min(30);
            *scores.entry((hit.path, hit.line)).or_insert(0) += weight * (100 + bonus);
        }
    }
    let mut ranked = Vec::from_iter(scores);
    ranked.sort_by_key(|(_, score)| std::cmp::Reverse(*score));
    let mut shown = BTreeMap::new();
    let has_room = |((path, _), _): &&((String, u32), u32)| {
        *shown.entry(path.clone()).and_modify(|count| *count += 1).or_insert(1) <= LINES_OF_A_FILE
    };
    let best = ranked.iter().filter(has_room).take(MOST_LINES);
    let places: String = best.map(|((path, line), _)| format!("\n`{path}:{line}`")).collect();
    let searched = words.join(", ");
    Ok(match (words.is_empty(), places.is_empty()) {
        (true, _) => Report::blocked("By rule, no model. The question has no word to search for."),
        (_, true) => {
            Report::blocked(format!("By rule, no model. No line holds any of: {searched}."))
        }
        _ => Report::new(
            Status::Done,
            format!(
                "By rule, no model: this is a search, not an answer. These lines best match \
                 {searched}.{places}"
            ),
        ),
    })
}

/// They hold nothing that is special in a regular expression.
fn words(question: &str) -> Vec<String> {
    let all = question.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_lowercase);
    let mut words = Vec::new();
    for word in all.filter(|word| (2..=80).contains(&word.len())) {
        let is_filler = FILLER.split(' ').any(|filler| filler == word)
            || "an as at be by do if in is it me of on or to we".split(' ').any(|it| it == word);
        if !is_filler && !words.contains(&word) && words.len() < MOST_WORDS {
            words.push(word);
        }
    }
    words
}

/// So that `retries` finds `retry`.
fn stem(word: &str) -> &str {
    let stems =
        ["ies", "ied", "ing", "ed", "es", "s"].iter().filter_map(|it| word.strip_suffix(it));
    stems.into_iter().find(|stem| stem.len() >= 4).unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_words_that_say_something_are_searched_for() {
        let found = words("Where are HTTP retries (max_tries.*) handled in the DB? Retries!");
        assert_eq!(
            Vec::from_iter(found.iter().map(|it| stem(it))),
            ["http", "retr", "max_tr", "db"]
        );
    }
}
