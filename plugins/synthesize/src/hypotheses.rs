//! The report's part on hypotheses, and the files that let a reader check each.

use crate::{
    evidence::{Evidence, Mark, Tested, Trial},
    markdown::{anchor, block, inline, link},
};

pub fn files(Tested { id, proof, trial, .. }: &Tested) -> Vec<(String, String)> {
    let proof = proof.iter().map(|proof| (format!("{id}.lean"), proof.file.clone()));
    let script =
        trial.iter().map(|trial| (format!("{id}.sh"), format!("{}\n", trial.experiment.script)));
    proof.chain(script).collect()
}

pub fn render(evidence: &Evidence, tested: &Tested) -> String {
    let Tested { id, hypothesis, proof, trial } = tested;
    let is_claim = |id: &&str| evidence.claims.iter().any(|claim| claim.id == *id);
    let grounds: Vec<_> = hypothesis.drawn_from.split(' ').filter(is_claim).map(link).collect();
    let mut text = format!(
        "### {id}: {}{}\n\n{}",
        tested.mark().name(),
        anchor(id),
        inline(&hypothesis.hypothesis)
    );
    if !grounds.is_empty() {
        text += &format!(" (Drawn from {}.)", grounds.join(", "));
    }
    let doubted = hypothesis
        .drawn_from
        .split(' ')
        .filter(|id| evidence.discredited.iter().any(|it| it == id));
    if doubted.count() > 0 {
        text += " **It was drawn from a retracted work.**";
    }
    text += "\n\n";
    match proof {
        Some(proof) => {
            text += &format!(
                "**Proof.** The host checked [{id}.lean]({id}.lean) with Lean {}, against this statement. \
                 A model chose the statement, so compare it with the words above.\n\n",
                inline(&proof.lean)
            );
            text += &block(
                "lean",
                format!("{}\n\ntheorem {id} : {}", proof.context, proof.statement).trim(),
            );
        }
        None if hypothesis.kind == "empirical" => {}
        None => {
            text += format!("**Not proved.** {}", inline(&hypothesis.not_proved)).trim_end();
            text += "\n\n";
            if !hypothesis.lean_statement.is_empty() {
                text +=
                    &format!("It was stated so:\n\n{}", block("lean", &hypothesis.lean_statement));
            }
        }
    }
    if proof.is_some() && tested.mark() != Mark::Proved {
        text += "**The proof and the experiment disagree**, so one of them is not faithful to the hypothesis.\n\n";
    }
    text + &trial.as_ref().map_or("**No experiment.**\n\n".into(), |trial| experiment(id, trial))
}

fn experiment(id: &str, trial: &Trial) -> String {
    let Trial { experiment, runs, outcome } = trial;
    let result = match outcome {
        Ok(it) => format!("Measured: **{}**, {}. {}", it.median(), it.verdict.words(), it.spread()),
        Err(why) => format!("Nothing was measured: {}.", inline(why)),
    };
    let (method, prediction) = (inline(&experiment.method), inline(&experiment.prediction));
    let mut text = format!("**Experiment.** {method}\n\nPredicted: {prediction}. {result}");
    let planned = runs.first().and_then(|run| run.planned.parse::<usize>().ok());
    if let Some(planned) = planned.filter(|&planned| planned > runs.len()) {
        text += &format!(" The time sufficed for {} of {planned} runs.", runs.len());
    }
    text += "\n\n";
    let values = outcome.as_ref().map_or(&[][..], |outcome| &outcome.runs);
    if values.len() > 1 {
        text += "| Run | Result |\n| --- | --- |\n";
        for (value, number) in values.iter().zip(1..) {
            text += &match value {
                Ok(value) => format!("| {number} | {value} |\n"),
                Err(why) => format!("| {number} | Failed: {}. |\n", inline(why)),
            };
        }
        text += "\n";
    } else if runs.len() > 1 {
        text += &format!("All {} runs failed.\n\n", runs.len());
    }
    text += &format!(
        "The command, which is also in [{id}.sh]({id}.sh) and gets the run's number as `RUN`:\n\n{}",
        block("sh", &experiment.script),
    );
    let first_failure = values.iter().position(Result::is_err);
    let shown = runs.iter().enumerate().filter(|&(at, _)| at == 0 || Some(at) == first_failure);
    for (at, run) in shown {
        let (ended, output) = (inline(&run.ended), block("text", &run.output));
        text += &format!("Run {}. Its output, with {ended}:\n\n{output}", at + 1);
    }
    text
}
