//! Lays out the report: the answer first, then the evidence, then how it was made.

use triumvir_research::{
    count,
    model::no_room_for,
    records::{Retraction, Step},
};

use crate::{
    bibtex,
    evidence::{Cited, Evidence},
    hypotheses,
    markdown::{block, inline, link},
    sources::{self, origin},
    summary::{Point, Summary, Written},
};

const LEADING_PASSAGES: usize = 3;
const NAMED_FILES: usize = 100;

const MARKS: &str = "\
| Mark | Means |
| --- | --- |
| proved | The host checked a Lean proof of the statement that is shown. |
| measured | The script that is shown ran in the sandbox after its prediction was fixed, and its runs agree. |
| inconclusive | Its runs fall on both sides of the prediction, or some failed. |
| quoted | The quotation is in the source, at that place. That does not make it true, and any words before it are a model's. |
| unverified | None of these. |

Pages are counted from the start of the file, and may differ from the printed numbers.

";

pub fn render(evidence: &Evidence, summary: &Summary) -> String {
    let shelf = evidence.shelf;
    let mut text = format!(
        "# {}\n\nFrom {}: {}. [How this was made](#how-this-was-made) explains the marks, and says \
         what was not done.\n\n",
        inline(&shelf.question),
        count(shelf.works.len(), "source"),
        evidence.tally(),
    );
    let absent = shelf.topic.terms.iter().filter(|term| term.is_absent);
    let absent: Vec<_> = absent.map(|term| format!("“{}”", inline(&term.word))).collect();
    if !absent.is_empty() {
        text += &format!(
            "**No source's text has {}**, so this may not answer the topic.\n\n",
            absent.join(" or ")
        );
    }
    let retracted: Vec<_> =
        shelf.works.iter().filter(|it| it.is_retracted()).map(|it| link(&it.id)).collect();
    if !retracted.is_empty() {
        text += &format!(
            "**Retracted or withdrawn: {}.** Nothing is quoted from such a work.\n\n",
            retracted.join(", ")
        );
    }
    let mut section = |title: &str, body: String| {
        if !body.is_empty() {
            text += &format!("## {title}\n\n{}\n\n", body.trim_end());
        }
    };
    match summary {
        Ok(written) => section("Summary", summarize(evidence, &written.points)),
        // It would only repeat the first passages below.
        Err(_) if shelf.works.len() == 1 => {}
        Err(_) => section("Start here", leading_passages(evidence)),
    }
    section(
        "Hypotheses",
        evidence.hypotheses.iter().map(|it| hypotheses::render(evidence, it)).collect(),
    );
    section(
        "Sources, best match first",
        shelf.works.iter().map(|it| sources::render(evidence, it)).collect(),
    );
    section("Concepts", concepts(&evidence.concepts));
    section("Retracted works, left out", evidence.retractions.iter().map(retraction).collect());
    section("Files left out", left_out(evidence));
    section("How this was made", format!("{}\n{MARKS}", steps(evidence, summary)));
    let entries = block("bibtex", &bibtex::entries(&shelf.works));
    section(
        "References",
        format!("These are also in [references.bib](references.bib).\n\n{entries}"),
    );
    text.truncate(text.trim_end().len());
    text + "\n"
}

fn summarize(evidence: &Evidence, points: &[Point]) -> String {
    let point = |Point { text, evidence: ids }: &Point| {
        let marks = evidence.marks().filter(|(id, _)| ids.iter().any(|it| it == id));
        let marks: Vec<_> =
            marks.map(|(id, mark)| format!("{} {}", link(id), mark.name())).collect();
        format!("- {} ({})\n", inline(text), marks.join("; "))
    };
    "A model's reading of the evidence that each point names.\n\n".to_owned()
        + &points.iter().map(point).collect::<String>()
}

fn leading_passages(evidence: &Evidence) -> String {
    let mut scored = Vec::new();
    for claims in evidence.claims.chunk_by(|a, b| a.work.id == b.work.id) {
        // A source's claims come best first, and a second voice is worth more than a second passage.
        for (claim, rank) in claims.iter().zip(0..) {
            let Some(quotation) = &claim.quotation else { continue };
            let score = evidence.shelf.topic.score(&quotation.paragraph.heading, &quotation.text);
            scored.extend((score > 0.0).then_some((score * 0.8_f64.powi(rank), claim, quotation)));
        }
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = scored.into_iter().take(LEADING_PASSAGES).map(|(_, claim, quotation)| {
        let (text, origin) = (inline(&quotation.text), origin(claim.work, quotation));
        format!("> {text}\n>\n> — {origin} ({} quoted)\n\n", link(&claim.id))
    });
    match best.collect::<String>() {
        none if none.is_empty() => none,
        passages => format!(
            "There is no summary. These passages match the topic's words best.\n\n{passages}"
        ),
    }
}

fn concepts(concepts: &[Cited]) -> String {
    let (mut text, mut others, mut seen) = (String::new(), Vec::new(), Vec::new());
    for Cited { words, work, quotation, .. } in concepts {
        match quotation {
            _ if seen.contains(&words.to_lowercase()) => {}
            Some(quotation) => {
                let (source, place) = (link(&work.id), quotation.paragraph.place);
                text += &format!(
                    "- **{}**: “{}” ({source}, {place})\n",
                    inline(words),
                    inline(&quotation.text)
                );
            }
            None => others.push(inline(words)),
        }
        seen.push(words.to_lowercase());
    }
    if !others.is_empty() {
        text += &format!(
            "\nTerms that recur near the topic, to search for next: {}.",
            others.join(", ")
        );
    }
    text.trim_start().into()
}

fn retraction(Retraction { title, doi, arxiv, left_out_because }: &Retraction) -> String {
    let parts = [inline(title)].into_iter().chain(sources::links(doi, arxiv, ""));
    format!("- {}: {}.\n", parts.collect::<Vec<_>>().join(" · "), inline(left_out_because))
}

fn left_out(Evidence { unread, unused, .. }: &Evidence) -> String {
    let line = |(name, why): &(String, String)| {
        format!("- {} was not read: {}.\n", inline(name), inline(why))
    };
    let mut text: String = unread.iter().map(line).collect();
    if !unused.is_empty() {
        let mut names: Vec<_> = unused.iter().take(NAMED_FILES).map(|name| inline(name)).collect();
        names.extend(
            (unused.len() > NAMED_FILES)
                .then(|| format!("and {} more", unused.len() - NAMED_FILES)),
        );
        text += &format!("- Read, but a copy of another file: {}.\n", names.join(", "));
    }
    text
}

fn steps(evidence: &Evidence, summary: &Summary) -> String {
    let noted = |step: Step| {
        let note = evidence.notes.iter().rfind(|note| note.step == step.name());
        note.map_or("Not done: the workflow has no such task.".into(), |it| it.note.clone())
    };
    let all = &evidence.hypotheses;
    let proofs = match all.iter().filter(|it| it.proof.is_some()).count() {
        _ if all.is_empty() => "Not done: there are no hypotheses.".into(),
        0 => "Not done: no hypothesis was proved.".into(),
        proved => format!("Proved {proved} of {}.", count(all.len(), "hypothesis")),
    };
    let summary = match summary {
        Ok(Written { points, unshown }) => {
            let limit = no_room_for(*unshown).unwrap_or_default();
            format!("A model wrote {}. {limit}", count(points.len(), "point"))
        }
        Err(why) => format!("Not done: {why}"),
    };
    let rows = [
        ("Search", noted(Step::Search)),
        ("Claims", noted(Step::Claims)),
        ("Hypotheses", noted(Step::Hypotheses)),
        ("Proofs", proofs),
        ("Experiment design", noted(Step::Design)),
        ("Measurement", noted(Step::Run)),
        ("Summary", summary),
    ];
    let rows = rows.map(|(step, outcome)| format!("| {step} | {} |\n", inline(&outcome)));
    format!("| Step | Outcome |\n| --- | --- |\n{}", rows.concat())
}
