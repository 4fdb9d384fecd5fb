//! `triumvir dispatch`: one agent, one task.

use std::process::ExitCode;

use serde_json::json;

use super::{
    Context, STOPPED,
    run::{Branch, Terms, iterate},
};
use crate::{
    checks::places::Places,
    context::Options,
    error::{Error, Result},
    run::{Reply, SingleTask, dispatch},
    text,
    work::Input,
};

/// Give one agent one task: read-only on HEAD or on a range of commits, or with --iter on that iteration's branch
#[derive(Debug, clap::Args)]
pub struct Command {
    /// A role, a built-in or installed plugin, or a name under [agents]
    agent: String,
    /// What to do; with --range, the commits' messages by default
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        required_unless_present = "range"
    )]
    task: Option<String>,
    /// Have it look at the change that these commits make, as a reviewer does
    #[arg(long, value_name = "BASE..HEAD", conflicts_with_all = ["iter", "base"])]
    range: Option<String>,
    #[command(flatten)]
    branch: Branch,
    #[command(flatten)]
    terms: Terms,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let Self { agent, task, range, branch: Branch { iter, base }, terms } = self;
        if task.as_ref().is_some_and(|task| task.trim().is_empty()) {
            return Err(Error::input("the task is empty", "say what to do after --task"));
        }
        let (host, options) = (context.host()?, Options { iter, base, ..terms.into() });
        if options.iter.is_some() {
            let text = task.unwrap_or_default();
            return iterate(context, &host, Input::Task { agent, text }, &options).await;
        }
        if options.base.is_some() {
            return Err(Error::input(
                "--base says where an iteration starts",
                "add --iter, or leave it out",
            ));
        }
        context.catch_signals()?;
        let single = match range {
            Some(range) => SingleTask::of_range(&host, agent, &range, task)?,
            None => SingleTask { agent, task: task.unwrap_or_default(), ..SingleTask::default() },
        };
        report(context, &dispatch(&host, single, &options).await?)
    }
}

/// Prints an agent's answer, and gives its exit status.
pub fn report(context: &Context, reply: &Reply) -> Result<ExitCode> {
    let mut json = json!({
        "version": 1,
        "agent": reply.agent,
        "denials": reply.denials,
        "tokens": reply.spending.tokens,
        "dollars": reply.spending.cost(),
    });
    let (text, accepted) = match &reply.answer {
        Ok(report) => {
            let fields = json!(report).as_object().cloned().unwrap_or_default();
            fields.into_iter().for_each(|(name, value)| json[name] = value);
            let lists = [("Concern", &report.concerns), ("Debt", &report.debt)];
            let notes = lists.iter().flat_map(|(label, list)| {
                list.iter().map(move |item| format!("{label}: {}\n", text::line(item)))
            });
            // Indented, so that nothing in it can pass for the status line.
            let body: String = report.in_full().lines().map(|line| format!("  {line}\n")).collect();
            let mut text =
                format!("Status: {}\n{body}{}", report.status, notes.collect::<String>());
            if let Some(places) = &reply.places {
                json["places"] = json!(places);
                text += &describe(places);
            }
            (text, report.status.is_final() && !report.status.rejects())
        }
        Err(stop) => {
            (json["status"], json["error"]) = (json!(stop.reason), json!(stop.says));
            let fix = stop.next.clause("dispatch");
            json["fix"] = json!(fix);
            let body: String = stop.says.lines().map(|line| format!("  {line}\n")).collect();
            (format!("Status: {}\n{body}Fix: {}\n", stop.reason, text::line(&fix)), false)
        }
    };
    context.report(&text, &json)?;
    Ok(if accepted { ExitCode::SUCCESS } else { STOPPED.into() })
}

/// The host's own lines, which alone begin at the margin.
fn describe(Places { commit, checked, not_found }: &Places) -> String {
    let mut said = match checked.is_empty() {
        true => "\nChecked: no place. Nothing in this answer is confirmed.\n".into(),
        false => format!("\nChecked in commit {}:\n", text::abbreviated(commit)),
    };
    said.extend(checked.iter().map(|place| text::line(&place.to_string()) + "\n"));
    said.extend((!not_found.is_empty()).then_some("\n"));
    said.extend(not_found.iter().map(|place| format!("Not found: {place}\n")));
    said
}
