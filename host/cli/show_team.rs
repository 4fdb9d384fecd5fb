//! The team's part of `triumvir show`.

use serde::Serialize;

use super::table::table;
use crate::{
    records::TeamView,
    text::{count, line, short},
};

/// Of each list. `--json` has the rest.
const MOST_LINES: usize = 200;

pub fn describe(team: &TeamView) -> String {
    let header = ["AGENT", "ROLE", "STATE", "TASKS", "SUCCEEDED", "FAILED", "AREAS"];
    let mut rows = vec![header.map(String::from).to_vec()];
    rows.extend(team.subagents.iter().map(|it| {
        let areas = it.areas.iter().map(|(area, record)| {
            format!("{area}/ {} of {}", record.succeeded, record.dispatches())
        });
        vec![
            it.agent.clone(),
            it.role.clone(),
            word(it.lifecycle),
            it.finished.len().to_string(),
            it.record.succeeded.to_string(),
            it.record.failed.to_string(),
            short(&Vec::from_iter(areas).join(", "), 100),
        ]
    }));
    let mut said = table(&rows, 3..6);
    said += &format!(
        "Coverage: {} of the tasks, {} of the agents.",
        team.task_coverage, team.agent_coverage
    );
    said.extend(team.field.map(|field| format!(" Team field: {field}.")));
    said.push('\n');

    let choices =
        team.choices.iter().map(|it| format!("task {}, {}: {}", it.task, it.post, it.assignment));
    let failures = team.failures.iter().map(|it| {
        let again = if it.scar { " again" } else { "" };
        let next = if it.handed_over { ", handed over" } else { "" };
        let (task, agent, detail) = (&it.task, &it.agent, short(&it.detail, 200));
        format!(
            "task {task}: {agent} failed{again} in its {} ({}{next}): {detail}",
            it.phase, it.code
        )
    });
    let total = (team.messages > 0).then(|| {
        let dead = count(team.dead_letters as usize, "dead letter");
        format!("{} sent, {} unread, {dead}", team.messages, team.unread)
    });
    let dead = team.last_dead_letters.iter().map(|it| {
        format!("from {} to {}: {}", it.envelope.from, short(&it.envelope.to, 80), it.cause)
    });
    let facts = team.facts.iter().map(|fact| {
        let (triple, by) = (&fact.triple, &fact.sources);
        let by: Vec<_> = by.iter().map(|by| format!("{} in task {}", by.agent, by.task)).collect();
        let claim = format!("{} {} {}", triple.subject, triple.predicate, triple.object);
        format!("{} ({})", short(&claim, 200), short(&by.join(", "), 200))
    });
    said + &section("Warnings", team.warnings.iter().cloned())
        + &section("Assignments", choices)
        + &section("Side by side", team.pairings.iter().flat_map(|pairing| pairing.reasons()))
        + &section("Failures", failures)
        + &section("Messages", total.into_iter().chain(dead))
        + &section("Facts", facts)
}

fn section(title: &str, mut lines: impl Iterator<Item = String>) -> String {
    let shown = lines.by_ref().take(MOST_LINES).map(|text| format!("  {}\n", line(&text)));
    let shown: String = shown.collect();
    match lines.count() {
        _ if shown.is_empty() => shown,
        0 => format!("\n{title}\n{shown}"),
        more => format!("\n{title}\n{shown}  … {more} more\n"),
    }
}

/// A case's name, as JSON has it.
pub fn word(case: impl Serialize) -> String {
    serde_json::json!(case).as_str().unwrap_or_default().into()
}
