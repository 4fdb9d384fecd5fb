//! `plugin new`, `plugin build` and `plugin pack`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::{Context, describe, report};
use crate::{
    authoring::{self, Language, ManifestFile},
    error::{Error, Result},
    events::Role,
    registry::Plugin,
};

#[derive(Debug, Args)]
pub struct New {
    /// The folder to create; the plugin takes its name
    #[arg(value_name = "NAME")]
    project: PathBuf,
    /// The language to write it in
    #[arg(long)]
    lang: Language,
    /// Such as implementer, spec-reviewer, quality-reviewer, reviewer, tester, worker, warden or judge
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
        report_built(context, &plugin, &path)
    }
}

#[derive(Debug, Args)]
pub struct Pack {
    /// A component, or a core module that wit-bindgen's bindings are linked into
    #[arg(value_name = "FILE")]
    built: PathBuf,
    /// The manifest
    #[arg(long, default_value = authoring::MANIFEST_FILE, value_name = "FILE")]
    manifest: PathBuf,
    /// Where to write the plugin [default: NAME.wasm, beside the manifest]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Pack {
    pub fn run(self, context: &Context) -> Result<()> {
        let [built, manifest] = [self.built, self.manifest].map(|it| super::path(context, &it));
        let mut file = ManifestFile::read(context.env.imports.catalog, &manifest)?;
        match self.output {
            Some(output) => file.output = super::path(context, &output),
            None if file
                .output
                .canonicalize()
                .is_ok_and(|it| built.canonicalize().ok() == Some(it)) =>
            {
                let message = format!("the plugin would replace {}", built.display());
                return Err(Error::input(message, "say where it goes, with --output"));
            }
            None => {}
        }
        report_built(context, &file.pack_file(&built)?, &file.output)
    }
}

fn report_built(context: &Context, plugin: &Plugin, path: &Path) -> Result<()> {
    let (size, permissions) = (plugin.bytes.len() >> 10, describe::permissions(&plugin.manifest));
    let text = format!("Built {} ({size} KiB)\n{permissions}", path.display());
    report(context, &text, describe::to_json(plugin, json!({ "path": path.to_string_lossy() })))
}
