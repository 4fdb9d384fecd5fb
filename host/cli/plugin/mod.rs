//! `triumvir plugin`: write, publish and install third-party agents.

mod author;
mod describe;
mod fixtures;
mod hint;
mod install;
mod list;
mod publish;
mod restrict;
mod test;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Subcommand;
use serde_json::Value;

use super::Context;
use crate::{
    error::Result,
    registry::{Fetcher, Installer},
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Start a plugin project from a template
    New(author::New),
    /// Build a plugin project into a component
    Build(author::Build),
    /// Make a plugin of a manifest and a component that other tools have built
    Pack(author::Pack),
    /// Try a built plugin on a sample, on fixtures or on real commits, without installing it
    Test(test::Test),
    /// Install a plugin from a file, an HTTPS address or an OCI registry
    Install(install::Install),
    /// Fetch newer builds, and show what they newly ask for
    Update(install::Update),
    /// Install exactly what triumvir.lock pins
    Sync(install::Sync),
    /// List the installed and the pinned plugins
    List(list::List),
    /// Show what a plugin asks for, installed or not
    Inspect(list::Inspect),
    /// Give an installed plugin less than it asks for
    Restrict(restrict::Restrict),
    /// Uninstall a plugin, unpin it and withdraw your consent
    Remove(install::Remove),
    /// Sign a built plugin with an Ed25519 key
    Sign(publish::Sign),
    /// Publish a built plugin to an OCI registry
    Push(publish::Push),
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::New(command) => command.run(context),
            Self::Build(command) => command.run(context),
            Self::Pack(command) => command.run(context),
            Self::Test(command) => return command.run(context).await,
            Self::Install(command) => command.run(context).await,
            Self::Update(command) => command.run(context).await,
            Self::Sync(command) => command.run(context).await,
            Self::List(command) => command.run(context),
            Self::Inspect(command) => command.run(context).await,
            Self::Restrict(command) => command.run(context),
            Self::Remove(command) => command.run(context),
            Self::Sign(command) => command.run(context),
            Self::Push(command) => command.run(context).await,
        }
        .map(|()| ExitCode::SUCCESS)
    }
}

/// `given` from the working folder, without `.` parts.
fn path(context: &Context, given: &Path) -> PathBuf {
    context.env.folder.join(given).components().collect()
}

/// Prints the result, with the format's version if it is JSON.
fn report(context: &Context, text: &str, mut json: Value) -> Result<()> {
    json["version"] = 1.into();
    context.report(text, &json)
}

fn installer(context: &Context) -> Installer {
    let repository = git2::Repository::discover(&context.env.folder).ok();
    let root = repository.and_then(|repository| repository.workdir()?.canonicalize().ok());
    Installer { registry: context.env.registry(), fetcher: fetcher(context), root }
}

/// Looks for registry credentials where Docker and Podman keep them.
fn fetcher(context: &Context) -> Fetcher {
    let path = |name: &str| {
        context.env.vars.get(name).filter(|value| !value.is_empty()).map(PathBuf::from)
    };
    let docker = path("DOCKER_CONFIG").or_else(|| Some(path("HOME")?.join(".docker")));
    let config = path("XDG_CONFIG_HOME").or_else(|| Some(path("HOME")?.join(".config")));
    let files = [
        path("REGISTRY_AUTH_FILE"),
        docker.map(|folder| folder.join("config.json")),
        path("XDG_RUNTIME_DIR").map(|folder| folder.join("containers/auth.json")),
        config.map(|folder| folder.join("containers/auth.json")),
    ];
    Fetcher::new(context.env.imports.catalog, files.into_iter().flatten().collect())
}
