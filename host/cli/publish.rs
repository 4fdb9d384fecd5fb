//! `triumvir publish` and `follow`: an iteration as a pull request.

use std::process::ExitCode;

use super::{
    Context, STOPPED,
    run::{Strictness, Terms, status_of},
};
use crate::{
    context::{HostContext, Options},
    error::Result,
    merge::{FollowRequest, PublishRequest, follow, publish},
    records::Followed,
};

/// Make a clean branch of a finished iteration, push it, and open or update its pull request
#[derive(Debug, clap::Args)]
pub struct Publish {
    /// The iteration's id
    id: String,
    /// The branch to make [default: as before, or else from the plan's title]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Make one commit in all, now and when this branch is published again
    #[arg(long)]
    squash: bool,
    /// Only make the branch
    #[arg(long)]
    no_push: bool,
    /// Open the pull request as a draft
    #[arg(long, conflicts_with = "no_push")]
    draft: bool,
    /// Push to this remote [default: as before, or remote.pushDefault, or origin]
    #[arg(long, value_name = "NAME", conflicts_with = "no_push")]
    remote: Option<String>,
    /// Ask to merge into this branch [default: the one that it started from]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    #[command(flatten)]
    sensitive: Sensitive,
}

/// Turn a pull request's review comments and failed CI jobs into tasks; run, push and answer them
#[derive(Debug, clap::Args)]
pub struct Follow {
    /// The iteration's id
    id: String,
    /// Keep at it until the pull request is merged or closed
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    sensitive: Sensitive,
    #[command(flatten)]
    strictness: Strictness,
    #[command(flatten)]
    terms: Terms,
}

#[derive(Debug, clap::Args)]
struct Sensitive {
    /// Push changes to CI, hooks and other files that later run outside the sandbox
    #[arg(long)]
    allow_sensitive_files: bool,
}

impl Publish {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let Self { id, branch, squash, no_push, draft, remote, into, sensitive } = self;
        let Sensitive { allow_sensitive_files } = sensitive;
        let (host, id) = HostContext::for_iteration(context.env.clone(), &id)?;
        context.catch_signals()?;
        let request =
            PublishRequest { branch, squash, no_push, draft, remote, into, allow_sensitive_files };
        let report = publish(&host, &id, &request).await?;
        context.report(&report.text(), &report).map(|()| ExitCode::SUCCESS)
    }
}

impl Follow {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let Self { id, wait, sensitive: Sensitive { allow_sensitive_files }, strictness, terms } =
            self;
        let (host, id) = HostContext::for_iteration(context.env.clone(), &id)?;
        let options =
            Options { iter: Some(id.to_string()), strict: strictness.choice(), ..terms.into() };
        context.catch_signals()?;
        let report =
            follow(&host, &id, FollowRequest { wait, allow_sensitive_files }, &options).await?;
        let printed = context.report(&report.text(), &report);
        match (&report.run, report.status) {
            (Some(run), _) => status_of(run, printed),
            (None, Followed::Open | Followed::Merged) => printed.map(|()| ExitCode::SUCCESS),
            (None, Followed::Closed | Followed::Stopped) => printed.map(|()| STOPPED.into()),
        }
    }
}
