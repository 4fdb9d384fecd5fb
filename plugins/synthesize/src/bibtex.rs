//! The sources as BibTeX. An entry has only what a service or the file gave.

use triumvir_research::{
    shelf::Work,
    words::{is_common, words},
};

use crate::markdown::visible;

pub fn entries(works: &[Work]) -> String {
    works.iter().map(entry).collect::<Vec<_>>().join("\n")
}

fn entry(Work { id, source, .. }: &Work) -> String {
    let name = |name: &str| match escape(name) {
        // BibTeX would take it for several people, or refuse it.
        name if name.to_lowercase().contains(" and ") || name.matches(',').count() > 1 => {
            format!("{{{name}}}")
        }
        name => name,
    };
    let authors: Vec<_> = source.authors.lines().map(name).collect();
    let is_published = !source.doi.is_empty() && !source.venue.is_empty();
    let only = |wanted: bool, text: &str| if wanted { escape(text) } else { String::new() };
    let retracted = (!source.retracted.is_empty()).then(|| "Retracted or withdrawn".to_owned());
    let file = (!source.file.is_empty()).then(|| format!("File {}", source.file));
    let notes: Vec<_> = retracted.into_iter().chain(file).collect();
    let fields = [
        ("title", format!("{{{}}}", escape(&source.title))),
        ("author", authors.join(" and ")),
        ("year", escape(&source.year)),
        (if is_published { "journal" } else { "howpublished" }, escape(&source.venue)),
        // Styles read it verbatim.
        ("doi", visible(&source.doi).replace(['{', '}', '\\', '\n'], "")),
        ("eprint", escape(&source.arxiv)),
        ("archiveprefix", only(!source.arxiv.is_empty(), "arXiv")),
        ("note", escape(&notes.join(". "))),
    ];
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    let lines: String = given.map(|(name, value)| format!("  {name} = {{{value}}},\n")).collect();

    let surname = source.authors.lines().next().and_then(|author| words(author).last());
    let word = words(&source.title).find(|word| !is_common(word));
    let parts = surname.into_iter().chain([source.year.as_str()]).chain(word);
    let key: String = parts.flat_map(str::chars).filter(char::is_ascii_alphanumeric).collect();
    let kind = if is_published { "article" } else { "misc" };
    format!("@{kind}{{{id}-{},\n{lines}}}\n", key.to_lowercase())
}

/// LaTeX shows it as it is written, and BibTeX finds its braces balanced.
fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' => r"\textbackslash{}".into(),
        '{' => r"\textbraceleft{}".into(),
        '}' => r"\textbraceright{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '%' | '&' | '#' | '_' | '$' => format!("\\{c}"),
        '\n' => " ".into(),
        _ => c.to_string(),
    };
    visible(text).chars().map(escape).collect()
}
