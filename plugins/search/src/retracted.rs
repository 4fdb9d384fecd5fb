//! Finds out which works are retracted or withdrawn, whichever copy of them says so.

use std::collections::BTreeSet;

use triumvir_research::{
    records::Source,
    retraction::{self, Label},
    words::words,
};

use crate::{
    merge::{self, Candidate},
    service::{Send, Service, Trouble},
};

/// Merges the copies of each work, and marks those that any of them shows to be retracted.
pub fn merged(mut copies: Vec<Candidate>) -> Vec<Candidate> {
    let news = |all: &[Candidate]| -> Vec<_> {
        all.iter().map(|it| &it.source).filter(|it| is_news(it)).cloned().collect()
    };
    copies.iter_mut().for_each(|it| read(&mut it.source));
    // A merged work has the ids of all its copies, but the title of only one.
    let apart = news(&copies);
    let mut works = merge::distinct(copies);
    let together = news(&works);
    flag(&mut works, &[apart, together].concat());
    works
}

/// Notes what a work's own title or abstract says.
fn read(work: &mut Source) {
    let why = match retraction::label(&work.title) {
        _ if !work.retracted.is_empty() => return,
        Some(Label::Plain(_)) => "its title says so",
        _ if retraction::abstract_says_so(&work.summary) => "its abstract says so",
        _ => return,
    };
    work.retracted = why.into();
}

/// Asks each service about the works that it has not itself found. Also gives what went wrong.
pub fn look_up(
    send: Send,
    services: &[&Service],
    works: &[&Candidate],
) -> (Vec<Source>, Vec<String>) {
    let (mut known, mut failures) = (Vec::new(), Vec::new());
    for service in services {
        let open = works.iter().filter(|it| {
            it.source.retracted.is_empty() && !it.source.found_in.contains(service.name)
        });
        let ids = open.map(|it| it.ids()).filter_map(|[doi, arxiv]| (service.id)(doi, arxiv));
        let (found, trouble) = service.look_up(send, &Vec::from_iter(BTreeSet::from_iter(ids)));
        known.extend(found);
        if let Some(Trouble::Failed(why)) = trouble {
            failures.push(format!("{} could not be asked about retractions: {why}.", service.name));
        }
    }
    known.iter_mut().for_each(read);
    (known, failures)
}

/// Whether a record speaks of a retraction, and so may bear on other works than itself.
fn is_news(work: &Source) -> bool {
    !work.retracted.is_empty() || retraction::label(&work.title).is_some()
}

/// Marks the candidates that are the work of a retracted one of the `records`, or that a notice
/// among those names.
pub fn flag(candidates: &mut [Candidate], records: &[Source]) {
    for record in records.iter().filter(|it| is_news(it)) {
        let (title, is_notice) = match retraction::label(&record.title) {
            // As in: Retraction notice to “TITLE” [Journal 3 (2010)].
            Some(Label::Plain(rest) | Label::Doubtful(rest)) => {
                (rest.split(['”', '"', '[']).find(|it| !it.is_empty()).unwrap_or_default(), true)
            }
            None => (&*record.title, false),
        };
        let letters: String = merge::letters(title).collect();
        let has_title = |it: &Candidate| {
            let is_same = merge::letters(&it.source.title).eq(letters.chars());
            !letters.is_empty() && (is_same || it.cover.titles.contains(&letters))
        };
        let is_telling = merge::is_telling(title);
        let names = |it: &Candidate| {
            // A preprint has another DOI than the article, but so has a stranger's work.
            let differs = it.ids().into_iter().zip([&record.doi, &record.arxiv]);
            let differs =
                differs.into_iter().any(|(a, b)| !a.is_empty() && !b.is_empty() && a != b);
            has_title(it)
                && match is_telling {
                    true => is_notice || !differs || shares_an_author(&it.source, record),
                    false => !record.retracted.is_empty() && shares_an_author(&it.source, record),
                }
        };
        // "Withdrawal: …" is a notice only if the rest is the title of another work.
        let is_doubtful = record.retracted.is_empty();
        if is_doubtful && !candidates.iter().any(|it| it.source.title != record.title && names(it))
        {
            continue;
        }
        for it in candidates.iter_mut().filter(|it| it.source.retracted.is_empty()) {
            if is_doubtful && it.source.title == record.title {
                it.source.retracted = "it is a notice of retraction".into();
            } else if !is_doubtful && shares_an_id(it, record) {
                it.source.retracted.clone_from(&record.retracted);
            } else if names(it) {
                it.source.retracted = match is_notice {
                    true => format!("{} has “{}”", record.found_in, record.title),
                    false => format!("of a work with this title, {}", record.retracted),
                };
            }
        }
    }
}

pub fn shares_an_id(candidate: &Candidate, work: &Source) -> bool {
    let mut pairs = candidate.ids().into_iter().zip([&work.doi, &work.arxiv]);
    pairs.any(|(a, b)| !a.is_empty() && a == b)
}

fn shares_an_author(a: &Source, b: &Source) -> bool {
    let surnames = |work: &Source| -> BTreeSet<_> {
        let names = work.authors.lines().filter(|name| *name != "others");
        names.filter_map(|name| words(name).last()).map(str::to_lowercase).collect()
    };
    !surnames(a).is_disjoint(&surnames(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is a title, a DOI and an author. The first is listed as retracted if `is_listed`.
    fn flagged(is_listed: bool, works: &[[&str; 3]]) -> Vec<bool> {
        let source = |work: &[&str; 3]| {
            let [title, doi, authors] = work.map(String::from);
            Source { title, doi, authors, ..Source::default() }
        };
        let mut works: Vec<_> = works.iter().map(source).collect();
        works[0].retracted = if is_listed { "listed" } else { "" }.into();
        let all = merged(works.into_iter().map(|it| Candidate::found(it, 0)).collect());
        all.iter().map(|it| !it.source.retracted.is_empty()).collect()
    }

    #[test]
    fn a_file_is_reached_by_an_id_that_only_another_copy_has() {
        let copy = |doi: &str, retracted: &str| {
            let (doi, arxiv, retracted) = (doi.into(), "2101.00001".into(), retracted.into());
            Candidate::found(Source { doi, arxiv, retracted, ..Source::default() }, 0)
        };
        let mut file = Candidate::found(Source { file: "a.pdf".into(), ..Source::default() }, 0);
        file.cover.doi = "10.1/a".into();
        let works = merged(vec![file, copy("", "withdrawn"), copy("10.1/a", "")]);
        assert_eq!(works[0].source.retracted, "withdrawn");
    }

    #[test]
    fn a_retraction_reaches_the_copies_and_no_namesake() {
        let work = ["A survey of caches", "10.1/a", "Al Roe"];
        let preprint = ["A Survey of Caches.", "10.2/b", "A. Roe"];
        let namesake = ["A survey of caches", "10.3/c", "Bo Poe"];
        assert_eq!(flagged(true, &[work, preprint, namesake]), [true, true, false]);
        for notice in
            ["Retraction notice to “A survey of caches” [Mem. 3]", "Retraction: A survey of caches"]
        {
            assert_eq!(flagged(false, &[[notice, "10.4/d", ""], work]), [true, true], "{notice}");
        }
        let quoting = |doi| ["On “fair” caches and their cost", doi, "Al Roe"];
        assert_eq!(flagged(true, &[quoting("10.1/a"), quoting("10.2/b")]), [true, true]);
        let essay = ["Retraction: what it does to a career", "10.5/e", ""];
        assert_eq!(flagged(false, &[essay, work]), [false, false]);
    }
}
