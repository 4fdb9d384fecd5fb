//! `triumvir plan`: shows how a file is read, and changes nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    process::ExitCode,
};

use serde::Serialize;

use super::{Context, context::print};
use crate::{
    agents::posts::rivals,
    context::{Estimate, HostContext, estimate},
    error::{Doing, Error, Result},
    events::{Assignment, Blob, Dialect, Role, Rules, Task},
    plan::Warning,
    records::amounts,
    team::{
        Graph, Node, area,
        backlog::Entry,
        choice,
        forecast::{Forecast, forecast},
        outline,
        pairing::Footprint,
        written,
    },
    text::{count, line, short},
    work::{Workflow, read_plan, read_workflow},
};

/// Preview a plan's or a workflow's tasks, their graph, who would get them, their cost and any doubts
#[derive(Debug, clap::Args)]
pub struct Command {
    /// A plan (.md, .json) or a workflow (.toml)
    file: PathBuf,
    /// Read the plan in this dialect [default: the one that fits]
    #[arg(long)]
    dialect: Option<Dialect>,
    /// Print the task graph as a Mermaid flowchart
    #[arg(long)]
    mermaid: bool,
}

#[derive(Default, Serialize)]
struct Preview {
    version: u32,
    dialect: String,
    /// What was taken for the tasks, where no ids say so.
    #[serde(skip_serializing_if = "Option::is_none")]
    reading: Option<String>,
    /// Why `run` would ask first.
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<String>,
    title: String,
    tasks: Vec<Row>,
    warnings: Vec<Warning>,
    /// The commands that the plan itself names for checking the work. They become checks.
    validation: Vec<String>,
    /// The longest chain of open tasks: by their minutes if any has them, else by their number.
    critical_path: Vec<String>,
    /// How many jobs would help, if more than one.
    #[serde(skip_serializing_if = "Option::is_none")]
    forecast: Option<Forecast>,
    /// The grounds for each `assignee` that has rivals, by `agent`.
    choices: BTreeMap<String, Assignment>,
    /// What the open tasks would cost, if earlier iterations say.
    #[serde(skip_serializing_if = "Option::is_none")]
    estimate: Option<Estimate>,
}

#[derive(Default, Serialize)]
struct Row {
    id: String,
    title: String,
    line: usize,
    done: bool,
    optional: bool,
    human: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dropped: bool,
    needs: Vec<String>,
    phase: Option<String>,
    agent: String,
    /// Who would get it, were every agent idle.
    assignee: String,
    team: Option<String>,
    minutes: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    area: Option<String>,
    #[serde(skip)]
    files: BTreeSet<String>,
    #[serde(skip)]
    priority: u8,
}

impl Row {
    fn about(files: &[String], text: &str) -> Self {
        let (area, files) = (area::of_task(files, text), written::or_given(files, text));
        Self { area, files, priority: Task::USUAL_PRIORITY, ..Self::default() }
    }

    /// As the scheduler would have it.
    fn entry(&self, chain: u64) -> Entry {
        let (task, files, goal) = (self.id.clone(), self.files.clone(), self.phase.clone());
        let footprint =
            Footprint { task, priority: self.priority, chain, files, goal, ..Footprint::default() };
        Entry { team: self.team.clone().unwrap_or_default(), post: self.agent.clone(), footprint }
    }

    fn is_open(&self) -> bool {
        !self.done && !self.dropped
    }
}

impl Preview {
    fn assign(&mut self, host: &HostContext) -> Result<()> {
        let (mut posts, mut assignees) = (BTreeMap::new(), BTreeMap::new());
        for Row { agent: post, area, assignee, .. } in &mut self.tasks {
            if !posts.contains_key(post) {
                let rivals = rivals(host, post)?;
                let choice = choice::first(&rivals, None).filter(|_| rivals.len() > 1);
                self.choices.extend(choice.map(|choice| (post.clone(), choice)));
                posts.insert(post.clone(), rivals);
            }
            let first = || choice::first(&posts[post], area.as_deref()).map(|it| it.chosen.agent);
            let chosen = assignees.entry((post.clone(), area.clone())).or_insert_with(first);
            *assignee = chosen.clone().unwrap_or_default();
        }
        Ok(())
    }
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        if self.mermaid && context.json {
            return Err(Error::input("--mermaid and --json are two formats", "choose one"));
        }
        let host = context.host()?;
        let is_workflow = self.file.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
        let mut preview = if is_workflow { self.workflow(&host)? } else { self.plan(&host)? };
        preview.assign(&host)?;
        let open = preview.tasks.iter().filter(|task| task.is_open() && !task.human).count();
        preview.estimate = (open > 0).then(|| estimate(&host, open)).flatten();
        let limit = host.config.limits.dollars;

        let tasks = &preview.tasks;
        let nodes: Vec<_> = tasks.iter().map(|it| Node { id: &it.id, needs: &it.needs }).collect();
        // A plan's doubts may be about just this, and must still be shown.
        let graph = Graph::new(&nodes).doing("draw the tasks as a graph");
        let timed = tasks.iter().any(|task| task.minutes.is_some());
        let cost = |at: usize| match &tasks[at] {
            task if !task.is_open() => 0,
            task => task.minutes.unwrap_or((!timed).into()).into(),
        };
        let path = graph.as_ref().map(|graph| outline::critical_path(graph, cost));
        let mut path = path.unwrap_or_default();
        path.retain(|&at| tasks[at].is_open());
        if self.mermaid {
            let label = |task: &Row| format!("{} {}", task.id, task.title);
            let labels: Vec<_> = tasks.iter().map(label).collect();
            return print(&outline::mermaid(&graph?, &labels, &path)).map(|()| ExitCode::SUCCESS);
        }
        let minutes = timed.then(|| path.iter().map(|&at| cost(at)).sum());
        preview.critical_path = path.iter().map(|&at| tasks[at].id.clone()).collect();
        preview.forecast = graph.ok().and_then(|graph| {
            let chains = outline::chains(&graph, cost).into_iter().enumerate();
            forecast(
                &graph,
                &Vec::from_iter(chains.map(|(at, chain)| (tasks[at].entry(chain), cost(at)))),
            )
        });
        context
            .report(&self.describe(&preview, minutes, limit), &preview)
            .map(|()| ExitCode::SUCCESS)
    }

    fn workflow(&self, host: &HostContext) -> Result<Preview> {
        let Workflow { work, lines, .. } = read_workflow(host, &self.file)?;
        let tasks = work.tasks.into_iter().zip(lines).map(|(task, line)| {
            let Task {
                id, title, needs, agent, team, minutes, priority, role, files, text, ..
            } = task;
            let mut row =
                Row::about(&files, if let Blob::Inline(text) = &text { text } else { "" });
            row.files.retain(|_| role.may_write());
            Row { id, title, line, needs, agent, team, minutes, priority, ..row }
        });
        let (dialect, title, tasks) = ("workflow".into(), work.title, tasks.collect());
        Ok(Preview { version: 1, dialect, title, tasks, ..Preview::default() })
    }

    fn plan(&self, host: &HostContext) -> Result<Preview> {
        let (plan, _) = read_plan(host, &self.file, self.dialect)?;
        let reading = plan.reading();
        let tasks = plan.tasks.into_iter().map(|task| {
            let row = Row { dropped: task.dropped, ..Row::about(&[], &task.text) };
            let crate::plan::Task { id, title, line, done, optional, human, needs, phase, .. } =
                task;
            let agent = Role::Implementer.to_string();
            Row { id, title, line, done, optional, human, needs, phase, agent, ..row }
        });
        let (dialect, tasks) = (plan.dialect.to_string(), tasks.collect());
        let (title, warnings, validation) = (plan.title, plan.warnings, plan.validation);
        Ok(Preview {
            version: 1,
            dialect,
            reading,
            question: plan.question,
            title,
            tasks,
            warnings,
            validation,
            ..Preview::default()
        })
    }

    fn describe(&self, preview: &Preview, minutes: Option<u64>, limit: Option<f64>) -> String {
        let (file, tasks) = (self.file.display(), &preview.tasks);
        let title = if preview.title.is_empty() { file.to_string() } else { line(&preview.title) };
        let open = tasks.iter().filter(|task| task.is_open()).count();
        let mut text = format!(
            "{title} ({}): {}, {open} to do\n",
            preview.dialect,
            count(tasks.len(), "task")
        );
        if let Some(reading) = &preview.reading {
            text += &format!("Reading: {reading}.\n");
        }
        text.push('\n');
        let is_workflow = preview.dialect == "workflow";
        let width = tasks.iter().map(|task| task.id.chars().count()).max().unwrap_or(0);
        for (at, task) in tasks.iter().enumerate() {
            let follows = tasks[..at]
                .last()
                .map(|before| std::slice::from_ref(&before.id))
                .unwrap_or_default();
            let notes = [
                task.optional.then(|| "optional".into()),
                task.dropped.then(|| "set aside".into()),
                task.human.then(|| "for a person".into()),
                (task.assignee != "implementer").then(|| format!("by {}", line(&task.assignee))),
                task.team.as_ref().map(|team| format!("team {}", short(team, 40))),
                (task.needs != follows || (is_workflow && !follows.is_empty())).then(|| match task
                    .needs
                    .as_slice()
                {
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
        // A plan is a chain unless it says otherwise, and a chain is its own critical path.
        let path = &preview.critical_path;
        if is_workflow || (1..open).contains(&path.len()) {
            let minutes = minutes.map_or(String::new(), |minutes| format!(", {minutes} minutes"));
            let (length, path) = (count(path.len(), "task"), short(&path.join(" -> "), 400));
            text += &format!("\nCritical path ({length}{minutes}): {path}\n");
        }
        if let Some(Forecast { jobs, length, length_with_one_job: serial }) = &preview.forecast {
            let unit = if minutes.is_some() { "minutes" } else { "turns" };
            text += &format!(
                "With `--jobs {jobs}` it takes {length} {unit} in place of {serial}. More gain little.\n"
            );
        }
        text.extend(preview.estimate.as_ref().map(|estimate| describe_cost(estimate, limit)));
        for (post, choice) in &preview.choices {
            text += &format!("\n{}\n", line(&format!("{post}: {choice}")));
        }
        if !preview.validation.is_empty() {
            text += "\nEach change is also checked, in the sandbox, by the plan's commands:\n";
            for (command, number) in preview.validation.iter().zip(1..) {
                text += &format!("  {}{number}  {}\n", Rules::OF_PLAN, line(command));
            }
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

fn describe_cost(estimate: &Estimate, limit: Option<f64>) -> String {
    let [mean, low, high] =
        [estimate.dollars, estimate.low, estimate.high].map(|it| amounts::dollars(Some(it)));
    let range = if low == high { String::new() } else { format!(" ({low} to {high})") };
    let tasks = count(estimate.past_tasks, "task");
    let iterations = count(estimate.past_iterations, "earlier iteration");
    let pause = limit
        .filter(|&limit| limit < estimate.high)
        .map_or(String::new(), |limit| format!(" The run pauses at limits.dollars = {limit}."));
    format!("\nEstimated cost: {mean}{range}, going by {tasks} in {iterations}.{pause}\n")
}
