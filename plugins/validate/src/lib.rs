//! Designs an experiment for each hypothesis, and in a later task runs them as they were designed.

mod design;

use triumvir_research::{
    count, count_setting,
    graph::{FIELD_BYTES, Graph},
    not_done,
    records::{Experiment, Measurement, Step},
};
use triumvir_sdk::{Carrier, Command, Error, Host, Report, Status, text::clip};

triumvir_sdk::export_agent!(run);

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let step = Step::of(carrier, [Step::Design, Step::Run])?;
    let seconds = count_setting(carrier, "seconds", 86_400)? as u32;
    let mut graph = Graph::load(carrier)?;
    let report = match step {
        Step::Design => design::all(host, carrier, &mut graph, seconds)?,
        _ => measure(host, &mut graph, seconds)?,
    };
    Ok(graph.conclude(step, report)?)
}

/// No model takes part, so none can choose among runs or reword the output.
fn measure(host: &impl Host, graph: &mut Graph, seconds: u32) -> Result<Report, String> {
    let (experiments, earlier) = (graph.all::<Experiment>(), graph.all::<Measurement>());
    if experiments.is_empty() {
        return Ok(not_done("no experiment was designed"));
    }
    let (mut held, mut failed, mut concerns) = (0, 0, Vec::new());
    for (id, experiment) in &experiments {
        let measurement = match earlier.iter().find(|(_, it)| it.run_of == *id) {
            Some((_, measurement)) => measurement.clone(),
            None => {
                let measurement = run_one(host, id, &experiment.script, seconds)?;
                graph.add(&measurement)?;
                measurement
            }
        };
        match experiment.judge(&measurement) {
            Ok((_, true)) => held += 1,
            Ok((_, false)) => failed += 1,
            Err(why) => {
                concerns.push(format!("Nothing was measured for {}: {why}.", experiment.tests))
            }
        }
    }
    let ran = count(experiments.len(), "experiment");
    let report = match held + failed {
        0 => not_done(&format!("of {ran}, none gave a measurement")),
        _ => {
            Report::new(Status::Done, format!("Ran {ran}: {held} as predicted, {failed} against."))
        }
    };
    Ok(report.with_concerns(concerns))
}

fn run_one(host: &impl Host, id: &str, script: &str, seconds: u32) -> Result<Measurement, Error> {
    let command = Command { script: script.into(), stdin: None, timeout_seconds: Some(seconds) };
    // Nobody has seen the output of a run that was interrupted.
    let outcome = match host.exec(&command) {
        Err(Error::Interrupted(_)) => host.exec(&command),
        outcome => outcome,
    }?;
    Ok(Measurement {
        run_of: id.into(),
        ended: outcome.stopped_by.unwrap_or(format!("exit status {}", outcome.status)),
        // Room is left for the line that marks the cut.
        output: clip(&outcome.output, FIELD_BYTES - 50),
    })
}
