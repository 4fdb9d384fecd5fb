//! Designs an experiment for each hypothesis, and in a later task runs them as they were designed.

mod design;

use triumvir_research::{
    count, count_setting,
    graph::{FIELD_BYTES, Graph},
    not_done,
    records::{Experiment, Measurement, Step},
    trial::{OUT_OF_TIME, Verdict},
};
use triumvir_sdk::{Carrier, Command, Error, Host, Outcome, Report, Status, text::clip};

triumvir_sdk::export_agent!(run);

/// For each experiment.
#[derive(Clone, Copy)]
struct Terms {
    /// For its runs together.
    seconds: u32,
    runs: usize,
}

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let step = Step::of(carrier, [Step::Design, Step::Run])?;
    let seconds = count_setting(carrier, "seconds", 86_400)? as u32;
    let terms = Terms { seconds, runs: count_setting(carrier, "runs", 20)? };
    let mut graph = Graph::load(carrier)?;
    let report = match step {
        Step::Design => design::all(host, carrier, &mut graph, terms)?,
        _ => measure(host, &mut graph, terms)?,
    };
    Ok(graph.conclude(step, report)?)
}

/// No model takes part, so none can choose among runs or reword the output.
fn measure(host: &impl Host, graph: &mut Graph, terms: Terms) -> Result<Report, String> {
    let experiments = graph.all::<Experiment>();
    if experiments.is_empty() {
        return Ok(not_done("no experiment was designed"));
    }
    let (mut verdicts, mut concerns) = (Vec::new(), Vec::new());
    for (id, experiment) in &experiments {
        repeat(host, graph, id, &experiment.script, terms)?;
        let name = &experiment.tests;
        match experiment.judge(&graph.runs_of(id)) {
            Ok(outcome) => {
                verdicts.push(outcome.verdict);
                let (given, planned) = (outcome.runs.iter().flatten().count(), terms.runs);
                concerns.extend(
                    (given < planned)
                        .then(|| format!("For {name}, {given} of {planned} runs gave a number.")),
                );
            }
            Err(why) => concerns.push(format!("Nothing was measured for {name}: {why}.")),
        }
    }
    let ran = count(experiments.len(), "experiment");
    let of = |verdict| verdicts.iter().filter(|it| **it == verdict).count();
    let (held, against) = (of(Verdict::Held), of(Verdict::Against));
    let unsure = match verdicts.len() - held - against {
        0 => String::new(),
        number => format!(", {number} inconclusive"),
    };
    let report = match verdicts.len() {
        0 => not_done(&format!("of {ran}, none gave a measurement")),
        _ => Report::new(
            Status::Done,
            format!("Ran {ran}: {held} as predicted, {against} against{unsure}."),
        ),
    };
    Ok(report.with_concerns(concerns))
}

/// Records the runs that are still to be made. One is begun only if the last would fit again.
fn repeat(
    host: &impl Host,
    graph: &mut Graph,
    id: &str,
    script: &str,
    Terms { seconds, runs }: Terms,
) -> Result<(), String> {
    let (mut left, mut before) = (f64::from(seconds), now(host)?);
    for number in graph.runs_of(id).len() + 1..=runs {
        let outcome = exec(host, format!("export RUN={number}; {script}"), left.ceil() as u32)?;
        let after = now(host)?;
        let took = (after - before).max(0.0);
        (left, before) = (left - took, after);
        // A run that had most of the time to itself is too slow, and has failed.
        let was_crowded_out = number > 1 && left <= 0.0 && took < f64::from(seconds) / 2.0;
        graph.add(&Measurement {
            run_of: id.into(),
            ended: match outcome.stopped_by {
                Some(_) if was_crowded_out => OUT_OF_TIME.into(),
                Some(limit) => limit,
                None => format!("exit status {}", outcome.status),
            },
            planned: if number == 1 { runs.to_string() } else { String::new() },
            // Room is left for the line that marks the cut.
            output: clip(&outcome.output, FIELD_BYTES - 50),
        })?;
        if left <= took {
            break;
        }
    }
    Ok(())
}

/// In seconds. An agent's own clock does not tell the real time.
fn now(host: &impl Host) -> Result<f64, String> {
    let Outcome { output, .. } = exec(host, "echo ${EPOCHREALTIME:-$(date +%s)}".into(), 60)?;
    let last = output.lines().last().unwrap_or_default().replace(',', ".");
    last.parse().map_err(|_| format!("the shell did not tell the time: {}", clip(&output, 200)))
}

fn exec(host: &impl Host, script: String, seconds: u32) -> Result<Outcome, Error> {
    let command = Command { script, stdin: None, timeout_seconds: Some(seconds) };
    // Nobody has seen the output of a run that was interrupted.
    match host.exec(&command) {
        Err(Error::Interrupted(_)) => host.exec(&command),
        outcome => outcome,
    }
}
