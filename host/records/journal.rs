//! The iteration's journal, in Markdown.

use super::{Outcome, RunView, report::TestSummary};
use crate::{
    events::{Doubt, Rules, Skip, Status, Stop, TESTER_TASK},
    state::{Checked, State},
    text::{self, count, markdown},
};

pub fn journal(state: &State, stop: Option<&Stop>) -> String {
    let outcome = super::outcome(state, stop);
    let mut page = format!(
        "# iter {} — {}\n\n**Date:** {}\n**Branch:** {}\n**Status:** {outcome}\n\
         **Tasks completed:** {} of {}\n",
        state.iter,
        markdown(&state.work.title),
        state.date,
        state.branch(),
        state.completed().count(),
        state.work.tasks.len(),
    );
    let mut section = |title: &str, body: String| page += &format!("\n## {title}\n\n{body}\n");
    section("Summary", summary(state, outcome));
    section("Per-task subjects", tasks(state));
    section("Doubts", list(super::doubts(state).iter().map(Doubt::to_string).collect()));
    section("Evidence", evidence(state));
    section("Concerns", list(concerns(state)));
    if !state.docket.minutes.is_empty() {
        section("Rulings and checks", list(state.docket.minutes.clone()));
    }
    section("Known debt", list(debt(state)));
    if let Some(stop) = stop {
        section("Blocked detail", list(blocked(state, stop)));
    }
    section("Notes", list(notes(state)));
    section("Commits", super::commit_range(state));
    section("Stats", super::stats_path(state));
    page
}

fn list(lines: Vec<String>) -> String {
    let items: Vec<_> = lines.iter().map(|line| format!("- {}", markdown(line))).collect();
    if items.is_empty() { "None.".into() } else { items.join("\n") }
}

fn summary(state: &State, outcome: Outcome) -> String {
    let total = count(state.work.tasks.len(), "task");
    let mut words = match (outcome, state.completed().count()) {
        (Outcome::Done, done) => format!("Finished {done} of {total}."),
        (_, done) => format!("Stopped with {done} of {total} finished."),
    };
    let claims = state.completed().filter_map(|done| done.claim.as_ref()).take(5);
    for claim in
        claims.map(|claim| text::short(&claim.summary, 240)).filter(|claim| !claim.is_empty())
    {
        words += &format!(
            " {claim}{}",
            if claim.ends_with(['.', '…', '!', '?', '。']) { "" } else { "." }
        );
    }
    markdown(&format!("{words} Tests: {}.", TestSummary::of(state.tests.as_ref())))
}

/// A task that could not write has its answer under its subject.
fn tasks(state: &State) -> String {
    let mut items = Vec::new();
    for (done, subject) in super::subjects(state) {
        items.push(format!("- {}", markdown(&subject)));
        if let (None, Some(claim)) = (&done.commit, &done.claim) {
            items.push(format!(
                "  - {}: {}",
                claim.status,
                markdown(&text::short(&claim.summary, 2_000))
            ));
        }
    }
    let others = state.docket.unplanned().map(|case| case.id.as_str()).chain([TESTER_TASK]);
    let commits = others.filter_map(|id| state.finished(id)?.commit.as_ref());
    items.extend(commits.map(|commit| format!("- {}", markdown(&commit.subject))));
    if items.is_empty() { "None.".into() } else { items.join("\n") }
}

fn evidence(state: &State) -> String {
    let mut items = Vec::new();
    let mut group = |title: &str, runs: &[Checked], skipped: &[(String, Skip)]| {
        let mut lines: Vec<_> = RunView::all(runs).iter().map(RunView::to_string).collect();
        lines.extend(skipped.iter().map(|(stage, why)| format!("{stage}: {why}")));
        items.extend((!lines.is_empty()).then(|| format!("- {}", markdown(title))));
        items.extend(lines.iter().map(|line| format!("  - {}", markdown(line))));
    };
    group("Before any task", &state.baselines, &[]);
    for done in state.finished.iter() {
        group(&format!("Task {}", done.task), &done.evidence, &done.skipped);
    }
    group("On a clean checkout", &state.verified, &[]);
    if items.is_empty() { "None.".into() } else { items.join("\n") }
}

pub(super) fn concerns(state: &State) -> Vec<String> {
    let mut lines = Vec::new();
    for done in state.finished.iter() {
        let mut add =
            |words: &dyn std::fmt::Display| lines.push(format!("Task {}: {words}", done.task));
        for report in done.claim.iter().chain(&done.notes) {
            report.concerns.iter().for_each(|concern| add(concern));
            if report.status == Status::DoneWithConcerns && report.concerns.is_empty() {
                add(&report.summary);
            }
        }
        done.claim.iter().flat_map(|claim| &claim.findings).for_each(|finding| add(finding));
    }
    let flagged = state.flagged.iter();
    lines.extend(
        flagged.map(|(unit, finding)| format!("Task {unit}, found by the host: {finding}")),
    );
    lines
}

fn debt(state: &State) -> Vec<String> {
    let mut lines = Vec::new();
    for done in state.finished.iter() {
        let debts = done.claim.iter().chain(&done.notes).flat_map(|report| &report.debt);
        lines.extend(debts.map(|debt| format!("Task {}: {debt}", done.task)));
        let findings = done.notes.iter().flat_map(|report| &report.findings);
        lines.extend(
            findings.map(|found| format!("Task {}, accepted in review: {found}", done.task)),
        );
    }
    lines
}

fn blocked(state: &State, stop: &Stop) -> Vec<String> {
    let mut lines = vec![
        format!("Task: {}", stop.task.as_deref().unwrap_or("none")),
        format!("Reason: {}", stop.reason),
        format!("Worker says: {}", stop.says),
        format!("Suggested next step: {}", stop.next.sentence(&state.iter)),
    ];
    let latest = state.saved.iter().rev().find(|(unit, _)| {
        let unit = state.units.get(unit).or_else(|| state.dropped.get(unit));
        unit.is_some_and(|unit| unit.tasks.iter().any(|task| Some(task) == stop.task.as_ref()))
    });
    lines.extend(latest.map(|(_, reference)| format!("The last attempt is kept at {reference}")));
    lines
}

/// How far the result can be trusted, and what the host or the caller did along the way.
fn notes(state: &State) -> Vec<String> {
    let mut lines = state.remarks.clone();
    lines.extend(state.steering.steers.iter().map(|it| {
        let task = it.task.as_ref().map_or("the next task".into(), |task| format!("task {task}"));
        format!("The caller steered {task}: {}", it.steer.text)
    }));
    if !state.work.passed_over.is_empty() {
        lines.push(format!("Already finished in the plan: {}.", state.work.passed_over.join(", ")));
    }
    let suite = state.footing(Rules::SUITE);
    for (names, fate) in [(suite.excused, "and so excused"), (suite.mended, "and not since")] {
        let names = Vec::from_iter(names).join(", ");
        lines.extend(
            (!names.is_empty()).then(|| format!("Failing before any task, {fate}: {names}.")),
        );
    }
    lines.extend(state.denials.iter().map(|denial| format!("Denied: {denial}")));
    lines.extend(
        state
            .saved
            .iter()
            .map(|(unit, name)| format!("An attempt at task {unit} is kept at {name}")),
    );
    lines
}
