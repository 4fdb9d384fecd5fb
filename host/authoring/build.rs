//! Builds a project with its language's own tools, and embeds the manifest.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use clap::ValueEnum;

use super::{Kit, Language, MANIFEST_FILE, supplies, world};
use crate::{
    error::{Doing, Error, Result},
    files,
    registry::{Catalog, Manifest, Plugin},
};

/// Builds the project in the absolute path `folder`, and writes `NAME.wasm` there. With `refresh`,
/// it first gets this release's SDK and interface.
pub fn build(catalog: Catalog, folder: &Path, refresh: bool) -> Result<(Plugin, PathBuf)> {
    let (manifest, text) = read_manifest(catalog, folder)?;
    manifest.vet()?;
    let kit = kit_for(folder)?;
    if refresh || supplies::are_missing(folder, kit) {
        supplies::write(folder, kit)?;
    }
    world::write(folder, &manifest.capabilities)?;
    let component = (kit.build)(&Project { folder, manifest: &manifest, kit })?;
    let plugin = Plugin::assemble(catalog, &format!("`{}`", manifest.name), component, &text)?;
    plugin.vet()?;
    let path = output(folder, &manifest);
    files::replace(&path, &plugin.bytes)?;
    Ok((plugin, path))
}

/// Where [`build`] writes the project in `folder`.
pub fn built_path(catalog: Catalog, folder: &Path) -> Result<PathBuf> {
    let path = output(folder, &read_manifest(catalog, folder)?.0);
    if !path.exists() {
        let message = format!("{} has not been built", path.display());
        return Err(Error::input(message, "run `triumvir plugin build`"));
    }
    Ok(path)
}

fn kit_for(folder: &Path) -> Result<&'static Kit> {
    let kits = Language::value_variants().iter().map(|language| language.kit());
    kits.clone().find(|kit| folder.join(kit.marker).exists()).ok_or_else(|| {
        let markers: Vec<_> = kits.map(|kit| kit.marker).collect();
        Error::input(
            format!("{} has none of {}", folder.display(), markers.join(", ")),
            "start from `triumvir plugin new`",
        )
    })
}

fn output(folder: &Path, manifest: &Manifest) -> PathBuf {
    folder.join(format!("{}.wasm", manifest.name))
}

fn read_manifest(catalog: Catalog, folder: &Path) -> Result<(Manifest, String)> {
    let path = folder.join(MANIFEST_FILE);
    let text = files::read_short_text(&path).map_err(|cause| {
        Error::input(
            format!("cannot read {}: {cause}", path.display()),
            "run this in a plugin's folder; `triumvir plugin new` makes one",
        )
    })?;
    // A checkout with CRLF builds the same plugin.
    let text = text.replace("\r\n", "\n");
    let manifest = Manifest::parse(catalog, &text).map_err(|cause| {
        Error::input(format!("{}: {cause}", path.display()), "correct it and build again")
    })?;
    Ok((manifest, text))
}

/// What a language's build works with.
pub struct Project<'a> {
    pub folder: &'a Path,
    pub manifest: &'a Manifest,
    kit: &'a Kit,
}

impl Project<'_> {
    /// Renews the declarations that editors and type checkers read. `command` lacks only its output.
    pub fn bindings(&self, command: &mut Command) -> Result<()> {
        let folder = self.folder.join("bindings");
        match fs::remove_dir_all(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.doing(format_args!("clear {}", folder.display()))?,
        }
        self.run(command.arg(folder)).map(drop)
    }

    /// Returns the component that `command` writes. It lacks only its output.
    pub fn component(&self, command: &mut Command) -> Result<Vec<u8>> {
        let scratch = tempfile::tempdir().doing("make a temporary folder")?;
        let path = scratch.path().join("component.wasm");
        self.run(command.arg(&path))?;
        fs::read(&path).doing("read the built component")
    }

    /// The project's own copy of a program, else the one on the path.
    pub fn tool(&self, name: &str) -> Command {
        let own = [".venv/bin", "node_modules/.bin"].map(|bin| self.folder.join(bin).join(name));
        let program = own.into_iter().find(|path| path.exists());
        let mut command = Command::new(program.unwrap_or_else(|| name.into()));
        command.current_dir(self.folder).stdin(Stdio::null()).stderr(Stdio::inherit());
        command
    }

    /// Runs a tool, whose diagnostics go straight to the author, and returns its output.
    pub fn run(&self, command: &mut Command) -> Result<String> {
        let name = Path::new(command.get_program()).file_name().unwrap_or_default();
        let name = name.to_string_lossy().into_owned();
        let output = command.output().map_err(|cause| {
            Error::input(
                format!("cannot run `{name}`: {cause}"),
                format!("install the build tools: `{}`", self.kit.setup),
            )
        })?;
        if !output.status.success() {
            return Err(Error::input(
                format!("`{name}` failed ({})", output.status),
                "see its messages above; code can import only the interfaces that plugin.toml asks for",
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
