//! States the knowledge graph's hypotheses in Lean 4, and proves those that it can.

mod facts;
mod lean;
mod proved;
mod tools;

use triumvir_sdk::{
    Carrier, Entry, Host, Report, Status,
    session::Session,
    text::{enclose, gist},
};

use crate::{
    facts::Hypothesis,
    proved::Theorem,
    tools::{Prove, Prover, State},
};

triumvir_sdk::export_agent!(run);

/// How often the model may take up one hypothesis.
const ROUNDS: usize = 3;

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

    let proofs = match lack {
        Some(lack) => vec![Err(format!("No proof was tried: {lack}.")); hypotheses.len()],
        None => prove_all(host, carrier, &hypotheses, attempts)?,
    };
    let (mut outputs, mut claimed, mut concerns) = (Vec::new(), Vec::new(), Vec::new());
    for (Hypothesis { id, .. }, proof) in hypotheses.iter().zip(proofs) {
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

/// One that has a statement and no proof is taken up again if more has been proved since.
fn prove_all(
    host: &impl Host,
    carrier: &Carrier,
    hypotheses: &[Hypothesis],
    attempts: u32,
) -> Result<Vec<Result<String, String>>, String> {
    let mut proved = proved::accepted(host, carrier)?;
    // Each with the number of theorems that there were at its last try.
    let mut tries = vec![(Err(String::new()), 0); hypotheses.len()];
    for round in 0..ROUNDS {
        for (hypothesis, (proof, had)) in hypotheses.iter().zip(&mut tries) {
            let id = &hypothesis.id;
            let may_gain = proof.is_err() && *had < proved.len();
            if round > 0 && !(may_gain && facts::fixed_goal(id)?.is_some()) {
                continue;
            }
            *had = proved.len();
            *proof = formalize(host, carrier, hypothesis, &proved, attempts);
            if let Ok(source) = proof
                && let Some(goal) = facts::fixed_goal(id)?
                && proved.iter().all(|earlier| earlier.goal != goal)
            {
                proved.push(Theorem { goal, source: source.clone(), file: None });
            }
        }
    }
    Ok(tries.into_iter().map(|(proof, _)| proof).collect())
}

/// The Lean file with the proof, or why there is none.
fn formalize(
    host: &impl Host,
    carrier: &Carrier,
    Hypothesis { id, text, is_empirical }: &Hypothesis,
    proved: &[Theorem],
    attempts: u32,
) -> Result<String, String> {
    if *is_empirical {
        return Err("No proof was tried: it is empirical.".into());
    }
    if !lean::is_name(id) {
        return Err("No proof was tried: its id cannot name a theorem.".into());
    }
    let fixed = facts::fixed_goal(id)?;
    if let Some(done) =
        proved.iter().find(|it| it.file.is_none() && Some(&it.goal) == fixed.as_ref())
    {
        return Ok(done.source.clone());
    }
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
        assignment: &format!(
            "## Hypothesis {id}\n{}\n{order}{}",
            enclose("hypothesis", text),
            proved::offer(proved)
        ),
    };
    let prover = Prover::new(host, id, fixed, proved, attempts);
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
