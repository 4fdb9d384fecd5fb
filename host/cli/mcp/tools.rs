//! The tools, and the command line that each stands for. None can grant anything or raise a limit.

use rmcp::{
    RoleServer,
    model::{Tool, ToolAnnotations},
    service::RequestContext,
};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Server, child::Job};
use crate::{
    cli::show,
    context::HostContext,
    error::{Error, Result},
    records::Standing,
    store::IterId,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Plan {
    file: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Run {
    /// A plan (.md), workflow (.toml) or carrier (.json)
    file: String,
    /// A short name: the handle, and the branch iter/ID
    id: String,
    /// A range such as 2..5
    tasks: Option<String>,
    base: Option<String>,
    jobs: Option<usize>,
    /// Use no model
    #[serde(default)]
    offline: bool,
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Status {
    id: Option<String>,
    /// Default 50, at most 3600
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Show {
    id: String,
    task: Option<String>,
    #[serde(default)]
    diffs: bool,
    #[serde(default)]
    denials: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Resume {
    id: String,
    /// For the agent of the task that stopped
    answer: Option<String>,
    /// Tasks to count as done
    #[serde(default)]
    done: Vec<String>,
    #[serde(default)]
    skip: Vec<String>,
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Merge {
    id: String,
    /// Replaces the journal's summary
    summary: Option<String>,
    /// Land the finished tasks of a stopped iteration
    #[serde(default)]
    partial: bool,
    #[serde(default)]
    delete_branch: bool,
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Discard {
    id: String,
}

pub fn list() -> Vec<Tool> {
    fn tool<T: JsonSchema + 'static>(name: &'static str, about: &'static str) -> Tool {
        let hints = ToolAnnotations::new()
            .read_only(matches!(name, "plan" | "status" | "show"))
            .destructive(matches!(name, "merge" | "discard"));
        Tool::new(name, about, serde_json::Map::new()).with_input_schema::<T>().annotate(hints)
    }
    vec![
        tool::<Plan>("plan", "Preview a plan's tasks and any doubts."),
        tool::<Run>("run", "Run a plan. Gives the report, or RUNNING if it outlasts the wait."),
        tool::<Status>("status", "Wait for an iteration's report. Without an id, list them all."),
        tool::<Show>("show", "An iteration's timeline, diffs or denials."),
        tool::<Resume>("resume", "Continue an iteration that stopped."),
        tool::<Merge>("merge", "Retest an iteration and land it on its base branch."),
        tool::<Discard>("discard", "Drop an iteration. Its work is saved under a ref."),
    ]
}

/// A command line in which no value can be taken for an option.
struct Words(Vec<String>);

impl Words {
    fn new(command: &str) -> Self {
        Self(vec![command.into()])
    }

    fn flag(mut self, name: &str, given: bool) -> Self {
        self.0.extend(given.then(|| format!("--{name}")));
        self
    }

    fn values<T: ToString>(mut self, name: &str, values: impl IntoIterator<Item = T>) -> Self {
        self.0.extend(values.into_iter().map(|value| format!("--{name}={}", value.to_string())));
        self
    }

    fn on(mut self, operand: &str) -> Vec<String> {
        self.0.extend(["--".into(), operand.into()]);
        self.0
    }
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_json::from_value(arguments)
        .map_err(|cause| Error::input(cause.to_string(), "follow the tool's input schema"))
}

impl Server {
    pub(super) async fn call(
        &self,
        tool: &str,
        arguments: Value,
        call: &RequestContext<RoleServer>,
    ) -> Result<String> {
        let store = || HostContext::open(self.env.clone())?.store();
        let working = |command| Words::new(command).flag("unsandboxed", self.unsandboxed);
        let (id, words, wait) = match tool {
            "plan" => return self.ask(&Words::new(tool).on(&parse::<Plan>(arguments)?.file)).await,
            "show" => {
                let Show { id, task, diffs, denials } = parse(arguments)?;
                let words = Words::new(tool).values("task", task).flag("diffs", diffs);
                return self.ask(&words.flag("denials", denials).on(&id)).await;
            }
            "run" => {
                let Run { file, id, tasks, base, jobs, offline, wait_seconds } = parse(arguments)?;
                let words = working(tool).values("iter", [&id]).values("tasks", tasks);
                let words = words.values("base", base).values("jobs", jobs);
                (IterId::parse(&id)?, words.flag("offline", offline).on(&file), wait_seconds)
            }
            "resume" => {
                let Resume { id, answer, done, skip, wait_seconds } = parse(arguments)?;
                let words = working(tool).values("answer", answer).values("done", done);
                (store()?.find(&id)?, words.values("skip", skip).on(&id), wait_seconds)
            }
            "merge" => {
                let Merge { id, summary, partial, delete_branch, wait_seconds } = parse(arguments)?;
                let words = working(tool).values("summary", summary).flag("partial", partial);
                let words = words.flag("delete-branch", delete_branch);
                (store()?.find(&id)?, words.on(&id), wait_seconds)
            }
            "discard" => {
                let Discard { id } = parse(arguments)?;
                (store()?.find(&id)?, Words::new(tool).on(&id), None)
            }
            _ => return self.status(parse(arguments)?, call).await,
        };
        let job = Job::new(&store()?, id);
        job.start(self.command(&words)).await?;
        job.follow(wait, call).await?.ok_or_else(|| {
            Error::unexpected("the command ended without a report").with_fix("call status")
        })
    }

    async fn status(&self, asked: Status, call: &RequestContext<RoleServer>) -> Result<String> {
        let Some(id) = asked.id else { return self.ask(&["status".into()]).await };
        let (host, id) = (HostContext::open(self.env.clone())?, IterId::parse(&id)?);
        let store = host.store()?;
        if let Some(report) = Job::new(&store, id.clone()).follow(asked.wait_seconds, call).await? {
            return Ok(report);
        }
        // It was started or changed from elsewhere, or killed.
        let owned = store.is_owned(&id);
        let now = Standing::new(&host.state(&store.find(&id.to_string())?)?, owned);
        Ok(show::heading(&now) + &show::next(&now).unwrap_or_default())
    }
}
