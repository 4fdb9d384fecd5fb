//! What a user's file says of itself, on its first page and in its name.

use triumvir_research::{
    retraction,
    words::{is_common, words},
};

use crate::merge;

/// A title may be set in so many lines, among the first few.
const TITLE_LINES: usize = 4;
const FIRST_LINES: usize = 8;
const LINE_BYTES: usize = 400;
/// The common words that an imprint may have, as in the name of a journal.
const IN_NAMES: [&str; 8] = ["and", "as", "at", "for", "in", "of", "on", "the"];

/// Notes may name another work in the same way, so none of this goes into the bibliography.
#[derive(Default)]
pub struct Cover {
    pub doi: String,
    pub arxiv: String,
    /// The [letters](merge::letters) of whatever may be its title.
    pub titles: Vec<String>,
    pub is_stamped: bool,
}

impl Cover {
    pub fn of(name: &str, raw: &str) -> Self {
        let mut lines = retraction::margins(raw);
        lines.retain(|line| line.len() <= LINE_BYTES);
        let first = &lines[..lines.len().min(FIRST_LINES)];
        let first = &first[..first.iter().position(|it| is_item(it)).unwrap_or(first.len())];
        let runs = (1..=TITLE_LINES).flat_map(|size| first.windows(size));
        let titles = runs.map(|run| merge::letters(&run.concat()).collect()).collect();
        let imprints = || lines.iter().filter(|line| is_imprint(line));
        let arxiv =
            imprints().find_map(|line| arxiv_id(line.to_lowercase().split_once("arxiv")?.1));
        Self {
            doi: imprints().find_map(|line| doi(line)).unwrap_or_default(),
            arxiv: arxiv.or_else(|| arxiv_id(name)).unwrap_or_default(),
            titles,
            is_stamped: retraction::is_stamped(raw),
        }
    }
}

/// Whether a line gives an id as a publisher does. A sentence or a list is citing another work.
fn is_imprint(line: &str) -> bool {
    let parts: Vec<_> = line.split_whitespace().collect();
    let is_id = |part: &&str| ["doi", "arxiv"].iter().any(|it| part.to_lowercase().contains(it));
    let Some(at) = parts.iter().position(is_id) else { return false };
    let leads_up =
        |word: &&str| word.chars().all(char::is_lowercase) && !["at", "as"].contains(word);
    let is_prose = |word: &str| {
        word.len() > 1 && is_common(word) && !IN_NAMES.contains(&&*word.to_lowercase())
    };
    !is_item(line)
        && !parts[at].starts_with('(')
        && !parts[..at].last().is_some_and(leads_up)
        && !parts.iter().filter(|it| !it.contains('/')).flat_map(|it| words(it)).any(is_prose)
}

fn is_item(line: &str) -> bool {
    ["- ", "* ", "• ", "["].iter().any(|mark| line.starts_with(mark))
}

fn doi(line: &str) -> Option<String> {
    let after = line.to_lowercase().split_once("doi")?.1.to_owned();
    Some(merge::doi(&after)?.trim_end_matches(['.', ',', ';', ')', '>', '"', '*']).into())
}

/// The first of the form `2101.00001`, or `cs/0101001`. arXiv refuses a list that has any other.
fn arxiv_id(text: &str) -> Option<String> {
    let is_dated = |digits: &str| {
        let month = digits.get(2..4).and_then(|month| month.parse().ok());
        digits.bytes().all(|it| it.is_ascii_digit())
            && month.is_some_and(|it: u8| (1..=12).contains(&it))
    };
    let parts: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').collect();
    parts.array_windows().find_map(|&[first, second]| {
        let number = second.split(['v', '-']).next()?;
        let is_new = first.len() == 4 && is_dated(first) && (4..=5).contains(&number.len());
        let is_old = number.len() == 7 && is_dated(number);
        let id = format!("{first}{}{number}", if is_old { '/' } else { '.' });
        ((is_new || is_old) && number.parse::<u32>().is_ok() && text.contains(&id)).then_some(id)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_s_own_ids_are_told_from_those_that_it_cites() {
        for (name, line, expected) in [
            ("a.pdf", "DOI: 10.1000/ABC.", ("10.1000/abc", "")),
            ("a.pdf", "Journal of Memory 3 (2021) https://doi.org/10.1000/a", ("10.1000/a", "")),
            ("a.pdf", "arXiv:2101.00009v2 [cs.DS] 4 Jan 2021", ("", "2101.00009")),
            ("a.pdf", "arXiv:hep-th/9901001v1 1 Jan 1999", ("", "hep-th/9901001")),
            ("2101.00009v1.pdf", "", ("", "2101.00009")),
            ("2021.1234.pdf", "We dispute the result of doi:10.1000/a here.", ("", "")),
            ("a.md", "Based on doi:10.1000/a", ("", "")),
            ("a.md", "Doe claims gains (arXiv:2101.00009).", ("", "")),
            ("a.md", "- arXiv:2101.00009", ("", "")),
            ("a.md", "## References\nDoe, doi:10.1000/a", ("", "")),
        ] {
            let cover = Cover::of(name, &format!("# Caches\n\n{line}\n"));
            assert_eq!((&*cover.doi, &*cover.arxiv), expected, "{line}");
        }
    }
}
