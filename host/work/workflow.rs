//! Reads a workflow file: a graph of tasks, each for a named agent.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    num::NonZeroUsize,
    path::Path,
};

use serde::Deserialize;
use toml::Spanned;

use super::{
    obligations::{self, Asked},
    params::{Kind, Param, placeholder},
};
use crate::{
    agents::posts,
    config::parse_toml,
    context::HostContext,
    error::{Error, Result},
    events::{Role, Source, TESTER_TASK, Task, Work},
    files,
    team::{Flaw, Graph, Node},
    text,
};

const MOST_TEAMS: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    title: Option<String>,
    iter: Option<String>,
    jobs: Option<NonZeroUsize>,
    tests: Option<bool>,
    #[serde(default)]
    params: BTreeMap<String, Param>,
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
    team: Option<String>,
    #[serde(default)]
    files: Vec<String>,
    delegates: Option<Vec<String>>,
    minutes: Option<u32>,
    #[serde(default)]
    proof: Vec<Asked>,
    #[serde(default)]
    inputs: Vec<String>,
    #[serde(default)]
    with: BTreeMap<String, String>,
    review: Option<bool>,
}

/// A workflow whose parameters have no values yet.
pub struct Workflow {
    pub work: Work,
    /// Where each task stands in the file.
    pub lines: Vec<usize>,
    pub(super) params: BTreeMap<String, Param>,
    pub(super) iter: Option<String>,
    pub(super) jobs: Option<usize>,
}

pub fn read_workflow(host: &HostContext, given: &Path) -> Result<Workflow> {
    let path = host.env.folder.join(given);
    let source = files::read_text("workflow", &path)?;
    parse_workflow(host, given, &source, Some(&path))
}

/// Refuses a graph that could not be run, and a task that no agent can take. A built-in workflow
/// has no `path`.
pub(super) fn parse_workflow(
    host: &HostContext,
    given: &Path,
    source: &str,
    path: Option<&Path>,
) -> Result<Workflow> {
    let name = given.display().to_string();
    let file: File = parse_toml(&name, source)?;
    check_params(&name, source, &file)?;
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

    let (mut roles, mut teams) = (HashMap::new(), HashSet::new());
    let mut role_at = |at: usize, id: &str, post: &String| {
        let role = roles.entry(post.clone()).or_insert_with(|| posts::role_at(host, post)).clone();
        role.map_err(|cause| {
            let message = format!("{name}:{}: no agent can take task `{id}`: {cause}", lines[at]);
            Error::input(message, cause.fix().unwrap_or_default())
        })
    };

    let mut tasks = Vec::with_capacity(file.task.len());
    for (at, entry) in file.task.into_iter().enumerate() {
        if let Some((problem, fix)) = misused_param(&entry, &file.params) {
            return Err(wrong(at, &problem, fix));
        }
        let id = entry.id.into_inner();
        if id.is_empty() || id.starts_with('@') || id == TESTER_TASK || id != text::short(&id, 40) {
            let fix = "use one line of up to 40 characters, with no leading `@`, other than `e2e`";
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
        let role = role_at(at, &id, &entry.agent)?;
        if entry.delegates.as_ref().is_some_and(|all| all.is_empty() || role != Role::Meta) {
            let problem = format_args!("task `{id}` cannot have these `delegates`");
            return Err(wrong(at, &problem, "name one or more, and only in a task for `meta`"));
        }
        let delegates = entry.delegates.unwrap_or_default();
        delegates.iter().try_for_each(|post| role_at(at, &id, post).map(drop))?;
        teams.extend(entry.team.clone());
        if teams.len() > MOST_TEAMS {
            let problem = format_args!("there are more than {MOST_TEAMS} teams");
            return Err(wrong(at, &problem, "join some of them"));
        }
        let (mut needs, mut seen) = (entry.needs, HashSet::new());
        needs.retain(|need| seen.insert(need.clone()));
        let proofs = obligations::read(entry.proof).map_err(|problem| {
            wrong(at, &format_args!("task `{id}`: {problem}"), "correct its [[task.proof]]")
        })?;
        let text = entry.text + &obligations::describe(&proofs);
        tasks.push(Task {
            proofs,
            needs,
            priority,
            minutes: entry.minutes,
            delegates,
            team: entry.team,
            inputs: entry.inputs,
            with: entry.with,
            unreviewed: entry.review == Some(false),
            files: entry.files.iter().map(|file| file.trim_start_matches("./").into()).collect(),
            ..Task::new(&id, &title, &entry.agent, role, text.into())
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
    let source = Source::Workflow {
        path: path.map_or(name, |path| host.locate(path)),
        built_in: path.is_none(),
        params: BTreeMap::new(),
    };
    Ok(Workflow {
        work: Work { title, source, tasks, untested: file.tests == Some(false), ..Work::default() },
        lines,
        params: file.params,
        iter: file.iter,
        jobs: file.jobs.map(usize::from),
    })
}

fn check_params(name: &str, source: &str, file: &File) -> Result<()> {
    for (key, param) in &file.params {
        let written = format!("{{{{{key}}}}}");
        let fix = match placeholder().captures(&written) {
            found if found.as_ref().is_none_or(|found| found[1] != *key) => {
                "name it with lower-case letters, digits, `-` and `_`"
            }
            _ if param.kind == Kind::Files && param.default.is_some() => {
                "remove its `default`: only the caller chooses which files are read"
            }
            _ if param.kind == Kind::Text
                && placeholder().captures_iter(source).all(|used| used[1] != *key) =>
            {
                "no text names it between double braces: correct the spelling there, or remove it"
            }
            _ => continue,
        };
        return Err(Error::input(format!("{name}: the parameter {key:?} cannot be used"), fix));
    }
    Ok(())
}

fn misused_param(
    entry: &Entry,
    params: &BTreeMap<String, Param>,
) -> Option<(String, &'static str)> {
    let is = |name: &str, kind| params.get(name).is_some_and(|param| param.kind == kind);
    if let Some(name) = entry.inputs.iter().find(|name| !is(name, Kind::Files)) {
        let fix = "add a [params.NAME] table for it, with `kind = \"files\"`";
        return Some((format!("the input {name:?} is no parameter for files"), fix));
    }
    let texts = [&entry.text].into_iter().chain(&entry.title).chain(entry.with.values());
    let mut used = texts.flat_map(|text| placeholder().captures_iter(text));
    let files = used.find(|found| is(&found[1], Kind::Files))?;
    Some((format!("{} stands for files", &files[0]), "list it under the task's `inputs`"))
}

/// The first line of a task's text.
pub fn title_of(task: &str) -> String {
    text::short(task.lines().find(|line| !line.trim().is_empty()).unwrap_or_default(), 72)
}
