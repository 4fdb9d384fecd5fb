//! A workflow's `[[task.proof]]` tables: statements that the user fixes, for a task to prove.

use serde::Deserialize;

use crate::events::{Goal, Obligation};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Asked {
    file: String,
    theorem: String,
    statement: String,
    #[serde(default)]
    context: String,
}

pub fn read(tables: Vec<Asked>) -> Result<Vec<Obligation>, String> {
    let read = |Asked { file, theorem, statement, context }| {
        let (file, goal) = (file.trim_start_matches("./"), Goal { theorem, statement, context });
        if file.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(format!("{file:?} is not a file's path from the repository's root"));
        }
        goal.problem().map_or(Ok(Obligation { file: file.into(), goal }), Err)
    };
    tables.into_iter().map(read).collect()
}

/// What is added to the task's text.
pub fn describe(proofs: &[Obligation]) -> String {
    let describe = |Obligation { file, goal }: &Obligation| {
        let Goal { theorem, statement, context } = goal;
        let lean = format!("{}\n\ntheorem {theorem} : {statement}", context.trim());
        format!(
            "\n\nThe host checks with Lean 4 that `{file}` has the following, with a whole proof. \
             It may import the project's modules. Nothing that the proof uses may rest on `sorry`, \
             `axiom` or `native_decide`, and the definitions in the statement must stay as they are.\n\n{}",
            crate::text::indented(lean.trim(), "    ")
        )
    };
    proofs.iter().map(describe).collect()
}
