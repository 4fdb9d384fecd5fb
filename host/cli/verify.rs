//! `triumvir verify`: the Warden's proof check, alone.

use std::{path::PathBuf, process::ExitCode};

use serde_json::json;

use super::{Context, STOPPED};
use crate::{
    checks::proofs::verify,
    error::{Error, Result},
    events::{Flaw, Goal},
    files, text,
};

/// Check that a Lean 4 file proves a statement
#[derive(Debug, clap::Args)]
#[command(after_help = "Exit status: 0 accepted, 3 rejected, 2 bad input or no Lean.")]
pub struct Command {
    /// The Lean file, which is not trusted
    file: PathBuf,
    /// The theorem's full name, with its namespaces
    #[arg(long, value_name = "NAME")]
    theorem: String,
    /// What it must prove, such as '∀ a b : Nat, a + b = b + a'
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    statement: String,
    /// A Lean file that you trust, with the imports and definitions that the statement uses
    #[arg(long, value_name = "FILE")]
    context: Option<PathBuf>,
    /// Run Lean without the sandbox, so that the file's code can do all that you can
    #[arg(long)]
    unsandboxed: bool,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let (host, folder) = (context.host()?, &context.env.folder);
        let source = files::read_text("proof", &folder.join(&self.file))?;
        let trusted = self.context.map(|path| files::read_text("context", &folder.join(path)));
        let goal = Goal {
            theorem: self.theorem.trim().into(),
            statement: self.statement,
            context: trusted.transpose()?.unwrap_or_default(),
        };
        if let Some(problem) = goal.problem() {
            let fix = "write it like `--theorem add_zero --statement '∀ n : Nat, n + 0 = n'`";
            return Err(Error::input(problem, fix));
        }
        let sandbox = host.sandbox(self.unsandboxed)?;
        context.catch_signals()?;
        let (verdict, lean) =
            verify(&host, &sandbox, &goal, &source, &self.file.to_string_lossy()).await?;
        let detail = text::indented(&verdict.detail, "  | ");
        if verdict.reason == Some(Flaw::Statement) {
            return Err(Error::input(
                format!("the statement or its context is at fault:\n{}", detail.trim_end()),
                "give one Lean proposition. It cannot use anything from the proof's file: put the \
                 imports and definitions that it needs in a file that you trust, and give that \
                 with --context",
            ));
        }

        let (accepted, says) = (verdict.is_accepted(), verdict.about(&goal.theorem));
        let backend = sandbox.protection().backend;
        let word = if accepted { "Accepted" } else { "Rejected" };
        let confined = match self.unsandboxed {
            true => "unsandboxed, so the file could have tampered with the check".into(),
            false => format!("under {backend}"),
        };
        let statement = text::line(&goal.statement);
        context.report(
            &format!("{word}: {says}\n{detail}Statement: {statement}\nLean {lean}, {confined}.\n"),
            &json!({
                "version": 1,
                "accepted": accepted,
                "reason": verdict.reason,
                "says": says,
                "detail": verdict.detail,
                "theorem": goal.theorem,
                "statement": goal.statement,
                "axioms": verdict.axioms,
                "lean": lean,
                "sandbox": backend,
            }),
        )?;
        Ok(if accepted { ExitCode::SUCCESS } else { STOPPED.into() })
    }
}
