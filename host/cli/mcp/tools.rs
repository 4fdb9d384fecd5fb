//! The tools, and the command line that each stands for. None can grant anything or raise a limit.

use rmcp::{
    RoleServer,
    model::{Tool, ToolAnnotations},
    service::RequestContext,
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Server,
    arguments::{
        Dispatch, Draft, Follow, Iteration, Merge, Plan, Publish, Resume, Review, Run, Show,
        Status, Steer,
    },
    child::{Job, Outcome},
};
use crate::{
    cli::show,
    config::Inside,
    context::HostContext,
    ecosystems::runs_later,
    error::{Error, Result},
    records::Standing,
    store::IterId,
};

pub fn list(may_publish: bool) -> Vec<Tool> {
    fn tool<T: JsonSchema + 'static>(name: &'static str, about: &'static str) -> Tool {
        let hints = ToolAnnotations::new()
            .read_only(matches!(name, "plan" | "status" | "show" | "review"))
            .destructive(matches!(name, "merge" | "discard"));
        Tool::new(name, about, serde_json::Map::new()).with_input_schema::<T>().annotate(hints)
    }
    let mut tools = vec![
        tool::<Draft>("draft", "Write a plan for an idea or an issue."),
        tool::<Plan>("plan", "Preview a plan's tasks and any doubts."),
        tool::<Run>("run", "Run a plan. Gives the report, or RUNNING if it outlasts the wait."),
        tool::<Status>("status", "Wait for an iteration's report. Without an id, list them all."),
        tool::<Show>("show", "An iteration's timeline, diffs or denials."),
        tool::<Steer>("steer", "Tell a run's working agent and its reviewers something."),
        tool::<Iteration>("stop", "Pause a run."),
        tool::<Resume>("resume", "Continue an iteration that stopped."),
        tool::<Merge>("merge", "Retest an iteration and land it on its base branch."),
        tool::<Iteration>("discard", "Drop an iteration. Its work is saved under a ref."),
        tool::<Review>("review", "Test and review a range of commits."),
        tool::<Dispatch>("dispatch", "Give one agent one task."),
    ];
    if may_publish {
        tools.push(tool::<Publish>(
            "publish",
            "Push a clean branch, and open or update its pull request.",
        ));
        tools.push(tool::<Follow>(
            "follow",
            "Work off the pull request's comments and failed jobs.",
        ));
    }
    tools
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
    ) -> Result<Outcome> {
        let store = || HostContext::open(self.env.clone())?.store();
        let working = |command| Words::new(command).flag("unsandboxed", self.unsandboxed);
        // For work that is no iteration's.
        let handle = || IterId::parse(&format!("{tool}-{:08x}", fastrand::u32(..)));
        let (id, words, wait) = match tool {
            "publish" | "follow" if !self.allow_publish => {
                let fix = "ask them to start this server with --allow-publish";
                return Err(Error::refused("the user has not allowed publishing", fix));
            }
            "plan" => return self.ask(&Words::new(tool).on(&parse::<Plan>(arguments)?.file)).await,
            "show" => {
                let Show { id, task, diffs, denials } = parse(arguments)?;
                let words = Words::new(tool).values("task", task).flag("diffs", diffs);
                return self.ask(&words.flag("denials", denials).on(&id)).await;
            }
            "steer" => {
                let Steer { id, text, task } = parse(arguments)?;
                return self
                    .ask(&[Words::new(tool).values("task", task).on(&id), vec![text]].concat())
                    .await;
            }
            "stop" => {
                return self.ask(&Words::new(tool).on(&parse::<Iteration>(arguments)?.id)).await;
            }
            "draft" => {
                let Draft { idea, issue, out, base, offline, wait_seconds } = parse(arguments)?;
                let out = Inside::try_from(out.unwrap_or("plan.md".into()));
                let out = out.map_err(|why| Error::input(why, "name another `out`"))?;
                HostContext::open(self.env.clone())?.unlinked(out.as_ref())?;
                if runs_later(&out) {
                    return Err(Error::input(
                        "tools act on a file of that name",
                        "name another `out`",
                    ));
                }
                let issue = issue.map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into));
                let words = working(tool)
                    .values("issue", issue)
                    .values("out", [&*out])
                    .values("base", base);
                (
                    handle()?,
                    words.flag("offline", offline).on(&idea.unwrap_or_default()),
                    wait_seconds,
                )
            }
            "review" => {
                let Review { range, spec, offline, wait_seconds } = parse(arguments)?;
                let words = working(tool).values("spec", spec).flag("offline", offline);
                (handle()?, words.on(&range), wait_seconds)
            }
            "dispatch" => {
                let Dispatch { agent, task, id, offline, wait_seconds } = parse(arguments)?;
                let words = working(tool).values("task", [task]).values("iter", &id);
                let id = id.map_or_else(handle, |id| IterId::parse(&id))?;
                (id, words.flag("offline", offline).on(&agent), wait_seconds)
            }
            "publish" => {
                let Publish { id, branch, squash, no_push, draft, wait_seconds } =
                    parse(arguments)?;
                let words = Words::new(tool).values("branch", branch).flag("squash", squash);
                (
                    store()?.find(&id)?,
                    words.flag("no-push", no_push).flag("draft", draft).on(&id),
                    wait_seconds,
                )
            }
            "follow" => {
                let Follow { id, wait_seconds } = parse(arguments)?;
                (store()?.find(&id)?, working(tool).on(&id), wait_seconds)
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
                let Merge { id, summary, partial, delete_branch, squash, no_journal, wait_seconds } =
                    parse(arguments)?;
                let words = working(tool).values("summary", summary).flag("partial", partial);
                let words = words.flag("delete-branch", delete_branch).flag("squash", squash);
                let words = words.flag("no-journal", no_journal);
                (store()?.find(&id)?, words.on(&id), wait_seconds)
            }
            "discard" => {
                let Iteration { id } = parse(arguments)?;
                (store()?.find(&id)?, Words::new(tool).on(&id), None)
            }
            _ => return self.status(parse(arguments)?, call).await,
        };
        let job = Job::new(&store()?, id);
        job.start(self, &words).await?;
        job.follow(wait, call).await?.ok_or_else(|| {
            Error::unexpected("the command ended without a report").with_fix("call status")
        })
    }

    async fn status(&self, asked: Status, call: &RequestContext<RoleServer>) -> Result<Outcome> {
        let Some(id) = asked.id else { return self.ask(&["status".into()]).await };
        let (host, id) = (HostContext::open(self.env.clone())?, IterId::parse(&id)?);
        let store = host.store()?;
        if let Some(report) = Job::new(&store, id.clone()).follow(asked.wait_seconds, call).await? {
            return Ok(report);
        }
        // It was started or changed from elsewhere, or killed.
        let owned = store.is_owned(&id);
        let now = Standing::new(&host.state(&store.find(&id.to_string())?)?, owned);
        let mut outcome = Outcome::new(show::summary(&now), &now);
        outcome.json["version"] = 1.into();
        Ok(outcome)
    }
}
