//! `triumvir replay`: an iteration again from its record, or that record as one file.

use std::{fmt::Write, path::PathBuf, process::ExitCode};

use serde_json::{Value, json};

use super::{Context, STOPPED};
use crate::{
    context::HostContext,
    error::{Error, Result},
    replay::{Allowances, Divergence, Replayed, export, replay, replay_file},
    store::IterId,
    text,
};

/// How much of two long values is shown before and after the place where they part.
const BEFORE: usize = 120;
const AFTER: usize = 400;
const OUTPUT_BYTES: usize = 3_000;

/// Run an iteration again from its record, with no model and no network, and compare
#[derive(Debug, clap::Args)]
pub struct Command {
    /// An iteration's id, or an exported recording
    #[arg(value_name = "ID|FILE")]
    source: String,
    /// Replay nothing, but write the recording to this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["allow_setup", "unsandboxed"])]
    export: Option<PathBuf>,
    /// Let the recorded setup command use the network, this once
    #[arg(long)]
    allow_setup: bool,
    /// Run the commands of your own iteration without the operating system's sandbox
    #[arg(long)]
    unsandboxed: bool,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let (env, file) = (&context.env, context.env.folder.join(&self.source));
        let allowances =
            Allowances { setup_network: self.allow_setup, unsandboxed: self.unsandboxed };
        let own = HostContext::for_iteration(env.clone(), &self.source);
        if let Some(path) = self.export {
            let (host, id) = own?;
            let exported = export(&host, &id, &env.folder.join(&path)).await?;
            let mut said = format!(
                "Wrote {}: {}, {} KiB. It holds the project's files and the agents' conversations.\n",
                path.display(),
                text::count(exported.events, "event"),
                exported.bytes.div_ceil(1024)
            );
            for kept in &exported.paths_kept {
                _ = writeln!(said, "The project's files name {kept}, so the recording does too.");
            }
            let facts =
                json!({"version": 1, "iter": id.to_string(), "file": path.to_string_lossy()});
            return context
                .report(&said, &joined(facts, json!(exported)))
                .map(|()| ExitCode::SUCCESS);
        }

        context.catch_signals()?;
        let is_id = IterId::parse(self.source.trim_start_matches("iter/")).is_ok();
        if own.is_ok() || file.is_file() {
            context.note(
                "Replaying. Its commands and tests run again, which takes as long as they did.",
            );
        }
        let replayed = match own {
            Ok((host, id)) => replay(&host, &id, allowances).await?,
            Err(_) if file.is_file() => replay_file(&context.host()?, &file, allowances).await?,
            Err(error) if is_id => return Err(error),
            Err(_) => {
                let message = format!("there is no recording {}", self.source);
                return Err(Error::input(
                    message,
                    "give an iteration's id, or a file made with --export",
                ));
            }
        };
        let same = replayed.divergence.is_none();
        context.report(
            &render(&replayed),
            &joined(json!({"version": 1, "same": same}), json!(replayed)),
        )?;
        Ok(if same { ExitCode::SUCCESS } else { STOPPED.into() })
    }
}

fn joined(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}

fn render(Replayed { iter, matched, assumed, divergence }: &Replayed) -> String {
    let counts = [
        (matched.reports, "report"),
        (matched.calls, "call"),
        (matched.commands, "command"),
        (matched.trees, "tree"),
        (matched.test_runs, "test run"),
    ];
    let counts =
        counts.into_iter().chain((matched.proofs > 0).then_some((matched.proofs, "proof")));
    let counts: Vec<_> = counts.map(|(number, noun)| text::count(number, noun)).collect();
    let counts = counts.join(", ");
    let mut said = match divergence {
        None => format!("Iteration {iter} replays the same: {counts}.\n"),
        Some(divergence) => {
            format!("{}\nThe same until then: {counts}.\n", diverged(iter, divergence))
        }
    };
    for what in assumed {
        _ = writeln!(said, "Taken from the record: {}.", text::line(what));
    }
    said
}

fn diverged(iter: &str, divergence: &Divergence) -> String {
    let Divergence { line, task, what, expected, actual, diff, output, hint } = divergence;
    let task =
        task.as_ref().map_or(String::new(), |task| format!(", in task {}", text::line(task)));
    let mut said =
        format!("Iteration {iter} diverges at event {line}{task}: {}\n", text::line(what));
    let shared = expected.chars().zip(actual.chars()).take_while(|(a, b)| a == b).count();
    let skipped = shared.saturating_sub(BEFORE);
    for (label, value) in [("expected:", expected), ("actual:", actual)] {
        let rest: String = value.chars().skip(skipped).collect();
        let dots = if skipped > 0 { "…" } else { "" };
        _ = writeln!(said, "  {label:<10}{dots}{}", text::short(&rest, BEFORE + AFTER));
    }
    let output = output.as_deref().filter(|output| !output.trim().is_empty());
    let output = output.map(|output| text::head_and_tail(output, OUTPUT_BYTES));
    for (title, block) in
        [("From the recorded tree to the replayed one", diff), ("This time it printed", &output)]
    {
        if let Some(block) = block {
            _ = write!(said, "\n{title}:\n{}", text::indented(block, "  "));
        }
    }
    said + &hint.as_ref().map_or(String::new(), |hint| format!("\n{hint}\n"))
}
