//! `plugin list` and `plugin inspect`.

use std::fmt::Write;

use clap::Args;
use serde_json::json;

use super::{Context, describe, hint, installer, report};
use crate::{
    error::Result,
    registry::{Source, check_name},
};

#[derive(Debug, Args)]
pub struct List {
    /// Print your consent to the pinned plugins, for `plugin sync --consent` on another machine
    #[arg(long)]
    export_consent: bool,
}

impl List {
    pub fn run(self, context: &Context) -> Result<()> {
        let installer = installer(context);
        if self.export_consent {
            let consent = installer.export_consent()?;
            return report(context, &consent.to_toml()?, json!(consent));
        }
        let entries = installer.list()?;
        let width = entries.iter().map(|entry| entry.name.len()).max().unwrap_or_default();
        let mut text = String::new();
        for entry in &entries {
            let build = &entry.build;
            let _ = writeln!(
                text,
                "{:width$}  {:8}  {:.12}  {:8}  {:8}  {}",
                entry.name,
                build.version,
                build.sha256,
                if build.publisher.is_some() { "signed" } else { "unsigned" },
                if entry.pinned { "pinned" } else { "unpinned" },
                build.source
            );
            if entry.restricted {
                let _ =
                    writeln!(text, "  restricted: see `triumvir plugin inspect {}`", entry.name);
            }
            if let Some(problem) = &entry.problem {
                let _ = writeln!(text, "  cannot run: {problem}");
            }
        }
        if entries.is_empty() {
            text += "No plugins are installed. Add one with `triumvir plugin install SOURCE`.\n";
        }
        report(context, &text, json!({ "plugins": entries }))
    }
}

#[derive(Debug, Args)]
pub struct Inspect {
    /// An installed plugin's name, a .wasm file, https://… or oci://…
    plugin: String,
}

impl Inspect {
    pub async fn run(self, context: &Context) -> Result<()> {
        let installer = installer(context);
        let plugin = match check_name(&self.plugin) {
            Ok(()) => installer.resolve(&self.plugin)?,
            Err(_) => {
                let source = Source::parse(&self.plugin, &context.env.folder)?;
                installer.fetcher.fetch(&source, None).await?
            }
        };
        let (publisher, imports) = (plugin.publisher()?, plugin.interfaces()?);
        let problem = plugin.vet().err().map(|error| error.to_string());
        let (manifest, wit_version) = (&plugin.manifest, plugin.wit_version());

        let mut text = describe::identity(&plugin, publisher.as_deref());
        let _ =
            writeln!(text, "  imports:   {} (triumvir:agent {wit_version})", imports.join(", "));
        text += &describe::allowed(&plugin);
        for (name, setting) in &manifest.settings {
            let kind = if setting.default.is_some() { "default below" } else { "required" };
            let _ = writeln!(text, "Setting {name} ({kind}): {}", setting.description);
            for line in setting.default.iter().flat_map(|default| default.lines()) {
                let _ = writeln!(text, "  | {line}");
            }
        }
        let _ = match &problem {
            Some(problem) => writeln!(text, "It cannot be installed: {problem}."),
            None => write!(text, "In triumvir.toml:\n\n{}", hint::configuration(context, manifest)),
        };
        let more = json!({
            "publisher": publisher,
            "wit_version": wit_version,
            "imports": imports,
            "problem": problem,
            "configuration": hint::configuration(context, manifest),
        });
        report(context, &text, describe::to_json(&plugin, more))
    }
}
