//! Records what the sources claim, with checked quotations, and draws hypotheses from that.

mod concepts;
mod hypotheses;
mod passages;
mod reading;

use reading::Reader;
use triumvir_research::{
    count, count_setting,
    graph::Graph,
    not_done,
    records::{Claim, Concept, Step},
    shelf::{Shelf, Work},
};
use triumvir_sdk::{Carrier, Host, Report, Status};

triumvir_sdk::export_agent!(run);

/// From all sources together. Each takes several facts, of which an agent may state 2,000.
const MOST_CLAIMS: usize = 200;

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
    let most = count_setting(carrier, "claims", 20)?;
    let Shelf { works, topic, .. } = Shelf::load(host, graph)?;
    if works.is_empty() {
        return Ok(not_done("no `search` task has recorded a source"));
    }
    let most = most.min(MOST_CLAIMS.div_ceil(works.len()));
    let has_model = carrier.grants("model");
    let (mut findings, mut concerns) = (Vec::new(), Vec::new());
    // An earlier attempt may have got part of the way.
    let done = graph.all::<Claim>();
    let is_open = |work: &&Work| done.iter().all(|(_, claim)| claim.source != work.id);
    for work in works.iter().filter(is_open).filter(|work| !work.text.paragraphs.is_empty()) {
        if has_model {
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
        for quotation in passages::best(&topic, &work.text, most) {
            graph.add(&Claim { source: work.id.clone(), quotation, ..Claim::default() })?;
        }
    }
    if !has_model && graph.all::<Concept>().is_empty() {
        for concept in concepts::by_rule(&topic, &works) {
            graph.add(&concept)?;
        }
    }
    if !findings.is_empty() {
        let invented = count(findings.len(), "quotation");
        concerns.push(format!("{invented} of the model's could not be found in the source."));
    }
    let (claims, concepts) = (graph.all::<Claim>().len(), graph.all::<Concept>().len());
    let (concepts, sources) = (count(concepts, "concept"), count(works.len(), "source"));
    let summary = match has_model {
        true => format!("Recorded {} and {concepts} from {sources}.", count(claims, "claim")),
        false => {
            format!(
                "By rule, no model. Took {} and {concepts} from {sources}.",
                count(claims, "passage")
            )
        }
    };
    Ok(Report::new(Status::Done, summary).with_findings(findings).with_concerns(concerns))
}
