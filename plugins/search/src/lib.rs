//! Finds sources in arXiv, OpenAlex and the user's files, and records the best.

mod arxiv;
mod cover;
mod merge;
mod openalex;
mod retracted;
mod service;

use cover::Cover;
use merge::Candidate;
use service::{Service, Trouble};
use triumvir_research::{
    count, count_setting, flag_setting,
    graph::Graph,
    rank::Topic,
    records::{Retraction, Search, Source, Step},
    text::Text,
};
use triumvir_sdk::{Carrier, Host, Report, Status, bindings::triumvir::agent::http, text::gist};

triumvir_sdk::export_agent!(run);

/// A source that scores less than this share of the best one only mentions a word of the topic.
const WEAKEST: f64 = 0.2;
/// Among the concerns. The report names them all.
const NAMED_FILES: usize = 100;

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let results = count_setting(carrier, "results", 500)?;
    let keep = count_setting(carrier, "sources", 30)?;
    let checks_files = flag_setting(carrier, "check_files")?;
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
    let (mut unasked, mut working) = (Vec::new(), Vec::new());
    for service in services(carrier)? {
        let (works, trouble) = service.search(&http::send, &topic, results);
        working.extend(trouble.is_none().then_some(service));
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
    let candidates = retracted::merged(candidates);
    if candidates.len() < all {
        searched += &format!(" Merged {}.", count(all - candidates.len(), "duplicate"));
    }
    let topic = topic.weighed_by(candidates.iter().map(|it| &it.text));
    let (ranked, unread) = (rank(&topic, candidates), unread(host, carrier)?);
    // Twice as many as are needed, to stand in for those that turn out to be retracted.
    let mut ranked = shortlist(ranked, keep * 2);
    let asked = ranked.iter().filter(|it| checks_files || !it.is_file());
    let (known, failures) = retracted::look_up(&http::send, &working, &asked.collect::<Vec<_>>());
    retracted::flag(&mut ranked, &known);
    concerns.extend(failures);
    let is_unchecked = |it: &&Candidate| {
        it.place.is_none()
            && it.source.retracted.is_empty()
            && !known.iter().any(|work| retracted::shares_an_id(it, work))
    };
    if let unchecked @ 1.. = ranked.iter().filter(is_unchecked).count() {
        searched += &format!(" Could not check {} for retraction.", count(unchecked, "file"));
    }
    let (gone, mut sources): (Vec<_>, Vec<_>) = (shortlist(ranked, keep).into_iter())
        .map(|it| it.source)
        .partition(|it| it.file.is_empty() && !it.retracted.is_empty());
    sources.sort_by_key(|it| (!it.retracted.is_empty(), !it.weak.is_empty()));
    if !gone.is_empty() {
        searched += &format!(" Left out {}.", count(gone.len(), "retracted work"));
    }
    let own = sources.iter().filter(|it| !it.retracted.is_empty()).take(NAMED_FILES);
    concerns.extend(own.map(|it| format!("{} is retracted: {}.", it.file, it.retracted)));
    if sources.iter().all(|it| !it.weak.is_empty()) && !sources.is_empty() {
        concerns.push("No source matches the topic's words.".into());
    }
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
    graph.keep_room_for(sources.len() + gone.len());
    let known = graph.all::<Source>();
    graph.add(&Search { topic: question, terms: serde_json::json!(topic).to_string() })?;
    for source in
        sources.iter().filter(|source| known.iter().all(|(_, it)| !merge::is_same(it, source)))
    {
        graph.add(source)?;
    }
    for Source { title, doi, arxiv, retracted, .. } in gone {
        graph.add(&Retraction { title, doi, arxiv, left_out_because: retracted })?;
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
        let raw = host.document(&document.name)?;
        let text = Text::of_file(&document.name, &raw);
        let name = document.name.rsplit('/').next().unwrap_or_default();
        let title = [&document.about, &text.title, name].into_iter().find(|it| !it.is_empty());
        let cover = Cover::of(name, &raw);
        let source = Source {
            retracted: if cover.is_stamped { "its first page says so" } else { "" }.into(),
            title: title.unwrap_or_default().into(),
            file: document.name.clone(),
            found_in: "your files".into(),
            ..Source::default()
        };
        candidates.push(Candidate { source, text, place: None, cover });
    }
    Ok(candidates)
}

fn unread(host: &impl Host, carrier: &Carrier) -> Result<Vec<String>, String> {
    let unread = carrier.documents.iter().filter(|document| document.kind == "unread-input");
    unread
        .take(NAMED_FILES)
        .map(|it| Ok(format!("{} was not read: {}.", it.name, host.document(&it.name)?)))
        .collect()
}

/// Best first, with the weak matches marked. Whole texts outscore abstracts, so each is held
/// against the best of its own kind.
fn rank(topic: &Topic, candidates: Vec<Candidate>) -> Vec<Candidate> {
    let score = |it: Candidate| {
        // A service knows more than the abstract, such as who cites the work.
        let standing = it.place.map_or(1.0, |place| 1.0 + 5.0 / (10.0 + f64::from(place)));
        (topic.score_source(&it.source.title, &it.text) * standing, it)
    };
    let mut scored: Vec<_> = candidates.into_iter().map(score).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut tops = [0.0; 2];
    for (score, it) in &mut scored {
        let top = &mut tops[usize::from(it.is_file())];
        if it.is_file() || it.source.retracted.is_empty() {
            *top = score.max(*top);
        }
        if *score <= *top * WEAKEST {
            it.source.weak = "yes".into();
        }
    }
    scored.into_iter().map(|(_, candidate)| candidate).collect()
}

/// All of the user's files, the `most` best of the other works, and up to as many retracted ones
/// from among those.
fn shortlist(mut ranked: Vec<Candidate>, most: usize) -> Vec<Candidate> {
    let (mut sound, mut gone) = (0, 0);
    ranked.retain(|it| {
        if it.is_file() || !it.source.weak.is_empty() || sound == most {
            return it.is_file();
        }
        let kept = if it.source.retracted.is_empty() { &mut sound } else { &mut gone };
        *kept += 1;
        *kept <= most
    });
    ranked
}
