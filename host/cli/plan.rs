//! `triumvir plan`: shows how a file is read, and changes nothing.

use std::{path::PathBuf, process::ExitCode};

use serde::Serialize;

use super::Context;
use crate::{
    error::Result,
    iteration::{read_plan, read_workflow},
    plan::{Dialect, Warning},
    text::{count, line, short},
};

/// Preview a plan's or a workflow's tasks, their lines and any doubts
#[derive(Debug, clap::Args)]
pub struct Command {
    /// A plan (.md) or a workflow (.toml)
    file: PathBuf,
    /// Read the plan in this dialect [default: the one that fits]
    #[arg(long)]
    dialect: Option<Dialect>,
}

#[derive(Serialize)]
struct Preview {
    version: u32,
    dialect: String,
    title: String,
    tasks: Vec<Row>,
    warnings: Vec<Warning>,
    /// The commands that the plan itself names for checking the work. They are never run unasked.
    validation: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    id: String,
    title: String,
    line: usize,
    done: bool,
    optional: bool,
    human: bool,
    needs: Vec<String>,
    phase: Option<String>,
    agent: String,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let host = context.host()?;
        let preview = if self
            .file
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        {
            let (work, lines) = read_workflow(&host, &self.file)?;
            let tasks = work.tasks.into_iter().zip(lines).map(|(task, line)| {
                let (id, title, needs, agent) = (task.id, task.title, task.needs, task.agent);
                Row {
                    id,
                    title,
                    line,
                    done: false,
                    optional: false,
                    human: false,
                    needs,
                    phase: None,
                    agent,
                }
            });
            let (dialect, title) = ("workflow".into(), work.title);
            Preview {
                version: 1,
                dialect,
                title,
                tasks: tasks.collect(),
                warnings: Vec::new(),
                validation: Vec::new(),
            }
        } else {
            let (plan, _) = read_plan(&host, &self.file, self.dialect)?;
            let tasks = plan.tasks.into_iter().map(|task| {
                let crate::plan::Task {
                    id, title, line, done, optional, human, needs, phase, ..
                } = task;
                Row {
                    id,
                    title,
                    line,
                    done,
                    optional,
                    human,
                    needs,
                    phase,
                    agent: "implementer".into(),
                }
            });
            let (dialect, title, warnings, validation) =
                (plan.dialect.to_string(), plan.title, plan.warnings, plan.validation);
            Preview { version: 1, dialect, title, tasks: tasks.collect(), warnings, validation }
        };
        context.report(&self.describe(&preview), &preview).map(|()| ExitCode::SUCCESS)
    }

    fn describe(&self, preview: &Preview) -> String {
        let (file, tasks) = (self.file.display(), &preview.tasks);
        let title = if preview.title.is_empty() { file.to_string() } else { line(&preview.title) };
        let open = tasks.iter().filter(|task| !task.done).count();
        let mut text = format!(
            "{title} ({}): {}, {open} to do\n\n",
            preview.dialect,
            count(tasks.len(), "task")
        );
        let width = tasks.iter().map(|task| task.id.chars().count()).max().unwrap_or(0);
        for (at, task) in tasks.iter().enumerate() {
            let follows = tasks[..at]
                .last()
                .map(|before| std::slice::from_ref(&before.id))
                .unwrap_or_default();
            let notes = [
                task.optional.then(|| "optional".into()),
                task.human.then(|| "for a person".into()),
                (task.agent != "implementer").then(|| format!("by {}", line(&task.agent))),
                (task.needs != follows).then(|| match task.needs.as_slice() {
                    [] => "needs nothing".into(),
                    needs => format!("needs {}", short(&needs.join(", "), 80)),
                }),
            ];
            let notes: String =
                notes.into_iter().flatten().map(|note: String| format!(" ({note})")).collect();
            let mark = if task.done { 'x' } else { ' ' };
            text += &format!(
                "  [{mark}] {:width$}  line {:<4}  {}{notes}\n",
                task.id,
                task.line,
                short(&task.title, 100)
            );
        }
        if !preview.validation.is_empty() {
            let commands: Vec<_> =
                preview.validation.iter().map(|command| format!("`{}`", line(command))).collect();
            text += &format!(
                "\nThe plan names {}. The host runs only project.test.\n",
                commands.join(", ")
            );
        }
        if !preview.warnings.is_empty() {
            text.push('\n');
        }
        for warning in &preview.warnings {
            let stops = if warning.blocking { " (`run` stops on this)" } else { "" };
            text +=
                &format!("warning: {file}:{}: {}{stops}\n", warning.line, line(&warning.message));
        }
        text
    }
}
