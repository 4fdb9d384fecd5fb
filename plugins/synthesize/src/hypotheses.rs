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
    if proof.is_some() && tested.mark() == Mark::Against {
        text += "**The proof and the experiment disagree**, so one of them is not faithful to the hypothesis.\n\n";
    }
    text + &trial.as_ref().map_or("**No experiment.**\n\n".into(), |trial| experiment(id, trial))
}

fn experiment(id: &str, trial: &Trial) -> String {
    let Trial { experiment, run } = trial;
    let result = match trial.result() {
        Ok((value, true)) => format!("Measured: **{}**, as predicted.", inline(value)),
        Ok((value, false)) => format!("Measured: **{}**, against the prediction.", inline(value)),
        Err(why) => format!("Nothing was measured: {}.", inline(&why)),
    };
    let mut text = format!(
        "**Experiment.** {}\n\nPredicted: {}. {result} The command, which is also in [{id}.sh]({id}.sh):\n\n{}",
        inline(&experiment.method),
        inline(&experiment.prediction),
        block("sh", &experiment.script),
    );
    if let Some(run) = run {
        text +=
            &format!("Its output, with {}:\n\n{}", inline(&run.ended), block("text", &run.output));
    }
    text
}
