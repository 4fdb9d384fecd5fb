//! The rule for a run with no model: each item of the goal's list is a task.

use triumvir_sdk::bindings::triumvir::agent::scheduler::{Proposal, TeamMember};

use crate::{MIDDLING, USUAL_PRIORITY};

/// A numbered item needs all the items since the last numbered one, and bullets need only that one.
/// `AGENT: ` before an item names its agent; otherwise the team's first takes it.
pub fn tasks(goal: &str, team: &[TeamMember]) -> Vec<Proposal> {
    let Some(first) = team.first() else { return Vec::new() };
    let mut tasks: Vec<Proposal> = Vec::new();
    let (mut numbered, mut is_open) = (None, false);
    for line in goal.lines() {
        let Some((is_numbered, item)) = item(line) else {
            is_open &= line.is_empty() || line.starts_with([' ', '\t']);
            if let Some(task) = tasks.last_mut().filter(|_| is_open) {
                task.text = format!("{}\n{line}", task.text);
            }
            continue;
        };
        let named =
            item.split_once(": ").filter(|(name, _)| team.iter().any(|it| it.agent == *name));
        let (agent, text) = named.unwrap_or((&first.agent, item));
        let before = match (is_numbered, numbered) {
            (true, _) => &tasks[numbered.unwrap_or(0)..],
            (false, Some(at)) => &tasks[at..=at],
            (false, None) => &[],
        };
        let task = Proposal {
            id: (tasks.len() + 1).to_string(),
            agent: agent.into(),
            text: text.into(),
            needs: before.iter().map(|task| task.id.clone()).collect(),
            priority: USUAL_PRIORITY,
            files: Vec::new(),
            impact: MIDDLING,
            effort: MIDDLING,
        };
        (numbered, is_open) = (if is_numbered { Some(tasks.len()) } else { numbered }, true);
        tasks.push(task);
    }
    tasks.iter_mut().for_each(|task| task.text = dedented(&task.text));
    tasks
}

/// Whether an unindented list item is numbered, and its text.
fn item(line: &str) -> Option<(bool, &str)> {
    let (mark, text) = line.split_once(' ')?;
    let is_numbered = mark.strip_suffix(['.', ')']).is_some_and(|it| it.parse::<u32>().is_ok());
    (is_numbered || matches!(mark, "-" | "*" | "+")).then(|| (is_numbered, text.trim()))
}

/// Takes the list's indentation off the lines after the first.
fn dedented(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let filled = text.lines().skip(1).filter(|line| !line.trim().is_empty());
    let common = filled.map(indent).min().unwrap_or(0);
    let lines: Vec<_> = text.lines().map(|line| &line[indent(line).min(common)..]).collect();
    lines.join("\n").trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bullets_run_side_by_side_between_the_numbered_items() {
        let team = ["a", "b"].map(|agent| TeamMember {
            agent: agent.into(),
            role: "worker".into(),
            about: String::new(),
        });
        let goal = "Intro\r\n1. first\r\n- b: left\n  - inner\n\n    deep\n* c: right\n2) last\nOutro\n  x";
        let tasks = tasks(goal, &team).into_iter();
        let seen: Vec<_> =
            tasks.map(|it| format!("{}|{}|{}", it.agent, it.needs.join(","), it.text)).collect();
        assert_eq!(
            seen,
            ["a||first", "b|1|left\n- inner\n\n  deep", "a|1|c: right", "a|1,2,3|last"]
        );
    }
}
