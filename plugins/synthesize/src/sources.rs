//! The report's part on the sources: what each is, where to read in it, and what it says.

use triumvir_research::{
    quote::Quotation,
    records::{Download, Source},
    shelf::Work,
    text::{Paragraph, Place},
};

use crate::{
    evidence::{Cited, Evidence},
    markdown::{anchor, inline, link},
};

const NAMED_AUTHORS: usize = 3;
const SECTIONS: usize = 4;
/// A section is not named under this share of the best one's score.
const WEAKEST: f64 = 0.4;

pub fn render(evidence: &Evidence, work: &Work) -> String {
    let Work { id, source, text, .. } = work;
    let mark = if work.is_retracted() { "RETRACTED: " } else { "" };
    let mut part =
        format!("### {id}. {mark}{}{}\n\n{}\n\n", inline(&source.title), anchor(id), about(work));
    if !source.file.is_empty() {
        let in_part = format!("{} (in part)", source.file);
        part += match evidence.unread.iter().any(|(name, _)| *name == in_part) {
            true => "Your file; its text was read [in part](#files-left-out).",
            false => "Your file; the full text was read.",
        };
        part += match source.weak.is_empty() {
            true => "\n\n",
            false => " **A weak match:** it has few of the topic's words, or none.\n\n",
        };
    }
    if work.is_retracted() {
        let why = inline(&source.retracted);
        return part
            + &format!("**Retracted or withdrawn:** {why}. Nothing was taken from it.\n\n");
    }
    let sections = evidence.shelf.topic.sections(text);
    if let [(top, _), ..] = sections[..]
        && text.paragraphs.iter().any(|it| it.heading != text.paragraphs[0].heading)
    {
        let best = sections.iter().take(SECTIONS).filter(|(score, _)| *score >= top * WEAKEST);
        let named: Vec<_> =
            best.map(|(_, it)| format!("“{}” ({})", inline(&it.heading), it.place)).collect();
        part += &format!("Where to read: {}.\n\n", named.join("; "));
    }
    let claims = evidence.claims.iter().filter(|claim| claim.work.id == *id);
    let claims: String = claims.map(claim).collect();
    part + if claims.is_empty() { "Nothing was taken from it.\n\n" } else { &claims }
}

fn about(work: &Work) -> String {
    let Source { authors, year, venue, doi, arxiv, openalex, file, .. } = &work.source;
    let mut names: Vec<_> = authors.lines().collect();
    if names.len() > NAMED_AUTHORS {
        names.splice(NAMED_AUTHORS.., ["and others"]);
    }
    let facts = [&names.join(", "), venue, year, file].map(|fact| inline(fact));
    let read = file.is_empty().then(|| reading(work));
    let all = facts.into_iter().chain(links(doi, arxiv, openalex)).chain(read);
    all.filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" · ")
}

/// How much was read of a work that a service found.
fn reading(work: &Work) -> String {
    let Download { host, lacks, .. } = work.download.clone().unwrap_or_default();
    let read = match (work.is_downloaded(), work.source.summary.is_empty()) {
        (true, _) => format!("; the full text was read, from {host}"),
        (false, true) => ", with no abstract".into(),
        (false, false) => "; only the abstract was read".into(),
    };
    inline(&format!("Found in {}{read}. {lacks}", work.source.found_in))
}

pub fn links(doi: &str, arxiv: &str, openalex: &str) -> Vec<String> {
    let addresses = [
        ("doi:", "https://doi.org/", doi),
        ("arXiv:", "https://arxiv.org/abs/", arxiv),
        ("OpenAlex ", "https://openalex.org/", openalex),
    ];
    let addresses = addresses.into_iter().filter(|(.., id)| !id.is_empty());
    let link = |(label, base, id)| format!("[{label}{}]({base}{})", inline(id), in_address(id));
    addresses.map(link).collect()
}

fn in_address(id: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"./-_".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    id.bytes().map(encode).collect()
}

fn claim(cited: &Cited) -> String {
    let Cited { id, words, quotation, .. } = cited;
    let head = format!("- **{id}, {}.**{}", cited.mark().name(), anchor(id));
    match quotation {
        Some(Quotation { paragraph, text }) => {
            let lead = format!("{} ({})", inline(words), place(paragraph));
            format!("{head} {}\n  > {}\n\n", lead.trim_start(), inline(text))
        }
        None => format!(
            "{head} {} (The quotation given for this is not in the source.)\n\n",
            inline(words)
        ),
    }
}

fn place(Paragraph { place, heading, .. }: &Paragraph) -> String {
    match heading.is_empty() || *place == Place::Abstract {
        true => place.to_string(),
        false => format!("{place}, “{}”", inline(heading)),
    }
}

/// Where a quotation is, for a reader who is not looking at its source's part.
pub fn origin(work: &Work, quotation: &Quotation) -> String {
    format!("{} {}, {}", link(&work.id), inline(&work.source.title), quotation.paragraph.place)
}
