//! Checks a Lean proof against a statement that its file cannot change.
//!
//! Compiling a file runs its code. So each stage is a command of its own, which can write only to
//! its own new folder, and the host reads nothing that one wrote.

mod statement;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;

use self::statement::Statement;
use crate::{
    error::{Error, Result},
    events::{Flaw, Goal, Verdict},
    files,
    sandbox::{Job, Outcome, Sandbox},
    text,
};

/// The statement and the proof are both compiled under this name, so that private names agree.
const MODULE_FILE: &str = "Proof.lean";
const EXIT_WARNING: &str = "warning: using 'exit' to interrupt Lean";
/// The status with which a stage says that what it was to look at is not there.
const ABSENT: i32 = 3;

pub const INSTALL: &str = "install Lean 4.33 with elan, or with `micromamba create -p DIR -c conda-forge \
                       lean4`, and put its `bin` folder on PATH";

const LOCATE: &str = r#"root=$(lean --print-prefix) && version=$(lean --short-version) || exit
[ -x "$root/bin/leanchecker" ] || { echo "Lean $version has no leanchecker"; exit 1; }
printf '%s\n' "$root" "$version""#;
const COMPILE: &str = "lean -o Proof.olean Proof.lean";
const REPLAY: &str = r#"[ -f "$1" ] || exit 3
LEAN_PATH="$COMPILED${LEAN_PATH:+:$LEAN_PATH}" leanchecker Proof"#;
const EXPORT: &str = r#"lean --run Export.lean "$THEOREM" proof.jsonl "$@""#;
const AUDIT: &str = r#"lean --run Audit.lean "$THEOREM" "$EXPORTED/proof.jsonl" "$@""#;
/// Makes the files of the compiled module the arguments. A file that begins with `module` has three.
const PREAMBLE: &str = r#"PATH="$LEAN_SYSROOT/bin:$PATH"
set -- "$COMPILED/Proof.olean"
[ ! -f "$1.private" ] || set -- "$1" "$1.server" "$1.private"
"#;

/// Where checks run.
pub struct ProofChecker<'a> {
    pub sandbox: &'a Sandbox,
    /// Empty or missing. The caller removes it.
    pub folder: PathBuf,
    pub guard: PathBuf,
    /// For each stage.
    pub timeout: Duration,
}

/// An installation that works in the sandbox.
pub struct Lean<'a> {
    checker: ProofChecker<'a>,
    root: String,
    pub version: String,
    checks: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Audit {
    Proves { axioms: Vec<String> },
    Fails { reason: Flaw, detail: String },
}

#[derive(Default)]
struct Stage<'a> {
    script: &'a str,
    /// The name and the text of the one file that it starts with.
    file: Option<(&'a str, &'a str)>,
    theorem: &'a str,
    /// Earlier stages' folders, which it may read, each with the variable that names it.
    inputs: &'a [(&'a str, &'a Path)],
}

/// Fails if there is no Lean to try.
pub fn require(sandbox: &Sandbox) -> Result<()> {
    match sandbox.find_program("lean").is_some() {
        true => Ok(()),
        false => Err(Error::input("a proof needs Lean 4, and `lean` is not on PATH", INSTALL)),
    }
}

impl<'a> ProofChecker<'a> {
    pub async fn find_lean(self) -> Result<Lean<'a>> {
        require(self.sandbox)?;
        let outcome = self.sandbox.run_sealed(self.job("locate", LOCATE.into())?).await?;
        let mut lines = outcome.output.lines().rev();
        match (outcome.status, lines.next(), lines.next()) {
            (0, Some(version), Some(root)) => {
                let (root, version) = (root.into(), text::short(version, 40));
                Ok(Lean { checker: self, root, version, checks: 0 })
            }
            _ => {
                let said = text::short(&outcome.output, 300);
                Err(Error::input(format!("`lean` does not work in the sandbox: {said}"), INSTALL))
            }
        }
    }

    fn job(&self, name: &str, script: String) -> Result<Job> {
        let [tree, home, tmp] = ["tree", "home", "tmp"].map(|it| self.folder.join(name).join(it));
        files::make_private_folder(&tree)?;
        Ok(Job {
            script,
            stdin: None,
            tree,
            home,
            tmp,
            write: Vec::new(),
            read: Vec::new(),
            env: Vec::new(),
            reach: Default::default(),
            timeout: self.timeout,
            guard: self.guard.clone(),
        })
    }
}

impl Lean<'_> {
    /// `shown` is the name that Lean's messages give the proof's file.
    pub async fn check(&mut self, goal: &Goal, source: &str, shown: &str) -> Result<Verdict> {
        if let Some(problem) = goal.problem() {
            return Ok(Verdict::rejected(Flaw::Statement, &problem));
        }
        self.checks += 1;
        let compile = |source| Stage {
            script: COMPILE,
            file: Some((MODULE_FILE, source)),
            ..Stage::default()
        };

        let statement = Statement::of(goal);
        let (fixed, mut outcome) = self.run("statement", compile(&statement.source)).await?;
        if outcome.status != 0 {
            outcome.output = statement.errors(&outcome.output);
            return Ok(rejection(Flaw::Statement, &outcome));
        }

        let (compiled, mut outcome) = self.run("compile", compile(source)).await?;
        outcome.output = outcome.output.replace(MODULE_FILE, shown);
        if outcome.status != 0 {
            return Ok(rejection(Flaw::Compile, &outcome));
        }
        // Only a better reason: the audit does not depend on what the file printed.
        if outcome.output.contains(EXIT_WARNING) {
            return Ok(rejection(Flaw::Exit, &outcome));
        }

        let inputs = &[("COMPILED", compiled.as_path())];
        let replay = Stage { script: REPLAY, inputs, ..Stage::default() };
        match self.run("replay", replay).await?.1 {
            Outcome { status: 0, .. } => {}
            Outcome { status: ABSENT, .. } => {
                return Ok(Verdict::rejected(Flaw::NoAnswer, "Lean ended without compiling it."));
            }
            outcome => return Ok(rejection(Flaw::Kernel, &outcome)),
        }

        let file = Some(("Export.lean", include_str!("Export.lean")));
        let export = Stage { script: EXPORT, file, theorem: &goal.theorem, inputs };
        let (exported, outcome) = self.run("export", export).await?;
        match outcome.status {
            0 => {}
            ABSENT => return Ok(rejection(Flaw::Missing, &outcome)),
            _ => return Ok(rejection(Flaw::NoAnswer, &outcome)),
        }

        let file = Some(("Audit.lean", include_str!("Audit.lean")));
        let inputs = &[("COMPILED", fixed.as_path()), ("EXPORTED", exported.as_path())];
        let audit = Stage { script: AUDIT, file, theorem: &statement.name, inputs };
        Ok(verdict_of(&self.run("audit", audit).await?.1))
    }

    /// Also gives the folder that the stage wrote to.
    async fn run(&self, name: &str, stage: Stage<'_>) -> Result<(PathBuf, Outcome)> {
        let (name, script) = (format!("{}-{name}", self.checks), [PREAMBLE, stage.script].concat());
        let mut job = self.checker.job(&name, script)?;
        if let Some((file, text)) = stage.file {
            files::write_private(&job.tree.join(file), text.as_bytes())?;
        }
        job.env.push(("LEAN_SYSROOT".into(), self.root.clone()));
        job.env.push(("THEOREM".into(), stage.theorem.into()));
        for &(variable, folder) in stage.inputs {
            job.env.push((variable.into(), folder.to_string_lossy().into()));
            job.read.push(folder.into());
        }
        Ok((job.tree.clone(), self.checker.sandbox.run_sealed(job).await?))
    }
}

fn rejection(flaw: Flaw, outcome: &Outcome) -> Verdict {
    match &outcome.stopped_by {
        Some(limit) => Verdict::rejected(Flaw::Limit, &format!("Lean was stopped by {limit}.")),
        None => Verdict::rejected(flaw, &outcome.output),
    }
}

fn verdict_of(audit: &Outcome) -> Verdict {
    let answer = audit.output.lines().next_back().filter(|_| audit.status == 0);
    match answer.and_then(|line| serde_json::from_str(line).ok()) {
        Some(Audit::Proves { axioms }) => Verdict::resting_on(axioms),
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
