//! The stages of one check, from the statement to the audit.

use std::{
    path::{Path, PathBuf},
    slice,
};

use serde::Deserialize;

use super::{
    Check, Failure, Proof,
    imports::{Imports, Search},
    lean::{Source, Stage},
    place::Tree,
    rejection,
    statement::Statement,
};
use crate::{
    error::Result,
    events::{Basis, Flaw, Goal, Verdict},
    sandbox::Outcome,
};

const EXIT_WARNING: &str = "warning: using 'exit' to interrupt Lean";
/// The status with which a stage says that what it was to look at is not there.
const ABSENT: i32 = 3;

/// Under a name that hides none of a project's modules.
const REPLAY: &str = r#"[ -f "$1" ] || exit 3
for part; do cp "$part" "ProofUnderCheck${part##*/Proof}" || exit; done
LEAN_PATH="$PWD${LEAN_PATH:+:$LEAN_PATH}" leanchecker ProofUnderCheck"#;
const EXPORT: &str = r#"lean --run Export.lean "$THEOREM" proof.jsonl "$@""#;
const AUDIT: &str = r#"lean --run Audit.lean "$THEOREM" "$EXPORTED/proof.jsonl" "$@""#;
const EXPORTER: &str = concat!(include_str!("Modules.lean"), include_str!("Export.lean"));
const AUDITOR: &str = concat!(include_str!("Modules.lean"), include_str!("Audit.lean"));

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Audit {
    Proves {
        axioms: Vec<String>,
        /// For an axiom that an imported module declares or uses, a sentence on where.
        #[serde(default)]
        places: Vec<(String, String)>,
    },
    Fails {
        reason: Flaw,
        detail: String,
    },
}

/// A statement that Lean has read.
pub struct Fixed {
    name: String,
    compiled: PathBuf,
    /// The folder of the modules that it imports, then those of the built packages.
    path: Vec<PathBuf>,
}

impl Check<'_> {
    pub fn search<'a>(&'a self, trees: Vec<Tree<'a>>) -> Search<'a> {
        Search { lean: &self.lean, project: &self.project, place: self.place, trees }
    }

    pub async fn run(
        &self,
        goal: &Goal,
        proof: &Proof<'_>,
        basis: &mut Basis,
    ) -> Result<Verdict, Failure> {
        if let Some(problem) = goal.problem() {
            return Err(Failure::rejected(Flaw::Statement, &problem));
        }
        let place = self.place;
        let files = |all: &Imports| all.modules().map(|it| place.show(&it.path)).collect();

        let trusted = self.search([place.base].into_iter().chain(place.earlier).collect());
        let mut meaning = trusted.imports_of(&goal.context).map_err(Failure::of_the_statement)?;
        let fixed = match self.fix_plainly(goal, &trusted, &meaning).await? {
            Some(fixed) => {
                meaning.waves.clear();
                fixed
            }
            None => self.fix(goal, &trusted, &meaning).await?,
        };
        basis.trusted = files(&meaning);

        let search = self.search(vec![place.change]);
        let imports = search.imports_of(proof.source)?;
        basis.imports = files(&imports);
        basis.packages = meaning.packages.union(&imports.packages).cloned().collect();
        let path = search.build(&imports).await?;

        // Private names hold their module's. So a file that repeats the context's shares its name.
        let file = place.file.as_deref();
        let own = self.project.libraries.iter().find_map(|it| Some((it.name_of(file?)?, it)));
        let name = match meaning.modules().find(|it| Some(it.path.as_path()) == file) {
            Some(module) => Some(&module.name),
            None if goal.context.contains("private") => None,
            None => own.as_ref().map(|(name, _)| name),
        };
        let arguments = match (&own, file) {
            (Some((_, library)), _) => library.arguments.as_slice(),
            (None, Some(_)) => &self.project.arguments,
            (None, None) => &[],
        };
        let source = Source { name, text: proof.source, shown: proof.shown, arguments };
        let (compiled, outcome) = self.lean.compile("compile", source, &path).await?;
        if outcome.status != 0 {
            return Ok(rejection(Flaw::Compile, &outcome));
        }
        // Only a better reason: the audit does not depend on what the file printed.
        if outcome.output.contains(EXIT_WARNING) {
            return Ok(rejection(Flaw::Exit, &outcome));
        }
        Ok(self.audit(&goal.theorem, &fixed, &compiled, &path).await?)
    }

    /// A statement that needs nothing of the project's modules is read without them, so that no
    /// notation or instance of theirs can change what it says.
    async fn fix_plainly(
        &self,
        goal: &Goal,
        search: &Search<'_>,
        imports: &Imports<'_>,
    ) -> Result<Option<Fixed>, Failure> {
        let Some(context) = imports.without_sources(&goal.context) else { return Ok(None) };
        let imports = search.imports_of(&context)?;
        match self.fix(&Goal { context, ..goal.clone() }, search, &imports).await {
            Err(Failure::Rejected(_)) => Ok(None),
            fixed => fixed.map(Some),
        }
    }

    /// Compiles the statement, before any of the proof's code has run.
    pub async fn fix(
        &self,
        goal: &Goal,
        search: &Search<'_>,
        imports: &Imports<'_>,
    ) -> Result<Fixed, Failure> {
        let path = search.build(imports).await.map_err(Failure::of_the_statement)?;
        let statement = Statement::of(goal);
        // A context may lack the module that declares an option, and the statement has a `sorry`.
        let options = self.project.arguments.iter().filter_map(|it| it.strip_prefix("-D"));
        let options =
            options.map(|option| format!("-Dweak.{}", option.trim_start_matches("weak.")));
        let arguments: &Vec<_> = &options
            .filter(|_| !imports.are_installed())
            .filter(|option| !option.starts_with("-Dweak.warningAsError="))
            .collect();
        let source = Source { name: None, text: &statement.source, shown: "Proof.lean", arguments };
        let (compiled, mut outcome) = self.lean.compile("statement", source, &path).await?;
        if outcome.status != 0 {
            outcome.output = statement.errors(&outcome.output);
            return Err(Failure::Rejected(rejection(Flaw::Statement, &outcome)));
        }
        Ok(Fixed { name: statement.name, compiled, path })
    }

    async fn audit(
        &self,
        theorem: &str,
        fixed: &Fixed,
        compiled: &PathBuf,
        path: &[PathBuf],
    ) -> Result<Verdict> {
        let compiled = ("COMPILED", slice::from_ref(compiled));
        let inputs = &[compiled, ("IMPORTS", path)];
        let replay = self.lean.run("replay", Stage { script: REPLAY, inputs, ..Stage::default() });
        let file = Some((Path::new("Export.lean"), EXPORTER));
        let inputs = &[compiled, ("MODULES", &path[..1])];
        let export = self.lean.run("export", Stage { script: EXPORT, file, theorem, inputs });
        let ((_, replayed), (exported, outcome)) = tokio::try_join!(replay, export)?;
        match replayed {
            Outcome { status: 0, .. } => {}
            Outcome { status: ABSENT, .. } => {
                return Ok(Verdict::rejected(Flaw::NoAnswer, "Lean ended without compiling it."));
            }
            outcome => return Ok(rejection(Flaw::Kernel, &outcome)),
        }
        match outcome.status {
            0 => {}
            ABSENT => return Ok(rejection(Flaw::Missing, &outcome)),
            _ => return Ok(rejection(Flaw::NoAnswer, &outcome)),
        }

        let file = Some((Path::new("Audit.lean"), AUDITOR));
        let (modules, packages) = fixed.path.split_at(1);
        let inputs = &[
            ("COMPILED", slice::from_ref(&fixed.compiled)),
            ("MODULES", modules),
            ("PACKAGES", packages),
            ("EXPORTED", slice::from_ref(&exported)),
        ];
        let audit = Stage { script: AUDIT, file, theorem: &fixed.name, inputs };
        Ok(verdict_of(&self.lean.run("audit", audit).await?.1))
    }
}

fn verdict_of(audit: &Outcome) -> Verdict {
    let answer = audit.output.lines().next_back().filter(|_| audit.status == 0);
    match answer.and_then(|line| serde_json::from_str(line).ok()) {
        Some(Audit::Proves { axioms, places }) => Verdict::resting_on(axioms, &places),
        Some(Audit::Fails { reason, detail }) => Verdict::rejected(reason, &detail),
        None => rejection(Flaw::NoAnswer, audit),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_audit_that_does_not_end_with_its_answer_rejects() {
        let proves = r#"{"proves":{"axioms":[]}}"#;
        for (status, output, reason) in [
            (0, format!("a warning\n{proves}\n"), None),
            (1, proves.into(), Some(Flaw::NoAnswer)),
            (0, format!("{proves}\npanic"), Some(Flaw::NoAnswer)),
            (0, r#"{"proves":{}}"#.into(), Some(Flaw::NoAnswer)),
            (0, String::new(), Some(Flaw::NoAnswer)),
        ] {
            let audit =
                Outcome { status, output, stopped_by: None, denial: None, refused: Vec::new() };
            assert_eq!(verdict_of(&audit).reason, reason, "{audit:?}");
        }
    }
}
