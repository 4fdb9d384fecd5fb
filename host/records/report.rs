//! The end report: complete as JSON, and at most 500 tokens as text.

use std::fmt;

use serde::Serialize;

use super::evidence::Skipped;
use crate::{
    events::{Doubt, Reason, Sarif, Skip, Stop, TESTER_TASK, TestResult, Tests},
    state::State,
    text,
};

const MOST_TOKENS: usize = 500;
const MOST_ITEMS: usize = 12;
const FEWEST_ITEMS: usize = 3;

/// How an iteration ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Outcome {
    /// Every task is finished, and the branch is ready to merge.
    Done,
    /// Paused by a budget, a signal or a step for a person.
    Partial,
    /// Stopped by a task that could not be finished.
    Blocked,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    version: u32,
    pub status: Outcome,
    pub iter: String,
    pub branch: String,
    pub tasks_completed: usize,
    pub tasks_total: usize,
    subjects: Vec<String>,
    /// Absent only if it could not be committed.
    pub journal: Option<String>,
    stats: Option<String>,
    commits: String,
    tests: TestSummary,
    e2e: Vec<String>,
    /// The Warden's last check passed, and no work has followed it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    warden_passed: bool,
    pub blocked: Option<Blocked>,
    doubts: Vec<Doubt>,
    /// No model took part: reviews applied their rules only.
    offline: bool,
    /// The lines under the journal's Concerns.
    concerns: usize,
    /// The tasks whose agent let the run go on without its work.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_done: Vec<String>,
    /// The checks and review stages whose `paths` some task did not touch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<Skipped>,
}

/// A stop as reports show it.
#[derive(Debug, Clone, Serialize)]
pub struct Blocked {
    pub task: Option<String>,
    pub reason: Reason,
    pub says: String,
    pub next: String,
}

impl Blocked {
    pub fn new(stop: &Stop, state: &State) -> Self {
        let Stop { task, reason, says, next } = stop.clone();
        Self { task, reason, says, next: next.sentence(&state.iter) }
    }
}

/// Counts are absent when the tests did not run, or their output is in no known format.
#[derive(Debug, Clone, Default, Serialize, serde::Deserialize)]
pub struct TestSummary {
    green: Option<usize>,
    red: Option<usize>,
    run: bool,
    exit_status: Option<i32>,
    /// What is said in their place, of a check that was skipped or that writes a report.
    #[serde(skip)]
    instead: Option<String>,
}

impl TestSummary {
    pub fn has_run(&self) -> bool {
        self.run
    }

    pub fn of(tests: Option<&Tests>) -> Self {
        let Some(tests) = tests.filter(|tests| tests.result != TestResult::NotRun) else {
            let instead = tests.and_then(|tests| tests.skipped.as_ref()).map(Skip::to_string);
            return Self { instead, ..Self::default() };
        };
        let (green, red) = tests.counts.as_ref().map(|counts| (counts.green, counts.red)).unzip();
        let instead = tests.sarif.as_ref().map(Sarif::to_string);
        Self { green, red, run: true, exit_status: tests.status, instead }
    }
}

impl fmt::Display for TestSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.green.zip(self.red), self.exit_status) {
            _ if let Some(words) = &self.instead => f.write_str(words),
            (Some((green, 0)), Some(status)) if status != 0 => {
                write!(f, "{green} green, 0 red, but exit status {status}")
            }
            (Some((green, red)), _) => write!(f, "{green} green, {red} red"),
            (None, Some(status)) => write!(f, "exit status {status}, no counts"),
            (None, None) => f.write_str("not run"),
        }
    }
}

/// How much of each part the text shows: list items, and characters of a title and a quotation.
#[derive(Clone, Copy)]
struct Room {
    items: usize,
    title: usize,
    quote: usize,
}

impl Summary {
    pub fn new(state: &State, stop: Option<&Stop>) -> Self {
        let status = match stop {
            None => Outcome::Done,
            Some(stop) if stop.reason.is_pause() => Outcome::Partial,
            Some(_) => Outcome::Blocked,
        };
        Self {
            version: 1,
            status,
            iter: state.iter.clone(),
            branch: state.branch(),
            tasks_completed: state.completed().count(),
            tasks_total: state.work.tasks.len(),
            subjects: super::subjects(state).into_iter().map(|(_, subject)| subject).collect(),
            journal: state.journalled.then(|| super::journal_path(state)),
            stats: state.journalled.then(|| super::stats_path(state)),
            commits: super::commit_range(state),
            tests: TestSummary::of(state.tests.as_ref()),
            e2e: state.finished(TESTER_TASK).map(|tester| tester.files.clone()).unwrap_or_default(),
            warden_passed: state.docket.registers.warden_valid,
            blocked: stop.map(|stop| Blocked::new(stop, state)),
            doubts: super::doubts(state),
            offline: state.settings.offline,
            concerns: super::journal::concerns(state).len(),
            not_done: not_done(state).collect(),
            skipped: Skipped::all(state),
        }
    }

    /// The text report, with as much of its lists and quotations as fits.
    pub fn text(&self) -> String {
        let mut room = Room { items: MOST_ITEMS, title: 120, quote: 700 };
        // A list that is clipped in any case is not worth a fifth of a second for the tokenizer.
        let fewer = (FEWEST_ITEMS..room.items).rev().filter(|_| self.subjects.len() > room.items);
        let mut shorter = fewer.map(|items| self.render(Room { items, ..room }));
        if let Some(text) = shorter.find(|text| surely_fits(text)) {
            return text;
        }
        loop {
            let text = self.render(room);
            if fits(&text) || room.quote == 0 {
                return text;
            }
            let less = |amount: usize| amount * 3 / 4;
            room =
                Room { items: less(room.items), title: less(room.title), quote: less(room.quote) };
        }
    }

    fn render(&self, room: Room) -> String {
        let mut lines = Vec::new();
        let mut row = |label: &str, value: String| lines.push(format!("{label:<18}{value}\n"));
        // Paths and advice give way last.
        let path = |path: &Option<String>| match path {
            Some(path) => format!("{} (on branch)", text::short(path, room.quote * 4 + 1)),
            None => "not written".into(),
        };
        row("Status:", self.status.to_string());
        row("Iter:", self.iter.clone());
        row("Branch:", self.branch.clone());
        row("Tasks completed:", format!("{} of {}", self.tasks_completed, self.tasks_total));
        let subjects = if self.doubts.is_empty() || room.items == MOST_ITEMS {
            room.items
        } else {
            room.items / 2
        };
        for subject in clipped(&self.subjects, subjects, room.title + self.iter.len()) {
            row("", format!("- {subject}"));
        }
        for (at, task) in clipped(&self.not_done, room.items, room.title).into_iter().enumerate() {
            row(if at == 0 { "Not done:" } else { "" }, format!("- {task}"));
        }
        row("Journal file:", path(&self.journal));
        row("Stats:", path(&self.stats));
        let (start, head) = self.commits.split_once("..").unwrap_or_default();
        row("Commits:", format!("{}..{}", text::abbreviated(start), text::abbreviated(head)));
        row("Tests:", self.tests.to_string());
        let e2e = clipped(&self.e2e, room.items.div_ceil(3), room.title).join(", ");
        row("E2E coverage:", if e2e.is_empty() { "none".into() } else { e2e });
        if self.warden_passed {
            row("Warden:", "passed".into());
        }
        let skipped: Vec<_> = self.skipped.iter().map(Skipped::to_string).collect();
        if !skipped.is_empty() {
            row(
                "Skipped by paths:",
                clipped(&skipped, room.items.div_ceil(3), room.title).join(", "),
            );
        }
        // One is always shown, and those that the lines above have said are not.
        let doubts: Vec<_> = self
            .doubts
            .iter()
            .filter(|it| !self.not_done.iter().any(|task| task.ends_with(&it.text)))
            .map(Doubt::to_string)
            .collect();
        for (at, doubt) in
            clipped(&doubts, room.items.max(1), room.title * 2 + 40).into_iter().enumerate()
        {
            row(if at == 0 { "Doubts:" } else { "" }, format!("- {doubt}"));
        }
        if self.concerns > 0 {
            row("Concerns:", format!("{} in the journal", self.concerns));
        }
        if self.offline {
            row("Review:", "rules only, no model (offline)".into());
        }
        if let Some(stop) = &self.blocked {
            let task = stop
                .task
                .as_deref()
                .map_or("none".into(), |task| text::short(task, room.title + 8));
            row("Blocked detail:", format!("Task: {task}"));
            row("", format!("Reason: {}", stop.reason));
            row("", format!("Worker says: {}", quotation(&stop.says, room.quote)));
            row("", format!("Suggested next step: {}", quotation(&stop.next, room.quote * 4)));
        }
        lines.concat()
    }
}

fn not_done(state: &State) -> impl Iterator<Item = String> {
    state.work.tasks.iter().filter_map(|task| {
        let why = state.finished(&task.id)?.claim.as_ref()?.not_done()?;
        Some(format!("{} {}:{why}", task.id, task.title))
    })
}

fn fits(report: &str) -> bool {
    surely_fits(report)
        || tiktoken_rs::o200k_base_singleton().encode_ordinary(report).len() <= MOST_TOKENS
}

/// No token is shorter than a byte, and padding takes two at most.
fn surely_fits(report: &str) -> bool {
    let words = report.split("  ").filter(|word| !word.is_empty());
    words.map(|word| word.len() + 2).sum::<usize>() <= MOST_TOKENS
}

fn clipped(list: &[String], items: usize, chars: usize) -> Vec<String> {
    let shown = list.iter().take(items).map(|item| text::short(item, chars));
    shown.chain((list.len() > items).then(|| format!("… {} more", list.len() - items))).collect()
}

fn quotation(words: &str, most: usize) -> String {
    let line = text::line(words);
    match line.chars().count().saturating_sub(most) {
        0 => line,
        more => format!("{}… {more} more", line.chars().take(most).collect::<String>()),
    }
}
