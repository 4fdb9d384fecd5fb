//! States the knowledge graph's hypotheses in Lean 4, and proves those that it can.

mod facts;
mod lean;
mod tools;

use triumvir_sdk::{
    Carrier, Entry, Host, Report, Status,
    session::Session,
    text::{enclose, gist},
};

use crate::{
    facts::Hypothesis,
    tools::{Prove, Prover, State},
};

triumvir_sdk::export_agent!(run);

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let attempts = carrier.setting("attempts").and_then(|number| number.parse().ok());
    let attempts = attempts
        .filter(|&number| number > 0)
        .ok_or("the setting `attempts` must be a whole number, 1 or more")?;
    let hypotheses = facts::hypotheses()?;
    let lack = if !carrier.grants("model") {
        Some("formalizing needs a model, and the run is offline")
    } else if hypotheses.is_empty() {
        Some("there are no hypotheses")
    } else if !lean::is_installed(host)? {
        Some("formalizing needs Lean 4, which `triumvir doctor` does not find usable")
    } else {
        None
    };

    let (mut outputs, mut claimed, mut concerns) = (Vec::new(), Vec::new(), Vec::new());
    for hypothesis in &hypotheses {
        let id = &hypothesis.id;
        let proof = match lack {
            Some(lack) => Err(format!("No proof was tried: {lack}.")),
            None => formalize(host, carrier, hypothesis, attempts),
        };
        match proof {
            Ok(value) => {
                outputs.push(Entry { name: format!("proof:{id}"), value });
                claimed.push(id.as_str());
            }
            Err(why) => {
                facts::state(id, facts::NOT_PROVED, &gist(&why, 600))?;
                concerns.push(format!("{id} is not proved. {why}"));
            }
        }
    }
    let (status, summary) = match (lack, claimed.join(", ")) {
        (Some(lack), _) => (Status::DoneWithConcerns, format!("Not done: {lack}.")),
        (_, ids) if ids.is_empty() => {
            (Status::DoneWithConcerns, "Not done: no hypothesis was proved.".into())
        }
        (_, ids) => {
            let share = format!("{} of {}", claimed.len(), hypotheses.len());
            (Status::Done, format!("Wrote proofs of {ids} ({share}), for the host to check."))
        }
    };
    Ok(Report { outputs, ..Report::new(status, summary) }.with_concerns(concerns))
}

/// The Lean file with the proof, or why there is none.
fn formalize(
    host: &impl Host,
    carrier: &Carrier,
    Hypothesis { id, text, is_empirical }: &Hypothesis,
    attempts: u32,
) -> Result<String, String> {
    if *is_empirical {
        return Err("No proof was tried: it is empirical.".into());
    }
    if !lean::is_name(id) {
        return Err("No proof was tried: its id cannot name a theorem.".into());
    }
    let fixed = facts::fixed_goal(id)?;
    let order = match &fixed {
        None => "Fix its statement with `state`, then prove that with `prove`.".into(),
        Some(goal) => {
            let lean = enclose("lean", &goal.file("", "?_"));
            format!("Its statement is fixed already. Prove it with `prove`.\n{lean}")
        }
    };
    let session = Session {
        prompt: include_str!("../prompt.md"),
        statuses: &[Status::Done, Status::DoneWithConcerns, Status::Blocked],
        assignment: &format!("## Hypothesis {id}\n{}\n{order}", enclose("hypothesis", text)),
    };
    let prover = Prover::new(host, id, fixed, attempts);
    // The model's own verdict counts for nothing, and its failure costs only this hypothesis.
    let ended = session.run_with(host, carrier, &[&State(&prover), &Prove(&prover)]);
    prover.outcome().unwrap_or_else(|| {
        Err(match ended {
            Ok(report) => {
                format!("The model stopped without a proof, saying: {}", gist(&report.summary, 400))
            }
            Err(failure) => format!("No proof was found: {}.", gist(&String::from(failure), 400)),
        })
    })
}
