//! `triumvir watch`: a live view of a run, read off its log.

mod draw;
mod panes;
mod screen;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    time::Duration,
};

use serde::Serialize;

use super::{
    Context,
    context::{is_read, json_line, print},
    show,
};
use crate::{
    context::Watcher,
    error::Result,
    events::{Blob, Event, ExecCall},
    records::{Moment, amounts},
    text,
};

const POLL: Duration = Duration::from_millis(100);

/// Watch a run: its tasks, agents, checks, doubts, diffs and cost. Leaving stops nothing
#[derive(Debug, clap::Args)]
pub struct Command {
    /// The iteration's id [default: one that runs, or else the latest]
    id: Option<String>,
}

#[derive(Serialize)]
struct Line {
    version: u32,
    #[serde(flatten)]
    moment: Moment,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let host = context.host()?;
        let mut watcher = Watcher::new(&host, self.id.as_deref())?;
        let is_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        if is_terminal && !context.json && host.variable("TERM").is_some_and(|it| it != "dumb") {
            context.catch_signals()?;
            screen::show(&host, &mut watcher).await?;
        } else {
            lines(&mut watcher, context.json).await?;
        }
        if !context.json {
            print(&show::summary(&watcher.standing()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Prints from the start of the log until the run has ended, or nobody reads any more.
async fn lines(watcher: &mut Watcher, as_json: bool) -> Result<()> {
    loop {
        watcher.catch_up(|event, moment| match as_json {
            true => print(&json_line(&Line { version: 1, moment })?),
            false if moment.text.is_empty() || is_routine(event) => Ok(()),
            false => print(&text::no_commands(&format!("{}\n", told(&moment)))),
        })?;
        if !watcher.is_running || !is_read() {
            return Ok(());
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Of an agent's calls, only its commands get a line.
fn is_routine(event: &Event) -> bool {
    matches!(event, Event::Called { call: Blob::Inline(call), .. } if call.read::<ExecCall>().is_none())
}

/// One line, which nothing that an agent wrote can begin.
fn told(moment: &Moment) -> String {
    let task = moment.task.as_ref().map(|task| format!("[{}] ", text::short(task, 40)));
    let after = amounts::duration(moment.after_seconds);
    format!("{after:>6} {}{}", task.unwrap_or_default(), text::short(&moment.text, 400))
}
