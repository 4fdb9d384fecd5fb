//! `plugin test`: tries a build that is not installed.

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use clap::Args;

use super::{Context, describe, fixtures, install::ask};
use crate::{
    authoring::{self, sample},
    cli::{context::tell, dispatch, run::Terms},
    context::{Environment, HostContext},
    error::{Doing, Result},
    events::{Blob, Event, Grant, LogCall, Role},
    registry::Plugin,
    run::SingleTask,
    state::State,
    text,
};

#[derive(Debug, Args)]
pub struct Test {
    /// The project's folder, or a built plugin
    #[arg(default_value = ".")]
    plugin: PathBuf,
    /// Run the fixtures in this folder, with no key and no network, in place of the sample
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["range", "task", "role", "set", "offline"])]
    fixtures: Option<PathBuf>,
    /// Use these commits of the current repository, in place of the sample
    #[arg(long, value_name = "BASE..HEAD")]
    range: Option<String>,
    /// The task, in place of the sample's or the commits' messages
    #[arg(long, value_name = "TEXT")]
    task: Option<String>,
    /// The role to fill; by default, the plugin's first
    #[arg(long)]
    role: Option<Role>,
    /// Give a setting
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    set: Vec<(String, String)>,
    /// Let it use the network hosts that it asks for, without being asked
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    terms: Terms,
}

fn setting(given: &str) -> Result<(String, String), &'static str> {
    given.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("it has no `=`")
}

impl Test {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let (catalog, path) = (context.env.imports.catalog, super::path(context, &self.plugin));
        let path = if path.is_dir() { authoring::built_path(catalog, &path)? } else { path };
        let plugin = Plugin::read(catalog, &path)?;
        plugin.vet()?;
        if let Some(folder) = &self.fixtures {
            context.catch_signals()?;
            let (folder, options) = (super::path(context, folder), self.terms.into());
            return fixtures::run(context, &plugin, &folder, &options).await;
        }
        let manifest = &plugin.manifest;
        let role = self.role.unwrap_or(manifest.roles[0]);
        // Nothing else that it does outlasts the test.
        if manifest.asks().has(Grant::HTTP) && !self.yes {
            tell(describe::permissions(manifest).trim_end());
            ask(context, "run", &manifest.name)?;
        }

        let scratch = tempfile::tempdir().doing("make a temporary folder")?;
        let mut env = Environment { observer: Arc::new(show_note), ..context.env.clone() };
        if self.range.is_none() {
            sample::create(scratch.path())?;
            env.folder = scratch.path().into();
        }
        let mut host = HostContext::open(env)?;
        // The role's model and instructions apply, but its settings are another plugin's.
        let agent = host.config.agents.entry(role.name().into()).or_default();
        agent.plugin = Some(manifest.name.clone());
        agent.settings = self.set.into_iter().map(|(name, value)| (name, value.into())).collect();

        let task = self.task.or_else(|| self.range.is_none().then(|| sample::task(role).into()));
        let range = self.range.as_deref().unwrap_or(sample::RANGE);
        let single = SingleTask::of_range(&host, role.name().into(), range, task)?;
        let single = SingleTask { plugin: Some(plugin), ..single };
        context.catch_signals()?;
        let reply = crate::run::dispatch(&host, single, &self.terms.into()).await?;
        if !reply.printed.is_empty() {
            tell(&format!("It printed:\n{}", reply.printed.trim_end()));
        }
        reply.denials.iter().for_each(|denial| tell(&denial.to_string()));
        dispatch::report(context, &reply)
    }
}

fn show_note(event: &Event, _: &State) {
    if let Event::Called { call: Blob::Inline(call), .. } = event
        && let Some(LogCall::Note { text }) = call.read()
    {
        tell(&format!("note: {}", text::line(&text)));
    }
}
