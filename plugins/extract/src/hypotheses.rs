//! A model draws hypotheses from the claims whose quotations were found.

use std::cell::RefCell;

use triumvir_research::{
    count, count_setting,
    graph::Graph,
    model::{Action, Job, ids, no_room_for, prose, share},
    not_done,
    records::{Claim, Hypothesis, Source},
};
use triumvir_sdk::{
    Carrier, Host, Report, Status,
    text::{enclose, gist},
};

const CLAIMS_BYTES: usize = 60_000;

pub fn draw(host: &impl Host, carrier: &Carrier, graph: &mut Graph) -> Result<Report, String> {
    let most = count_setting(carrier, "hypotheses", 20)?;
    let mut claims = graph.all::<Claim>();
    let mut retracted = graph.all::<Source>();
    retracted.retain(|(_, source)| !source.retracted.is_empty());
    claims.retain(|(_, it)| it.flaw.is_empty() && retracted.iter().all(|(id, _)| *id != it.source));
    if !carrier.grants("model") {
        return Ok(not_done("drawing hypotheses needs a model, and the run is offline"));
    }
    if claims.is_empty() {
        return Ok(not_done("there are no claims to draw on"));
    }
    let known: Vec<_> = claims.iter().map(|(id, _)| id.as_str()).collect();
    let drawn = RefCell::new(Vec::<Hypothesis>::new());
    let act = |given: &[String]| {
        let (hypothesis, kind) = (prose(&given[0])?, given[1].to_lowercase());
        if !["formal", "empirical"].contains(&kind.as_str()) {
            return Err("`kind` must be formal or empirical.".into());
        }
        let (drawn_from, mut drawn) = (ids(&given[2], &known)?.join(" "), drawn.borrow_mut());
        drawn.retain(|earlier| earlier.hypothesis != hypothesis);
        if drawn.len() == most {
            return Ok(format!("Left out: there are {most} already."));
        }
        drawn.push(Hypothesis { hypothesis, kind, drawn_from, ..Hypothesis::default() });
        Ok("Recorded.".into())
    };
    let arguments = &[
        ("hypothesis", "One or two sentences that stand alone."),
        ("kind", "`formal` or `empirical`."),
        ("drawn_from", "The ids of claims, such as: C1 C4"),
    ];
    let actions =
        [Action { name: "hypothesis", about: "Records one hypothesis.", arguments, act: &act }];
    let line = |(id, Claim { claim, source, quotation, .. }): &(String, Claim)| {
        format!("{id}, from {source}: {claim}\n    \"{}\"\n", gist(quotation, 400))
    };
    let entries: Vec<_> = claims.iter().map(|it| (it.1.source.as_str(), line(it))).collect();
    let (list, unshown) = share(&entries, CLAIMS_BYTES);
    let list = enclose("claims", &list);
    let assignment =
        &format!("## The claims\n{list}\nRecord up to {most} hypotheses, then call `finish`.");
    let prompt = include_str!("../hypotheses.md");
    let ended = Job { prompt, assignment, actions: &actions }.discuss(host, carrier);

    let drawn = drawn.take();
    for hypothesis in &drawn {
        graph.add(hypothesis)?;
    }
    Ok(match (drawn.len(), ended) {
        (0, Ok(said)) => not_done(&format!("the model drew no hypothesis, and said: {said}")),
        (0, Err(why)) => not_done(&format!("the model drew no hypothesis; {why}")),
        (number, _) => Report::new(Status::Done, format!("Drew {}.", count(number, "hypothesis")))
            .with_concerns(Vec::from_iter(no_room_for(unshown))),
    })
}
