//! Makes one source of a work that was found more than once.

use triumvir_research::{records::Source, text::Text, words::plain};

use crate::cover::Cover;

/// A shorter title, such as "Introduction", may belong to many works.
const TITLE_WORDS: usize = 4;

pub struct Candidate {
    pub source: Source,
    pub text: Text,
    /// Among a service's results, from 0.
    pub place: Option<u32>,
    pub cover: Cover,
}

impl Candidate {
    pub fn found(source: Source, place: u32) -> Self {
        let text = Text::of_abstract(&source.summary);
        Self { text, source, place: Some(place), cover: Cover::default() }
    }

    pub fn is_file(&self) -> bool {
        !self.source.file.is_empty()
    }

    /// Its DOI and its arXiv id: a service's, or else those that are printed on it.
    pub fn ids(&self) -> [&str; 2] {
        let pairs = [(&self.source.doi, &self.cover.doi), (&self.source.arxiv, &self.cover.arxiv)];
        pairs.map(|(given, printed)| if given.is_empty() { printed } else { given }.as_str())
    }

    fn is_copy_of(&self, other: &Self) -> bool {
        let (own, others) = (&self.text.paragraphs, &other.text.paragraphs);
        match self.source.file.is_empty() || other.source.file.is_empty() {
            true => is_same(&self.source, &other.source),
            false => {
                self.text.title == other.text.title
                    && own.len() == others.len()
                    && own.iter().zip(others).all(|(a, b)| a.text == b.text)
            }
        }
    }

    /// Its own fields stand, and `other` fills the gaps.
    fn absorb(&mut self, other: Self) {
        let (own, new) = (&mut self.source, other.source);
        if own.file.is_empty() && (own.summary.is_empty() || !new.file.is_empty()) {
            self.text = other.text;
        }
        if !own.found_in.contains(&new.found_in) {
            own.found_in += &format!(", {}", new.found_in);
        }
        for (own, new) in [
            (&mut own.authors, new.authors),
            (&mut own.year, new.year),
            (&mut own.venue, new.venue),
            (&mut own.doi, new.doi),
            (&mut own.arxiv, new.arxiv),
            (&mut own.openalex, new.openalex),
            (&mut own.summary, new.summary),
            (&mut own.file, new.file),
            (&mut own.open_copies, new.open_copies),
            (&mut own.retracted, new.retracted),
        ] {
            if own.is_empty() {
                *own = new;
            }
        }
        self.place = self.place.into_iter().chain(other.place).min();
    }
}

pub fn distinct(candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut kept = Vec::<Candidate>::new();
    for candidate in candidates {
        // It may tie together two that had nothing in common: one by DOI, the other by arXiv id.
        // But two files that differ are both read, even if they are drafts of one work.
        let mut has_file = false;
        let is_copy = |it: &mut Candidate| {
            it.is_copy_of(&candidate) && !(it.is_file() && std::mem::replace(&mut has_file, true))
        };
        let mut copies: Vec<_> = kept.extract_if(.., is_copy).collect();
        copies.sort_by_key(|it| !it.is_file());
        copies.push(candidate);
        kept.extend(copies.into_iter().reduce(|mut first, copy| {
            first.absorb(copy);
            first
        }));
    }
    kept
}

pub fn is_same(a: &Source, b: &Source) -> bool {
    if !a.file.is_empty() && !b.file.is_empty() {
        return a.file == b.file;
    }
    let ids = [(&a.doi, &b.doi), (&a.arxiv, &b.arxiv), (&a.openalex, &b.openalex)];
    let mut both = ids.into_iter().filter(|(a, b)| !a.is_empty() && !b.is_empty()).peekable();
    if both.peek().is_some() {
        return both.any(|(a, b)| a == b);
    }
    letters(&a.title).eq(letters(&b.title)) && is_telling(&a.title)
}

/// What counts when titles are compared.
pub fn letters(title: &str) -> impl Iterator<Item = char> {
    title.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
}

pub fn is_telling(title: &str) -> bool {
    plain(title).split(' ').count() >= TITLE_WORDS
}

/// In lower case, without the resolver. arXiv's own are left to [`arxiv_id`].
pub fn doi(text: &str) -> Option<String> {
    let doi = text[text.find("10.")?..].split_whitespace().next()?.to_lowercase();
    (doi.contains('/') && doi.len() < 200 && arxiv_id(&doi).is_none()).then_some(doi)
}

/// From an address or a DOI, without the version.
pub fn arxiv_id(text: &str) -> Option<String> {
    let marks = ["arxiv.org/abs/", "arxiv.org/pdf/", "10.48550/arxiv."];
    let lower = text.trim().to_lowercase();
    let id = marks
        .into_iter()
        .find_map(|mark| Some(lower.split_once(mark)?.1))?
        .trim_end_matches(".pdf");
    let id = id
        .rsplit_once('v')
        .filter(|(_, version)| version.parse::<u32>().is_ok())
        .map_or(id, |it| it.0);
    let is_id = id.chars().all(|c| c.is_ascii_alphanumeric() || "./-".contains(c));
    (is_id && (7..40).contains(&id.len())).then(|| id.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_found_however_they_are_written() {
        for written in
            ["http://arxiv.org/abs/2101.00001v12", "https://doi.org/10.48550/arXiv.2101.00001"]
        {
            assert_eq!((arxiv_id(written).unwrap().as_str(), doi(written)), ("2101.00001", None));
        }
        assert_eq!(arxiv_id("arxiv.org/pdf/solv-int/9901001.pdf").unwrap(), "solv-int/9901001");
        assert_eq!(doi("https://doi.org/10.1000/ABC").unwrap(), "10.1000/abc");
    }

    #[test]
    fn works_merge_by_either_id_and_by_title_only_where_no_id_differs() {
        let work = |[title, doi, arxiv]: [&str; 3]| {
            let (title, doi, arxiv) = (title.into(), doi.into(), arxiv.into());
            Candidate::found(Source { title, doi, arxiv, ..Source::default() }, 0)
        };
        let works = [
            ["By DOI", "10.1/a", ""],
            ["By id", "", "1"],
            ["By both", "10.1/a", "1"],
            ["A survey of caches", "10.1/b", ""],
            ["A Survey of Caches.", "", "2"],
            ["A survey of caches", "10.1/c", ""],
            ["Notes", "", ""],
            ["Notes", "", ""],
        ];
        let kept = distinct(works.map(work).into());
        let ids: Vec<_> =
            kept.iter().map(|it| format!("{}+{}", it.source.doi, it.source.arxiv)).collect();
        assert_eq!(ids, ["10.1/a+1", "10.1/b+2", "10.1/c+", "+", "+"]);
    }
}
