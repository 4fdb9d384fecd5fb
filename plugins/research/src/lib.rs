//! What the research agents share: their records, and the reading and ranking of text.

pub mod graph;
pub mod model;
pub mod quote;
pub mod rank;
pub mod records;
pub mod retraction;
pub mod shelf;
pub mod text;
pub mod trial;
pub mod words;

use triumvir_sdk::{Carrier, Report, Status};

/// A report on work that was left out. The host lists such tasks by these first words.
pub fn not_done(why: &str) -> Report {
    Report::new(Status::DoneWithConcerns, format!("Not done: {}.", why.trim_end_matches('.')))
}

/// A setting that is a number from 1 to `most`.
pub fn count_setting(carrier: &Carrier, name: &str, most: usize) -> Result<usize, String> {
    let number = carrier.setting(name).and_then(|number| number.trim().parse().ok());
    let number = number.filter(|number| (1..=most).contains(number));
    number.ok_or(format!("the setting `{name}` must be a whole number from 1 to {most}"))
}

/// A setting that is `true` or `false`.
pub fn flag_setting(carrier: &Carrier, name: &str) -> Result<bool, String> {
    let flag = carrier.setting(name).and_then(|flag| flag.trim().parse().ok());
    flag.ok_or(format!("the setting `{name}` must be true or false"))
}

/// `1 claim`, `2 claims`, `2 hypotheses`.
pub fn count(number: usize, noun: &str) -> String {
    match noun.strip_suffix("is") {
        _ if number == 1 => format!("1 {noun}"),
        Some(stem) => format!("{number} {stem}es"),
        None => format!("{number} {noun}s"),
    }
}
