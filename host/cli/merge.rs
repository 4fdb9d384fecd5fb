//! `triumvir merge` and `discard`: the caller's decision on an iteration.

use std::process::ExitCode;

use super::{
    Context,
    run::{Grants, Strictness, WardensPass},
};
use crate::{
    context::{HostContext, Options},
    error::Result,
    events::MergeRequest,
    merge::{discard, merge},
    store::IterId,
};

/// Land a finished iteration on its base branch
#[derive(Debug, clap::Args)]
pub struct Merge {
    /// The iteration's id
    id: String,
    /// Replace the Summary of its journal
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
    /// Land the finished tasks of an iteration that stopped, if the tests pass
    #[arg(long)]
    partial: bool,
    /// Land it as one commit, with a message in the repository's own style
    #[arg(long)]
    squash: bool,
    /// Leave the journal, the stats and the index out
    #[arg(long)]
    no_journal: bool,
    /// Afterwards save iter/ID under a ref, and delete it
    #[arg(long)]
    delete_branch: bool,
    /// Land on this branch [default: the one that it started from]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Accept changes to hooks, CI and other files that later run outside the sandbox
    #[arg(long)]
    allow_sensitive_files: bool,
    #[command(flatten)]
    strictness: Strictness,
    #[command(flatten)]
    warden: WardensPass,
    #[command(flatten)]
    grants: Grants,
}

/// Drop an iteration, after saving its work under refs
#[derive(Debug, clap::Args)]
pub struct Discard {
    /// The iteration's id
    id: String,
}

impl Merge {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let Self {
            id,
            summary,
            partial,
            squash,
            no_journal,
            delete_branch,
            into,
            allow_sensitive_files,
            strictness,
            warden,
            grants,
        } = self;
        let (host, id) = HostContext::for_iteration(context.env.clone(), &id)?;
        let strict = strictness.choice();
        let request = MergeRequest {
            summary,
            into,
            partial,
            delete_branch,
            allow_sensitive_files,
            strict,
            require_warden: warden.choice(),
            squash,
            no_journal,
        };
        land(context, &host, &id, request, &grants.into()).await
    }
}

pub async fn land(
    context: &Context,
    host: &HostContext,
    id: &IterId,
    request: MergeRequest,
    options: &Options,
) -> Result<ExitCode> {
    context.catch_signals()?;
    let report = merge(host, id, request, options).await?;
    context.report(&report.text(), &report).map(|()| ExitCode::SUCCESS)
}

impl Discard {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let (host, id) =
            HostContext::for_iteration(context.env.clone(), &self.id).or_else(|_| {
                // Its log may be damaged.
                let host = context.host()?;
                host.store()?.find(&self.id).map(|id| (host, id))
            })?;
        let done = discard(&host, &id).await?;
        let mut text = format!("Discarded iter/{}; saved at {}\n", done.iter, done.branch_saved_at);
        text.extend(done.saved.iter().map(|at| format!("Unfinished work saved at {at}\n")));
        context.report(&text, &done).map(|()| ExitCode::SUCCESS)
    }
}
