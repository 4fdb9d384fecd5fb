//! A model writes a script for each hypothesis, and predicts what it will print.

use std::cell::OnceCell;

use triumvir_research::{
    count,
    graph::{FIELD_BYTES, Graph},
    model::{Action, Job, prose},
    not_done,
    records::{Experiment, Hypothesis},
    trial::Prediction,
};
use triumvir_sdk::{Carrier, Host, Report, Status, text::enclose};

use crate::Terms;

pub fn all(
    host: &impl Host,
    carrier: &Carrier,
    graph: &mut Graph,
    terms: Terms,
) -> Result<Report, String> {
    let (hypotheses, earlier) = (graph.all::<Hypothesis>(), graph.all::<Experiment>());
    if !carrier.grants("model") {
        return Ok(not_done("designing experiments needs a model, and the run is offline"));
    }
    if hypotheses.is_empty() {
        return Ok(not_done("there are no hypotheses"));
    }
    let mut concerns = Vec::new();
    let open = hypotheses.iter().filter(|(id, _)| earlier.iter().all(|(_, it)| it.tests != *id));
    for (id, hypothesis) in open {
        match one(host, carrier, id, &hypothesis.hypothesis, terms) {
            Ok(experiment) => drop(graph.add(&experiment)?),
            Err(why) => concerns.push(format!("{id} has no experiment; {why}")),
        }
    }
    let report = match hypotheses.len() - concerns.len() {
        0 => not_done("the model designed no experiment"),
        number => Report::new(Status::Done, format!("Designed {}.", count(number, "experiment"))),
    };
    Ok(report.with_concerns(concerns))
}

fn one(
    host: &impl Host,
    carrier: &Carrier,
    id: &str,
    text: &str,
    Terms { seconds, runs }: Terms,
) -> Result<Experiment, String> {
    let fixed = OnceCell::new();
    let act = |given: &[String]| {
        let (method, script, prediction) = (prose(&given[0])?, given[1].clone(), given[2].clone());
        if script.len() > FIELD_BYTES {
            return Err(format!("The script may have {FIELD_BYTES} bytes."));
        }
        if prediction.len() > 100 || Prediction::parse(&prediction).is_none() {
            return Err("Write the prediction as a name, one of < <= == >= >, and a number.".into());
        }
        Ok(match fixed.set(Experiment { tests: id.into(), method, script, prediction }) {
            Ok(()) => "The experiment is fixed. Call `finish`.".into(),
            Err(_) => "The first experiment stands. Call `finish`.".into(),
        })
    };
    let arguments = &[
        ("method", "For the reader: what is measured, on what, and what this cannot show."),
        ("script", "The whole bash script."),
        ("prediction", "What holds if the hypothesis is true, such as: miss_ratio < 0.8"),
    ];
    let about = "Fixes the experiment and its prediction for good.";
    let actions = [Action { name: "experiment", about, arguments, act: &act }];
    let assignment = &format!(
        "## Design an experiment for {id}\n{}\nThe script gets {}, in {seconds} seconds altogether.",
        enclose("hypothesis", text),
        count(runs, "run"),
    );
    let ended = Job { prompt: include_str!("../prompt.md"), assignment, actions: &actions }
        .run(host, carrier);
    fixed
        .into_inner()
        .ok_or_else(|| ended.map_or_else(|why| why, |said| format!("the model said: {said}")))
}
