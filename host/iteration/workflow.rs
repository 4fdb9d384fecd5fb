//! Reads a workflow file: a graph of tasks, each for a named agent.

use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use super::Host;
use crate::{
    config::parse_toml,
    error::{Error, Result},
    events::{Source, TESTER_TASK, Task, Work},
    files,
    team::{Flaw, Graph, Node, Role},
    text,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    title: Option<String>,
    #[serde(default)]
    task: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: Spanned<String>,
    agent: String,
    text: String,
    title: Option<String>,
    #[serde(default)]
    needs: Vec<String>,
    priority: Option<u8>,
}

/// The work, and the line of each task. Roles are settled when the agents are enrolled.
pub fn read_workflow(host: &Host, given: &Path) -> Result<(Work, Vec<usize>)> {
    let (path, name) = (host.around.folder.join(given), given.display().to_string());
    let source = files::read_text("workflow", &path)?;
    let file: File = parse_toml(&name, &source)?;
    if file.task.is_empty() {
        return Err(Error::input(
            format!("{name} has no tasks"),
            "add [[task]] tables with `id`, `agent` and `text`",
        ));
    }
    let newlines: Vec<usize> = source.match_indices('\n').map(|(at, _)| at).collect();
    let lines: Vec<_> = file
        .task
        .iter()
        .map(|entry| 1 + newlines.partition_point(|&at| at < entry.id.span().start))
        .collect();
    let wrong = |at: usize, problem: &dyn std::fmt::Display, fix| {
        Error::input(format!("{name}:{}: {problem}", lines[at]), fix)
    };

    let mut tasks = Vec::with_capacity(file.task.len());
    for (at, entry) in file.task.into_iter().enumerate() {
        let id = entry.id.into_inner();
        if id.is_empty() || id == TESTER_TASK || id != text::short(&id, 40) {
            let fix =
                "use one line of up to 40 characters, other than `e2e`, which is the tester's";
            return Err(wrong(at, &format_args!("{id:?} cannot be a task id"), fix));
        }
        let priority = entry.priority.unwrap_or(Task::USUAL_PRIORITY);
        if !(1..=5).contains(&priority) {
            return Err(wrong(
                at,
                &format_args!("task `{id}` has priority {priority}"),
                "use 1 (most urgent) to 5",
            ));
        }
        let title = entry.title.unwrap_or_else(|| title_of(&entry.text));
        let mut needs = entry.needs;
        needs.dedup();
        tasks.push(Task {
            needs,
            priority,
            ..Task::new(&id, &title, &entry.agent, Role::Worker, entry.text.into())
        });
    }
    let nodes: Vec<_> =
        tasks.iter().map(|task| Node { id: &task.id, needs: &task.needs }).collect();
    if let Err(flaw) = Graph::new(&nodes) {
        let (id, fix) = match &flaw {
            Flaw::Duplicate(id) => (id, "give each task its own id"),
            Flaw::Missing { task, .. } => (task, "correct its `needs`"),
            Flaw::Cycle(path) => (&path[0], "remove one of these `needs`"),
        };
        return Err(wrong(tasks.iter().rposition(|task| task.id == *id).unwrap_or(0), &flaw, fix));
    }
    let title = file
        .title
        .unwrap_or_else(|| given.file_stem().unwrap_or_default().to_string_lossy().into());
    Ok((
        Work {
            title,
            source: Source::Workflow { path: host.locate(&path) },
            tasks,
            ..Work::default()
        },
        lines,
    ))
}

/// The first line of a task's text.
pub(super) fn title_of(task: &str) -> String {
    text::short(task.lines().find(|line| !line.trim().is_empty()).unwrap_or_default(), 72)
}
