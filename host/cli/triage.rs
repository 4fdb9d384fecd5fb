//! `triumvir triage`: works through a linter's findings on a branch.

use std::{path::PathBuf, process::ExitCode};

use super::{
    Context,
    context::{print, print_json},
    run::{Branch, Strictness, Terms, iterate},
};
use crate::{
    context::Options,
    error::Result,
    work::{Input, read_findings},
};

/// Work through a linter's findings on their own branch
#[derive(Debug, clap::Args)]
pub struct Command {
    /// SARIF 2.1.0, or the output of `cargo clippy --message-format=json` or `ruff check --output-format json`
    findings: PathBuf,
    #[command(flatten)]
    branch: Branch,
    #[command(flatten)]
    strictness: Strictness,
    #[command(flatten)]
    terms: Terms,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let host = context.host()?;
        let work = read_findings(&host, &self.findings)?;
        if work.tasks.is_empty() {
            let nothing = serde_json::json!({
                "version": 1, "status": "DONE", "iter": null, "branch": null,
                "tasks_completed": 0, "tasks_total": 0, "blocked": null, "doubts": [],
            });
            match context.json {
                true => print_json(&nothing)?,
                false => print("There are no findings, so no branch was made.\n")?,
            }
            return Ok(ExitCode::SUCCESS);
        }
        let (Branch { iter, base }, strict) = (self.branch, self.strictness.choice());
        let options = Options { iter, base, strict, ..self.terms.into() };
        iterate(context, &host, Input::Findings(Box::new(work)), &options).await
    }
}
