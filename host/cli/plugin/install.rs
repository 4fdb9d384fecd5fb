//! `plugin install`, `update`, `sync` and `remove`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};

use super::{Context, describe, hint, installer, report, restrict::Less};
use crate::{
    cli::context::tell,
    error::{Error, Result},
    registry::{Expected, Installer, LOCK_FILE, Pin, Proposal, Source},
};

#[derive(Debug, Args)]
struct Checks {
    /// Refuse any build but the one with this digest
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// Refuse a build not signed by this public key, and trust it in place of an earlier one
    #[arg(long, value_name = "KEY")]
    publisher: Option<String>,
}

impl From<Checks> for Expected {
    fn from(Checks { sha256, publisher }: Checks) -> Self {
        Self { sha256, publisher }
    }
}

#[derive(Debug, Args)]
pub struct Install {
    /// A .wasm file, https://… or oci://HOST/REPOSITORY[:TAG]
    source: String,
    #[command(flatten)]
    checks: Checks,
    #[command(flatten)]
    less: Less,
    /// Leave this repository's triumvir.lock alone
    #[arg(long)]
    no_lock: bool,
    /// Consent to the permissions without being asked
    #[arg(long, short)]
    yes: bool,
}

impl Install {
    pub async fn run(self, context: &Context) -> Result<()> {
        let mut installer = installer(context);
        installer.root.take_if(|_| self.no_lock);
        let source = Source::parse(&self.source, &context.env.folder)?;
        let mut proposal = installer.install(source, &self.checks.into()).await?;
        proposal.restrict(|plugin| self.less.restrict(plugin))?;
        apply(context, &installer, std::slice::from_ref(&proposal), self.yes)?;
        let manifest = &proposal.plugin.manifest;
        let pinned = installer.root.as_ref().map(|_| format!(" and pinned it in {LOCK_FILE}"));
        let text = format!(
            "Installed {} {}{}. To put it to work, set these in triumvir.toml, in place of any that it has:\n\n{}",
            manifest.name,
            manifest.version,
            pinned.unwrap_or_default(),
            hint::configuration(context, manifest)
        );
        report(context, &text, to_json(context, &proposal))
    }
}

#[derive(Debug, Args)]
#[command(mut_group("Checks", |checks| checks.requires("name")))]
pub struct Update {
    /// The plugin; without one, all that `plugin list` shows
    name: Option<String>,
    /// Fetch it from here from now on
    #[arg(long, value_name = "SOURCE", requires = "name")]
    from: Option<String>,
    #[command(flatten)]
    checks: Checks,
    /// Consent to wider permissions without being asked
    #[arg(long, short)]
    yes: bool,
}

impl Update {
    pub async fn run(self, context: &Context) -> Result<()> {
        let installer = installer(context);
        let from = self.from.map(|text| Source::parse(&text, &context.env.folder)).transpose()?;
        let expected = self.checks.into();
        let names = match self.name {
            Some(name) => vec![name],
            None => installer.list()?.into_iter().map(|entry| entry.name).collect(),
        };
        let mut proposals = Vec::new();
        for name in names {
            proposals.extend(installer.update(&name, from.clone(), &expected).await?);
        }
        apply(context, &installer, &proposals, self.yes)?;
        list_installed(context, &proposals, "Everything is up to date.\n")
    }
}

#[derive(Debug, Args)]
pub struct Sync {
    /// Take consent from this file, made by `plugin list --export-consent`, and refuse all else
    #[arg(long, value_name = "FILE", conflicts_with = "yes")]
    consent: Option<PathBuf>,
    /// Consent to whatever the lock file pins without being asked
    #[arg(long, short)]
    yes: bool,
}

impl Sync {
    pub async fn run(self, context: &Context) -> Result<()> {
        let installer = installer(context);
        let consent = self.consent.map(|path| super::path(context, &path));
        let proposals = installer.sync(consent.as_deref()).await?;
        apply(context, &installer, &proposals, self.yes)?;
        list_installed(context, &proposals, "Every pinned plugin is installed.\n")
    }
}

#[derive(Debug, Args)]
pub struct Remove {
    /// The plugin
    name: String,
}

impl Remove {
    pub fn run(self, context: &Context) -> Result<()> {
        let builds = installer(context).remove(&self.name)?;
        let line = |build: &Pin| {
            format!("Removed {} {}, which came from {}\n", self.name, build.version, build.source)
        };
        let text: String = builds.iter().map(line).collect();
        report(context, &text, json!({ "name": self.name, "removed": builds }))
    }
}

/// Nothing is compiled until all have consent, and nothing is installed until all have compiled.
fn apply(
    context: &Context,
    installer: &Installer,
    proposals: &[Proposal],
    yes: bool,
) -> Result<()> {
    for proposal in proposals {
        tell(describe::proposal(proposal).trim_end());
        if proposal.needs_consent && !yes {
            ask(context, "install", &proposal.plugin.manifest.name)?;
        }
    }
    let engine = context.env.engine(1, &context.host()?.config.limits)?;
    for proposal in proposals {
        context.note(&format!("Compiling {}", proposal.plugin.manifest.name));
        engine.load(&proposal.plugin)?;
    }
    proposals.iter().try_for_each(|proposal| installer.commit(proposal))
}

pub fn ask(context: &Context, action: &str, name: &str) -> Result<()> {
    match context.env.ask {
        Some(ask) if ask(&format!("Allow this and {action} {name}?")) => Ok(()),
        Some(_) => Err(Error::refused(
            format!("you declined `{name}`, and nothing was changed"),
            "run the command again if you change your mind; `plugin install` takes --deny and --only \
             to allow less",
        )),
        None => Err(Error::input(
            format!(
                "this build of `{name}` needs your consent, and there is no terminal to ask on"
            ),
            "read the permissions above, then run the command again with --yes",
        )),
    }
}

fn list_installed(context: &Context, proposals: &[Proposal], otherwise: &str) -> Result<()> {
    let manifests = proposals.iter().map(|proposal| &proposal.plugin.manifest);
    let text: String =
        manifests.map(|it| format!("Installed {} {}\n", it.name, it.version)).collect();
    let installed: Vec<_> = proposals.iter().map(|it| to_json(context, it)).collect();
    report(
        context,
        if text.is_empty() { otherwise } else { &text },
        json!({ "installed": installed }),
    )
}

fn to_json(context: &Context, proposal: &Proposal) -> Value {
    let more = json!({
        "source": proposal.source.to_string(),
        "publisher": proposal.publisher,
        "previous_version": proposal.previous.as_ref().map(|manifest| &manifest.version),
        "permissions": proposal.permissions,
        "configuration": hint::configuration(context, &proposal.plugin.manifest),
    });
    describe::to_json(&proposal.plugin, more)
}
