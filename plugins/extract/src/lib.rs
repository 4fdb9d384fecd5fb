//! Records what the sources claim, with checked quotations, and draws hypotheses from that.

mod concepts;
mod download;
mod hypotheses;
mod passages;
mod reading;

use download::Downloader;
use reading::Reader;
use triumvir_research::{
    count, count_setting, flag_setting,
    graph::Graph,
    not_done,
    quote::Finder,
    records::{Claim, Concept, Step},
    shelf::{Shelf, Work},
};
use triumvir_sdk::{Carrier, Host, Report, Status, bindings::triumvir::agent::http};

triumvir_sdk::export_agent!(run);

/// They are shared out equally among the sources, but each has one at least.
const MOST_CLAIMS: usize = 200;
/// The host takes a report of 1,000 items.
const MOST_FINDINGS: usize = 500;

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let step = Step::of(carrier, [Step::Claims, Step::Hypotheses])?;
    let mut graph = Graph::load(carrier)?;
    let report = match step {
        Step::Claims => claims(host, carrier, &mut graph)?,
        _ => hypotheses::draw(host, carrier, &mut graph)?,
    };
    Ok(graph.conclude(step, report)?)
}

fn claims(host: &impl Host, carrier: &Carrier, graph: &mut Graph) -> Result<Report, String> {
    let wanted = count_setting(carrier, "claims", 20)?;
    let readings = count_setting(carrier, "readings", 200)?;
    let mut downloader = Downloader::new(&http::send, flag_setting(carrier, "full_texts")?);
    let Shelf { mut works, topic, .. } = Shelf::load(host, graph)?;
    if works.is_empty() {
        return Ok(not_done("no `search` task has recorded a source"));
    }
    works.retain(|work| !work.is_retracted());
    let most = wanted.min(MOST_CLAIMS / works.len().max(1)).max(1);
    let has_model = carrier.grants("model");
    let readings = if has_model { readings.min(works.len()) } else { 0 };
    graph.keep_room_for(works.len() * most + readings * reading::MOST_CONCEPTS);
    // The user's files are the first to have the model.
    let mut turns: Vec<_> =
        works.iter().map(|it| (it.source.file.is_empty(), it.id.clone())).collect();
    turns.sort_by_key(|(is_found, _)| *is_found);
    turns.truncate(readings);

    let (mut findings, mut concerns) = (Vec::new(), Vec::new());
    if has_model && works.len() > readings {
        concerns.push(format!(
            "A model read {readings} of {} sources, the most that `readings` under \
             [agents.extract.settings] allows. The others are quoted by rule.",
            works.len()
        ));
    }
    // An earlier attempt may have got part of the way.
    let done = graph.all::<Claim>();
    for work in works.iter_mut().filter(|work| done.iter().all(|(_, it)| it.source != work.id)) {
        if work.source.file.is_empty() {
            graph.add(&downloader.fetch(work))?;
        }
        if work.is_retracted() || work.text.paragraphs.is_empty() {
            continue;
        }
        if turns.iter().any(|(_, id)| *id == work.id) {
            let reader = Reader::new(work, &topic, most);
            let ended = reader.read(host, carrier);
            findings.extend(reader.findings());
            let has_claims = reader.record(graph)?;
            match ended {
                Err(why) if !has_claims => concerns.push(format!(
                    "The model did not read {}, which is quoted by rule: {why}",
                    work.id
                )),
                _ => continue,
            }
        }
        let locate = locator(work);
        for quotation in passages::best(&topic, &work.text, most) {
            let (source, place) = (work.id.clone(), locate(&quotation));
            graph.add(&Claim { source, quotation, place, ..Claim::default() })?;
        }
    }
    works.retain(|work| !work.is_retracted());
    if !has_model && graph.all::<Concept>().is_empty() {
        for concept in concepts::by_rule(&topic, &works) {
            let work = works.iter().find(|work| work.id == concept.source);
            let place = work.map(|work| locator(work)(&concept.explanation)).unwrap_or_default();
            graph.add(&Concept { place, ..concept })?;
        }
    }
    if !findings.is_empty() {
        let invented = count(findings.len(), "quotation");
        concerns.push(format!("{invented} of the model's could not be found in the source."));
        findings.truncate(MOST_FINDINGS);
    }
    let (claims, concepts) = (graph.all::<Claim>().len(), graph.all::<Concept>().len());
    let (concepts, sources) = (count(concepts, "concept"), count(works.len(), "source"));
    let mut summary = match has_model {
        true => format!("Recorded {} and {concepts} from {sources}.", count(claims, "claim")),
        false => {
            format!(
                "By rule, no model. Took {} and {concepts} from {sources}.",
                count(claims, "passage")
            )
        }
    };
    if let found @ 1.. = works.iter().filter(|work| work.source.file.is_empty()).count() {
        let whole = works.iter().filter(|work| work.is_downloaded()).count();
        summary += &format!(" Read the full text of {whole} of the {found} found online.");
    }
    if most < wanted {
        let each = count(most, "claim");
        summary +=
            &format!(" The sources share a limit of {MOST_CLAIMS}, so each has up to {each}.");
    }
    Ok(Report::new(Status::Done, summary).with_findings(findings).with_concerns(concerns))
}

/// Later tasks do not have a text that was downloaded, so they are told where a quotation is.
fn locator(work: &Work) -> impl Fn(&str) -> String {
    let finder = work.is_downloaded().then(|| Finder::new(&work.text));
    move |quotation| {
        let found = finder.as_ref().and_then(|finder| finder.find(quotation).ok());
        found.map(|it| it.paragraph.locator()).unwrap_or_default()
    }
}
