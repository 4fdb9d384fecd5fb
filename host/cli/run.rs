//! `triumvir run`, `fix` and `resume`: three ways into one iteration.

use std::{path::PathBuf, process::ExitCode};

use super::{Context, INTERRUPTED, STOPPED};
use crate::{
    cluster::Address,
    context::{HostContext, Options},
    error::Result,
    events::{Dialect, Group, Reason},
    merge::begun_merge,
    records::Summary,
    run::run,
    work::Input,
};

/// Run a plan, a workflow or a carrier on its own branch
#[derive(Debug, clap::Args)]
pub struct Run {
    /// A plan (.md, .json), a workflow (.toml) or a carrier (.json)
    file: PathBuf,
    /// Run only these tasks, in file order: A..B, A.., ..B or A
    #[arg(long, value_name = "A..B")]
    tasks: Option<String>,
    /// Read the plan in this dialect [default: the one that fits]
    #[arg(long)]
    dialect: Option<Dialect>,
    /// Review each task, or each phase's tasks together [default: review.group]
    #[arg(long, value_name = "GROUP", value_parser = ["task", "phase"])]
    review: Option<String>,
    /// Work on this many tasks at once; in a chain, the next starts while one is checked and
    /// reviewed [default: the workflow's, or project.jobs, or 1; at least 16 with --nats]
    #[arg(long, short, value_name = "N")]
    jobs: Option<usize>,
    /// Give a parameter of the workflow its value
    #[arg(long = "param", value_name = "NAME=VALUE")]
    params: Vec<String>,
    /// With --offline: also fetch no base, run no setup, and refuse agents' requests
    #[arg(long, requires = "offline")]
    no_network: bool,
    /// Send agents and tests to the workers at this NATS server
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
    #[command(flatten)]
    pub detach: Detach,
    #[command(flatten)]
    branch: Branch,
    #[command(flatten)]
    strictness: Strictness,
    #[command(flatten)]
    warden: WardensPass,
    #[command(flatten)]
    terms: Terms,
}

/// Make one failing test pass, on iter/bugfix-<symptom>
#[derive(Debug, clap::Args)]
pub struct Fix {
    /// The file of the failing test, committed or not
    #[arg(long, value_name = "PATH")]
    red_test: PathBuf,
    /// Why it fails, in a sentence or two
    #[arg(long, value_name = "TEXT")]
    cause: String,
    /// [default: minimal fix, no surrounding cleanup]
    #[arg(long, value_name = "TEXT")]
    constraint: Option<String>,
    #[command(flatten)]
    branch: Branch,
    #[command(flatten)]
    strictness: Strictness,
    #[command(flatten)]
    terms: Terms,
}

/// Continue an iteration that stopped or was killed
#[derive(Debug, clap::Args)]
pub struct Resume {
    /// The iteration's id
    id: String,
    /// Answer the agent of the task that stopped
    #[arg(long, value_name = "TEXT")]
    answer: Option<String>,
    /// Count this task as done by you
    #[arg(long, value_name = "TASK")]
    done: Vec<String>,
    /// Pass this task over
    #[arg(long, value_name = "TASK")]
    skip: Vec<String>,
    /// Work on this many tasks at once [default: as before]
    #[arg(long, short, value_name = "N")]
    jobs: Option<usize>,
    /// Send agents and tests to the workers at this NATS server [default: as before]
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
    /// Go on without the workers
    #[arg(long, conflicts_with = "nats")]
    local: bool,
    #[command(flatten)]
    pub detach: Detach,
    #[command(flatten)]
    strictness: Strictness,
    #[command(flatten)]
    warden: WardensPass,
    #[command(flatten)]
    terms: Terms,
}

#[derive(Debug, clap::Args)]
pub struct Detach {
    /// Return once the preflight has passed, and go on in the background
    #[arg(long)]
    pub detach: bool,
}

#[derive(Debug, clap::Args)]
pub struct Branch {
    /// The iteration's id; its branch is iter/ID. A stopped iteration's id continues it
    #[arg(long, value_name = "ID")]
    pub iter: Option<String>,
    /// Start from this branch or commit [default: project.base, or the default branch]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct Strictness {
    /// End with status 3 if there is any doubt [default: review.strict]
    #[arg(long, overrides_with = "no_strict")]
    strict: bool,
    /// Accept the doubts, whatever review.strict or an earlier --strict says
    #[arg(long)]
    no_strict: bool,
}

impl Strictness {
    pub fn choice(&self) -> Option<bool> {
        (self.strict || self.no_strict).then_some(self.strict)
    }
}

#[derive(Debug, clap::Args)]
pub struct WardensPass {
    /// Need the Warden's pass on the latest work: a run ends with that check, and a merge is
    /// refused without it [default: merge.require_warden]
    #[arg(long, overrides_with = "no_require_warden")]
    require_warden: bool,
    /// Do without it, whatever merge.require_warden or an earlier --require-warden says
    #[arg(long)]
    no_require_warden: bool,
}

impl WardensPass {
    pub fn choice(&self) -> Option<bool> {
        (self.require_warden || self.no_require_warden).then_some(self.require_warden)
    }
}

/// The terms on which agents and commands run.
#[derive(Debug, clap::Args)]
pub struct Terms {
    /// Use no model: apply what the tasks spell out, and review by rules only
    #[arg(long)]
    offline: bool,
    /// Set a limit, such as tokens=5000000 or dollars=10
    #[arg(long = "limit", value_name = "NAME=VALUE")]
    limits: Vec<String>,
    /// Go on although a check cannot run yet, because a task will mend that
    #[arg(long)]
    no_preflight: bool,
    #[command(flatten)]
    grants: Grants,
}

#[derive(Debug, clap::Args)]
pub struct Consent {
    /// Let project.setup use the network; remembered for this repository and command
    #[arg(long)]
    pub allow_setup: bool,
    /// Also let it run after an agent has changed the dependencies; remembered too
    #[arg(long)]
    pub allow_new_dependencies: bool,
}

#[derive(Debug, clap::Args)]
pub struct Grants {
    #[command(flatten)]
    consent: Consent,
    /// Run commands without the operating system's sandbox; the journal says so
    #[arg(long)]
    unsandboxed: bool,
}

impl From<Grants> for Options {
    fn from(Grants { consent, unsandboxed }: Grants) -> Self {
        let Consent { allow_setup, allow_new_dependencies } = consent;
        Self { allow_setup, allow_new_dependencies, unsandboxed, ..Self::default() }
    }
}

impl From<Terms> for Options {
    fn from(Terms { offline, limits, no_preflight, grants }: Terms) -> Self {
        Self { offline, limits, no_preflight, ..grants.into() }
    }
}

impl Run {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let group =
            self.review.map(|group| if group == "phase" { Group::Phase } else { Group::Task });
        let Branch { iter, base } = self.branch;
        let (jobs, params, no_network) = (self.jobs, self.params, self.no_network);
        let nats = self.nats.as_deref().map(Address::parse).transpose()?;
        let strict = self.strictness.choice();
        let options = Options {
            iter,
            base,
            jobs,
            group,
            params,
            no_network,
            nats,
            strict,
            require_warden: self.warden.choice(),
            ..self.terms.into()
        };
        let input = Input::File { path: self.file, range: self.tasks, dialect: self.dialect };
        iterate(context, &context.host()?, input, &options).await
    }
}

impl Fix {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let (Branch { iter, base }, strict) = (self.branch, self.strictness.choice());
        let options = Options { iter, base, strict, ..self.terms.into() };
        let input =
            Input::Mini { red_test: self.red_test, cause: self.cause, constraint: self.constraint };
        iterate(context, &context.host()?, input, &options).await
    }
}

impl Resume {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let Self { id, answer, done, skip, jobs, nats, local, strictness, warden, terms, .. } =
            self;
        let nats = nats.as_deref().map(Address::parse).transpose()?;
        let (host, id) = HostContext::for_iteration(context.env.clone(), &id)?;
        let options = Options {
            iter: Some(id.to_string()),
            answer,
            done,
            skip,
            jobs,
            nats,
            local,
            strict: strictness.choice(),
            require_warden: warden.choice(),
            ..terms.into()
        };
        if let Some(mut request) = begun_merge(&host, &id)? {
            request.strict = options.strict.or(request.strict);
            request.require_warden = options.require_warden.or(request.require_warden);
            return super::merge::land(context, &host, &id, request, &options).await;
        }
        iterate(context, &host, Input::Again, &options).await
    }
}

pub async fn iterate(
    context: &Context,
    host: &HostContext,
    input: Input,
    options: &Options,
) -> Result<ExitCode> {
    context.catch_signals()?;
    conclude(context, &run(host, input, options).await?)
}

/// Prints the end report, and gives its exit status.
pub fn conclude(context: &Context, summary: &Summary) -> Result<ExitCode> {
    // The text may take a tokenizer to clip.
    let text = if context.json { String::new() } else { summary.text() };
    status_of(summary, context.report(&text, summary))
}

/// The exit status of a run whose report was `printed`.
pub fn status_of(summary: &Summary, printed: Result<()>) -> Result<ExitCode> {
    Ok(match summary.blocked.as_ref().map(|stop| stop.reason) {
        // After a hang-up there is no terminal left to print to.
        Some(Reason::Interrupted) => INTERRUPTED.into(),
        Some(_) => printed.map(|()| STOPPED.into())?,
        None => printed.map(|()| ExitCode::SUCCESS)?,
    })
}
