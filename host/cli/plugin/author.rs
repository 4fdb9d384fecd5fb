//! `plugin new` and `plugin build`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::{Context, describe, report};
use crate::{
    authoring::{self, Language},
    error::Result,
    events::Role,
};

#[derive(Debug, Args)]
pub struct New {
    /// The folder to create; the plugin takes its name
    #[arg(value_name = "NAME")]
    project: PathBuf,
    /// The language to write it in
    #[arg(long)]
    lang: Language,
    /// implementer, spec-reviewer, quality-reviewer, combined-reviewer, reviewer, tester or worker
    #[arg(long)]
    role: Role,
}

impl New {
    pub fn run(self, context: &Context) -> Result<()> {
        let folder = super::path(context, &self.project);
        let manifest =
            authoring::create(context.env.imports.catalog, &folder, self.lang, self.role)?;
        let shown = self.project.to_string_lossy();
        let text = format!(
            "Created {}. Next:\n  cd {}\n  {}\n  triumvir plugin build\n  triumvir plugin test\n",
            manifest.name,
            shlex::try_quote(&shown).unwrap_or_default(),
            self.lang.setup()
        );
        report(context, &text, json!({ "name": manifest.name, "path": folder.to_string_lossy() }))
    }
}

#[derive(Debug, Args)]
pub struct Build {
    /// The project's folder
    #[arg(default_value = ".", value_name = "FOLDER")]
    project: PathBuf,
    /// First replace the project's sdk/ and its copy of the interface with this release's
    #[arg(long)]
    refresh: bool,
}

impl Build {
    pub fn run(self, context: &Context) -> Result<()> {
        let folder = super::path(context, &self.project);
        let (plugin, path) = authoring::build(context.env.imports.catalog, &folder, self.refresh)?;
        let text = format!(
            "Built {} ({} KiB)\n{}",
            path.display(),
            plugin.bytes.len() >> 10,
            describe::permissions(&plugin.manifest)
        );
        report(
            context,
            &text,
            describe::to_json(&plugin, json!({ "path": path.to_string_lossy() })),
        )
    }
}
