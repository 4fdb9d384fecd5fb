//! The text of each of the panes below the tasks.

use ratatui::{
    style::{Color, Style},
    text::Line,
};

use super::told;
use crate::{
    context::{HostContext, Watcher},
    records::{self, Passage, Row, RunView},
    text,
};

const MOMENTS: usize = 1_000;
const PASSAGE_BYTES: usize = 1_500;
const DIFF_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pane {
    #[default]
    Timeline,
    Agent,
    Checks,
    Doubts,
    Diff,
}

/// Wrapped lines, in which nothing can drive the terminal.
pub struct Text {
    width: usize,
    pub lines: Vec<Line<'static>>,
}

impl Text {
    /// Each line but the first is indented, so that none can pass for one of the host's.
    fn add(&mut self, words: &str, margin: &str, style: impl Into<Style>) {
        let (words, style) = (text::visible(words).replace('\t', "    "), style.into());
        let options = textwrap::Options::new(self.width).subsequent_indent(margin);
        let wrapped = textwrap::wrap(&words, options).into_iter();
        self.lines.extend(wrapped.map(|line| Line::styled(line.into_owned(), style)));
    }

    fn add_runs(&mut self, title: &str, runs: &[RunView]) {
        if !runs.is_empty() {
            self.add(title, "", Style::new().bold());
        }
        for run in runs {
            let colour = if run.is_red() { Color::Red } else { Color::Reset };
            self.add(&format!("  {}", text::line(&run.outcome())), "    ", colour);
        }
    }
}

impl Pane {
    pub const ALL: [Self; 5] =
        [Self::Timeline, Self::Agent, Self::Checks, Self::Doubts, Self::Diff];

    pub fn after(self, steps: usize) -> Self {
        Self::ALL[(self as usize + steps) % Self::ALL.len()]
    }

    pub fn opens_at_its_end(self) -> bool {
        matches!(self, Self::Timeline | Self::Agent)
    }

    /// `row` is the selected task.
    pub fn text(
        self,
        host: &HostContext,
        watcher: &Watcher,
        row: Option<&Row>,
        width: u16,
    ) -> Text {
        let (mut text, state) =
            (Text { width: width.max(16).into(), lines: Vec::new() }, &watcher.teller.state);
        let nothing = match self {
            Self::Timeline => {
                let moments = &watcher.teller.timeline;
                for moment in &moments[moments.len().saturating_sub(MOMENTS)..] {
                    text.add(
                        &told(moment),
                        "       ",
                        if moment.setback { Color::Yellow } else { Color::Reset },
                    );
                }
                "Nothing has happened yet."
            }
            Self::Agent => {
                conversation(&mut text, watcher, row);
                "No agent is at work on this task. `show --transcripts` has what is past."
            }
            Self::Checks => {
                row.iter().for_each(|row| text.add_runs(&format!("Task {}", row.id), &row.checks));
                text.add_runs("On a clean checkout", &RunView::all(&state.verified));
                text.add_runs("Before any task", &RunView::all(&state.baselines));
                "No check has run yet."
            }
            Self::Doubts => {
                for doubt in records::doubts(state) {
                    text.add(&format!("- {}", text::line(&doubt.to_string())), "  ", Color::Yellow);
                }
                "There are no doubts so far."
            }
            Self::Diff => {
                let commit = row.and_then(|row| row.commit.as_deref());
                commit.iter().for_each(|commit| diff(&mut text, host, commit));
                if commit.is_some() {
                    "Its commit changes nothing."
                } else {
                    "This task has no commit."
                }
            }
        };
        if text.lines.is_empty() {
            text.add(nothing, "", Style::new().dim());
        }
        text
    }
}

fn conversation(text: &mut Text, watcher: &Watcher, row: Option<&Row>) {
    for (&number, agent) in &watcher.agents {
        let dispatch = &watcher.teller.state.dispatches[number as usize];
        if row.is_none_or(|row| row.id != dispatch.task) {
            continue;
        }
        for Passage { title, text: said, .. } in
            agent.transcript.passages.iter().filter(|it| it.is_talk())
        {
            text.add(&text::line(&format!("{}: {title}", dispatch.agent.name)), "  ", Color::Cyan);
            let said = text::head_and_tail(said.trim_end(), PASSAGE_BYTES);
            said.lines().for_each(|line| text.add(&format!("  {line}"), "  ", Color::Reset));
        }
    }
}

fn diff(text: &mut Text, host: &HostContext, commit: &str) {
    let patch = host
        .repo()
        .and_then(|repo| repo.diffs().patch(&format!("{commit}^"), commit, &|_| true, DIFF_BYTES));
    let too_large = || format!("The diff is larger than 1 MiB; see `git show {commit}`.");
    for line in
        patch.map_or_else(|error| error.to_string(), |it| it.unwrap_or_else(too_large)).lines()
    {
        let style = match line.as_bytes().first() {
            Some(b'+') => Color::Green.into(),
            Some(b'-') => Color::Red.into(),
            Some(b'@') => Color::Cyan.into(),
            Some(b'd') => Style::new().bold(),
            _ => Style::new(),
        };
        text.add(line, "  ", style);
    }
}
