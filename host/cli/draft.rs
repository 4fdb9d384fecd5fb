//! `triumvir draft`: from an idea or an issue to a plan.

use std::{path::PathBuf, process::ExitCode};

use super::{
    Context,
    context::read_answer,
    run::{Branch, Terms, iterate},
};
use crate::{
    context::Options,
    error::{Error, Result},
    planner::{DraftRequest, Drafted, draft},
    records::amounts,
    store::IterId,
    text::{count, line, short},
    work::Input,
};

/// Have a read-only planner explore the repository and write a plan
#[derive(Debug, clap::Args)]
pub struct Command {
    /// What you want, in your own words
    #[arg(required_unless_present = "issue")]
    idea: Option<String>,
    /// Plan what this issue asks for: its number, or its address
    #[arg(long, value_name = "ISSUE")]
    issue: Option<String>,
    /// Write the plan to this file, which must not exist
    #[arg(long, value_name = "FILE", default_value = "plan.md")]
    out: PathBuf,
    /// Go straight on to run the plan
    #[arg(long)]
    run: bool,
    /// With --run: return once the preflight has passed, and go on in the background
    #[arg(long, requires = "run")]
    pub detach: bool,
    #[command(flatten)]
    branch: Branch,
    #[command(flatten)]
    terms: Terms,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let Self { idea, issue, out, run, branch: Branch { iter, base }, terms, .. } = self;
        if iter.as_deref().map(IterId::parse).transpose()?.is_some() && !run {
            return Err(Error::input("--iter names the run", "add --run, or leave it out"));
        }
        let (host, options) = (context.host()?, Options { iter, base, ..terms.into() });
        let ask = context.env.ask.and(Some(ask as fn(&str, &str) -> String));
        context.catch_signals()?;
        let drafted = draft(&host, DraftRequest { idea, issue, out, ask }, &options).await?;
        if !run {
            let (file, base) = (drafted.file.to_string_lossy(), &drafted.base);
            let is_usual = host
                .config
                .project
                .base
                .clone()
                .or(host.repo()?.branches().default().ok())
                .as_ref()
                == Some(base);
            let words = ["triumvir", "run", &file]
                .into_iter()
                .chain(["--base", base].into_iter().filter(|_| !is_usual));
            let text = format!(
                "{}Next: {}\n",
                describe(&drafted),
                shlex::try_join(words).unwrap_or_default()
            );
            return context.report(&text, &drafted).map(|()| ExitCode::SUCCESS);
        }
        context.note(describe(&drafted).trim_end());
        let input = Input::File { path: drafted.file, range: None, dialect: None };
        iterate(context, &host, input, &Options { base: Some(drafted.base), ..options }).await
    }
}

fn ask(question: &str, recommended: &str) -> String {
    let usual = if recommended.is_empty() { "the planner decides" } else { recommended };
    read_answer(&format!("\n? {question}\n  Enter: {usual}\n> "))
}

fn describe(drafted: &Drafted) -> String {
    let Drafted { file, title, tasks, assumptions, tokens, dollars, .. } = drafted;
    let mut said =
        format!("Wrote {}: {}, {}\n", file.display(), line(title), count(tasks.len(), "task"));
    said.extend(
        tasks.iter().map(|task| format!("  {}  {}\n", line(&task.id), short(&task.title, 100))),
    );
    said.extend(assumptions.iter().map(|it| format!("Assumed: {}\n", short(it, 400))));
    said + &format!("{} tokens, cost {}\n", amounts::tokens(*tokens), amounts::dollars(*dollars))
}
