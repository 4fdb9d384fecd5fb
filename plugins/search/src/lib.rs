//! Finds sources in arXiv, OpenAlex and the user's files, and records the best.

mod arxiv;
mod merge;
mod openalex;
mod service;

use merge::Candidate;
use service::{Service, Trouble};
use triumvir_research::{
    count, count_setting,
    graph::Graph,
    rank::Topic,
    records::{Search, Source, Step},
    text::Text,
};
use triumvir_sdk::{Carrier, Host, Report, Status, bindings::triumvir::agent::http, text::gist};

triumvir_sdk::export_agent!(run);

/// A source that scores less than this share of the best one only mentions a word of the topic.
const WEAKEST: f64 = 0.2;

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let results = count_setting(carrier, "results", 500)?;
    let keep = count_setting(carrier, "sources", 30)?;
    let question = gist(&carrier.task_text(host)?, 1_000);
    let answers = carrier.texts(host, "answer")?.concat();
    let answer = answers.rsplit("\n\n").find(|it| !it.is_empty());
    let topic = Topic::new(answer.unwrap_or(&question));
    let question = match answer {
        Some(words) => format!("{question} (searched for: {})", gist(words, 200)),
        None => question,
    };
    if topic.terms.is_empty() {
        return Ok(Report::blocked("The topic has no words to search for."));
    }

    let mut candidates = files(host, carrier)?;
    let (mut tally, mut concerns) = (Vec::new(), Vec::new());
    tally.extend(
        (!candidates.is_empty()).then(|| format!("{} of yours", count(candidates.len(), "file"))),
    );
    let mut unasked = Vec::new();
    for service in services(carrier)? {
        let (works, trouble) = service.search(&http::send, &topic, results);
        match trouble {
            Some(Trouble::NoNetwork) => unasked.push(service.name),
            Some(Trouble::Failed(why)) => concerns.push(format!("{} failed: {why}.", service.name)),
            None if works.is_empty() => tally.push(format!("no results from {}", service.name)),
            None => {}
        }
        tally.extend(
            (!works.is_empty())
                .then(|| format!("{} from {}", count(works.len(), "result"), service.name)),
        );
        candidates
            .extend(works.into_iter().zip(0..).map(|(work, place)| Candidate::found(work, place)));
    }
    let mut searched = match tally.is_empty() {
        true => "Had nothing to search.".into(),
        false => format!("Searched {}.", tally.join(", ")),
    };
    if !unasked.is_empty() {
        searched += &format!(" With no network, did not ask {}.", unasked.join(" or "));
    }

    let all = candidates.len();
    let candidates = merge::distinct(candidates);
    if candidates.len() < all {
        searched += &format!(" Merged {}.", count(all - candidates.len(), "duplicate"));
    }
    let topic = topic.weighed_by(candidates.iter().map(|it| &it.text));
    let (sources, unread) = (best(&topic, candidates, keep), unread(host, carrier)?);
    if sources.is_empty() {
        let troubles = gist(&[concerns, unread].concat().join(" "), 2_000);
        let advice = "No source matches; an answer may give other words to search for.";
        let why = match tally.is_empty() {
            true => format!("{searched} {troubles}"),
            false => format!("{advice} {searched} {troubles}"),
        };
        return Ok(Report::blocked(why.trim_end()));
    }
    let mut graph = Graph::load(carrier)?;
    let known = graph.all::<Source>();
    graph.add(&Search { topic: question, terms: serde_json::json!(topic).to_string() })?;
    for source in
        sources.iter().filter(|source| known.iter().all(|(_, it)| !merge::is_same(it, source)))
    {
        graph.add(source)?;
    }
    let summary = format!("Kept {}. {searched}", count(sources.len(), "source"));
    let report = Report::new(Status::Done, summary).with_concerns(concerns);
    Ok(graph.conclude(Step::Search, report)?.with_concerns(unread))
}

fn services(carrier: &Carrier) -> Result<Vec<&'static Service>, String> {
    let named = |name: &str| {
        let all = [&arxiv::SERVICE, &openalex::SERVICE];
        let service = all.into_iter().find(|service| service.name.eq_ignore_ascii_case(name));
        service.ok_or(format!("the setting `services` may list arxiv and openalex, not {name:?}"))
    };
    carrier.setting("services").unwrap_or_default().split_whitespace().map(named).collect()
}

fn files(host: &impl Host, carrier: &Carrier) -> Result<Vec<Candidate>, String> {
    let mut candidates = Vec::new();
    for document in carrier.documents.iter().filter(|document| document.kind == "input") {
        let text = Text::of_file(&document.name, &host.document(&document.name)?);
        let name = document.name.rsplit('/').next().unwrap_or_default();
        let title = [&document.about, &text.title, name].into_iter().find(|it| !it.is_empty());
        let source = Source {
            title: title.unwrap_or_default().into(),
            file: document.name.clone(),
            found_in: "your files".into(),
            ..Source::default()
        };
        candidates.push(Candidate { source, text, place: None });
    }
    Ok(candidates)
}

fn unread(host: &impl Host, carrier: &Carrier) -> Result<Vec<String>, String> {
    let unread = carrier.documents.iter().filter(|document| document.kind == "unread-input");
    unread
        .map(|it| Ok(format!("{} was not read: {}.", it.name, host.document(&it.name)?)))
        .collect()
}

/// Best first. Whole texts outscore abstracts, so each kind has its own `keep` places.
fn best(topic: &Topic, candidates: Vec<Candidate>, keep: usize) -> Vec<Source> {
    let score = |Candidate { source, text, place }: Candidate| {
        // A service knows more than the abstract, such as who cites the work.
        let standing = place.map_or(1.0, |place| 1.0 + 5.0 / (10.0 + f64::from(place)));
        (topic.score_source(&source.title, &text) * standing, source)
    };
    let mut scored: Vec<_> = candidates.into_iter().map(score).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut kinds = [(0, 0.0), (0, 0.0)];
    scored.retain(|(score, source)| {
        let (kept, top) = &mut kinds[usize::from(source.file.is_empty())];
        *top = score.max(*top);
        *kept += 1;
        *kept <= keep && *score > *top * WEAKEST
    });
    scored.into_iter().map(|(_, source)| source).collect()
}
