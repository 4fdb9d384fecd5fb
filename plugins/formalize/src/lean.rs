//! Builds Lean files and tries them. This catches honest mistakes; the host's check is what counts.

use triumvir_sdk::{Command, Error, Host, text::clip};

use crate::proved::{Theorem, with_theorems};

const SECONDS: u32 = 180;
const OUTPUT_BYTES: usize = 6_000;
const STANDARD_AXIOMS: [&str; 3] = ["propext", "Classical.choice", "Quot.sound"];

#[derive(Clone, PartialEq)]
pub struct Goal {
    pub name: String,
    pub statement: String,
    pub context: String,
}

pub fn is_installed(host: &impl Host) -> Result<bool, Error> {
    let script = r#"root=$(lean --print-prefix) && test -x "$root/bin/leanchecker""#.into();
    let probe = Command { script, stdin: None, timeout_seconds: Some(SECONDS) };
    // It changes nothing, so it is safe to repeat.
    let outcome = match host.exec(&probe) {
        Err(Error::Interrupted(_)) => host.exec(&probe),
        outcome => outcome,
    };
    Ok(outcome?.status == 0)
}

pub fn is_name(id: &str) -> bool {
    id.len() <= 64
        && id.starts_with(|c: char| c.is_ascii_alphabetic())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Goal {
    /// The file that is handed to the host.
    pub fn file(&self, lemmas: &str, proof: &str) -> String {
        let theorem = format!("theorem {} :\n    {} := {proof}", self.name, self.statement);
        let parts = [self.context.trim(), lemmas.trim(), theorem.trim()];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
    }

    /// Gives the statement its meaning before any lemma can change that. It is looked for at the
    /// root, so a context that leaves a namespace open fails before it is fixed.
    fn pinned(&self) -> String {
        let Self { name, statement, context } = self;
        format!(
            "{context}\n\nset_option autoImplicit false in\n\
             def {name}_statement : Prop := (\n{statement}\n)"
        )
    }

    pub fn try_statement(&self, host: &impl Host) -> Result<(), String> {
        compile(host, &self.pinned(), &format!("{}_statement", self.name))
    }

    /// Gives the proof's file, which holds those of `proved` that it names.
    pub fn try_proof(
        &self,
        host: &impl Host,
        proved: &[Theorem],
        lemmas: &str,
        proof: &str,
    ) -> Result<String, String> {
        let file_after = |context: &str| {
            let context = with_theorems(context, proved, &format!("{lemmas}\n{proof}"));
            Self { context, ..self.clone() }.file(lemmas, proof)
        };
        let (name, file) = (&self.name, file_after(&self.context));
        compile(host, &file, name)?;
        let pinned = file_after(&self.pinned());
        let check =
            format!("{pinned}theorem _root_.{name}_check : {name}_statement := @_root_.{name}");
        compile(host, &check, &format!("{name}_check")).map_err(|errors| {
            format!("It compiles, but your lemmas, or the theorems that you use, change what the statement means.\n{errors}")
        })?;
        Ok(file)
    }
}

/// Succeeds if the source compiles, and `name` rests on the standard axioms alone.
fn compile(host: &impl Host, source: &str, name: &str) -> Result<(), String> {
    let source = format!("{source}\n#print axioms _root_.{name}\n");
    let (script, stdin) = (script_for(&source), Some(source.clone()));
    let outcome = host.exec(&Command { script, stdin, timeout_seconds: Some(SECONDS) })?;
    if let Some(limit) = outcome.stopped_by {
        return Err(format!("Lean was stopped by {limit}."));
    }
    let messages = clip(&with_lines(&outcome.output, &source), OUTPUT_BYTES);
    let axioms = axioms(&outcome.output, name).filter(|_| outcome.status == 0);
    let axioms = axioms.ok_or_else(|| format!("Lean does not accept it.\n{messages}"))?;
    match axioms.into_iter().find(|axiom| !STANDARD_AXIOMS.contains(axiom)) {
        None => Ok(()),
        Some("sorryAx") => Err(format!("It rests on `sorry`.\n{messages}")),
        Some(axiom) => Err(format!("It rests on the axiom `{axiom}`, which is not allowed.")),
    }
}

/// In a Lake project, the modules that the source imports are built first.
fn script_for(source: &str) -> String {
    let is_plain = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "._".contains(c));
    let is_leans = |name: &str| matches!(name.split('.').next(), Some("Init" | "Std" | "Lean"));
    let imports = source.lines().filter_map(|it| it.strip_prefix("import ")?.split(' ').next());
    let modules = imports.filter(is_plain).filter(|name| !is_leans(name));
    match modules.map(|name| format!(" +{name}")).collect::<String>() {
        targets if targets.is_empty() => "lean --stdin".into(),
        targets => format!("lake build -q{targets} </dev/null && lake env lean --stdin"),
    }
}

fn axioms<'a>(output: &'a str, name: &str) -> Option<Vec<&'a str>> {
    let (_, answer) = output.rsplit_once(&format!("'{name}' "))?;
    if answer.starts_with("does not depend on any axioms") {
        return Some(Vec::new());
    }
    let (list, _) = answer.strip_prefix("depends on axioms: [")?.split_once(']')?;
    Some(list.split(',').map(str::trim).collect())
}

/// The model never sees the whole file, so each message quotes the line that it is about.
fn with_lines(output: &str, source: &str) -> String {
    let quoted = |line: &str| {
        let (number, message) = line.strip_prefix("<stdin>:")?.split_once(':')?;
        let code = source.lines().nth(number.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some(format!("\nAt `{}`, column {message}\n", code.trim_end()))
    };
    output.lines().map(|line| quoted(line).unwrap_or_else(|| format!("{line}\n"))).collect()
}

#[cfg(test)]
mod tests {
    use triumvir_sdk::{Outcome, testing::Bench};

    use super::*;

    #[test]
    fn only_a_clean_answer_about_the_theorem_passes() {
        for (status, output, complaint) in [
            (0, "'H1' does not depend on any axioms", None),
            (0, "'H1' depends on axioms: [propext,\n Quot.sound]", None),
            (0, "'H1' depends on axioms: [propext,\n sorryAx]", Some("rests on `sorry`")),
            (0, "'H1' depends on axioms: [H1._native.ax]", Some("`H1._native.ax`")),
            (0, "'H10' does not depend on any axioms", Some("does not accept")),
            (
                1,
                "<stdin>:2:3: error: no\n'H1' does not depend on any axioms",
                Some("`two`, column 3"),
            ),
        ] {
            let bench = Bench::new("exec");
            let outcome = Outcome { status, output: output.into(), stopped_by: None };
            bench.outcomes.borrow_mut().push_back(Ok(outcome));
            match (compile(&bench, "one\ntwo", "H1"), complaint) {
                (Ok(()), None) => {}
                (Err(said), Some(words)) if said.contains(words) => {}
                (other, _) => panic!("{output}: {other:?}"),
            }
        }
    }
}
