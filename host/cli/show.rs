//! `triumvir show`: one iteration's timeline, transcripts, denials and diffs.

use std::{fmt::Write, process::ExitCode};

use super::{Context, context::print, table::table};
use crate::{
    context::{Detail, story},
    error::{Error, Result},
    records::{self, Standing, Story, amounts},
    text::{self, indented, line},
};

/// Show what happened in an iteration: its timeline, unless you ask for another part
#[derive(Debug, clap::Args)]
pub struct Command {
    /// The iteration's id
    id: String,
    /// Only this task
    #[arg(long, value_name = "TASK")]
    task: Option<String>,
    /// What each agent and its model said and did
    #[arg(long)]
    transcripts: bool,
    /// What was refused, and the setting that would allow it
    #[arg(long)]
    denials: bool,
    /// Each task's commit, or its last candidate
    #[arg(long)]
    diffs: bool,
    /// The agents, why each got its tasks, their failures, messages and facts
    #[arg(long)]
    team: bool,
    /// Print all of it as one self-contained page, with the task graph
    #[arg(long, conflicts_with_all = ["transcripts", "denials", "diffs", "team"])]
    html: bool,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let Self { id, task, transcripts, denials, diffs, team, html } = self;
        if html && context.json {
            return Err(Error::input("--html and --json are two formats", "choose one"));
        }
        let host = context.host()?;
        let id = host.store()?.find(&id)?;
        let are_on_page = html && host.check_kept(&id).is_ok();
        let detail = Detail { task, transcripts: transcripts || are_on_page, diffs: diffs || html };
        let story = story(&host, &id, &detail)?;
        if html {
            return print(&records::page(&story)).map(|()| ExitCode::SUCCESS);
        }
        let usual = !(transcripts || denials || diffs || team);
        let parts = [
            usual.then(|| timeline(&story)),
            (team || (usual && story.team.is_notable))
                .then(|| super::show_team::describe(&story.team)),
            transcripts.then(|| conversations(&story)),
            denials.then(|| refusals(&story)),
            diffs.then(|| changes(&story)),
        ];
        let said: Vec<_> = parts.into_iter().flatten().collect();
        context.report(&said.join("\n"), &story).map(|()| ExitCode::SUCCESS)
    }
}

/// Where an iteration stands, and what takes it further.
pub(super) fn summary(now: &Standing) -> String {
    heading(now) + &next(now).unwrap_or_default()
}

fn heading(now: &Standing) -> String {
    format!(
        "{}: {}\n{}, {} of {}, {}, {} tokens, cost {}\n",
        now.branch,
        line(&now.title),
        now.status,
        now.tasks_completed,
        text::count(now.tasks_total, "task"),
        amounts::duration(now.seconds),
        amounts::tokens(now.tokens),
        amounts::dollars(now.dollars)
    )
}

fn next(now: &Standing) -> Option<String> {
    let next = now.blocked.as_ref().map(|stop| &stop.next).or(now.next.as_ref())?;
    Some(format!("Next: {}\n", line(next)))
}

fn timeline(story: &Story) -> String {
    let now = &story.standing;
    let mut said = heading(now) + "\n";
    let mut rows = vec![["AFTER", "TASK", "WHAT HAPPENED"].map(String::from).to_vec()];
    rows.extend(story.timeline.iter().map(|moment| {
        let task = text::short(moment.task.as_deref().unwrap_or_default(), 40);
        vec![amounts::duration(moment.after_seconds), task, text::short(&moment.text, 200)]
    }));
    said += &table(&rows, 0..1);
    let runs = story.tasks.iter().flat_map(|task| task.evidence.iter().map(|run| (&*task.id, run)));
    let runs = runs.chain(story.evidence.iter().map(|run| ("(all)", run)));
    let runs = runs.map(|(task, run)| [text::short(task, 40), text::short(&run.to_string(), 200)]);
    said += &section(["TASK", "EVIDENCE"], runs, 0..0);
    let lost = story.dispatches.iter().filter(|it| it.thrown_away).map(|it| {
        let what = format!("{}: {} ({})", it.agent, it.outcome(), it.facts());
        [amounts::duration(it.after_seconds), text::short(&it.task, 40), text::short(&what, 200)]
    });
    said += &section(["AFTER", "TASK", "THROWN AWAY, AS THE TASK BENEATH CHANGED"], lost, 0..1);
    if !story.doubts.is_empty() {
        said += "\nDoubts:\n";
        said.extend(story.doubts.iter().map(|doubt| format!("- {}\n", line(&doubt.to_string()))));
    }
    said + &next(now).map_or(String::new(), |next| format!("\n{next}"))
}

/// A table after an empty line, or nothing if it has no rows.
fn section<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    numbers: std::ops::Range<usize>,
) -> String {
    let rows: Vec<_> = [heading.map(String::from)].into_iter().chain(rows).map(Vec::from).collect();
    if rows.len() > 1 { format!("\n{}", table(&rows, numbers)) } else { String::new() }
}

fn conversations(story: &Story) -> String {
    let mut said = String::new();
    for dispatch in &story.dispatches {
        let title = format!(
            "task {}, {}: {} ({})",
            dispatch.task,
            dispatch.agent,
            dispatch.outcome(),
            dispatch.facts()
        );
        _ = writeln!(said, "== {}", line(&title));
        for passage in dispatch.transcript.iter().flatten() {
            _ = write!(said, "-- {}\n{}", line(&passage.title), indented(&passage.text, "   "));
        }
        _ = writeln!(
            said,
            "-- report\n{}",
            indented(&dispatch.last_word().unwrap_or_default(), "   ")
        );
    }
    or_else(said, "No agent was dispatched.\n")
}

fn refusals(story: &Story) -> String {
    let lines = story.denials.iter().map(|view| {
        let task = view.task.as_ref().map_or(String::new(), |task| format!("task {task}: "));
        line(&format!("{task}{}", view.denial)) + "\n"
    });
    or_else(lines.collect(), "Nothing was denied.\n")
}

fn changes(story: &Story) -> String {
    let diffs = story.tasks.iter().filter_map(|task| {
        let (commit, status) =
            (text::abbreviated(task.commit.as_ref()?), task.status.replace('_', " "));
        let title = line(&format!("task {}: {} ({status}, {commit})", task.id, task.title));
        Some(format!("== {title}\n{}", task.diff.as_ref()?))
    });
    or_else(diffs.collect(), "No task has a commit.\n")
}

fn or_else(said: String, nothing: &str) -> String {
    if said.is_empty() { nothing.into() } else { said }
}
