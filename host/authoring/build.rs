//! Builds a project with its language's own tools, and embeds the manifest.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use clap::ValueEnum;

use super::{Kit, Language, MANIFEST_FILE, ManifestFile, supplies, world};
use crate::{
    error::{Doing, Error, Result},
    registry::{Catalog, Manifest, Plugin},
};

/// Builds the project in the absolute path `folder`, and writes `NAME.wasm` there. With `refresh`,
/// it first gets this release's SDK and interface.
pub fn build(catalog: Catalog, folder: &Path, refresh: bool) -> Result<(Plugin, PathBuf)> {
    let file = ManifestFile::read(catalog, &folder.join(MANIFEST_FILE))?;
    let (manifest, kit) = (&file.manifest, kit_for(folder)?);
    if refresh || supplies::are_missing(folder, kit) {
        supplies::write(folder, kit)?;
    }
    world::write(folder, &manifest.capabilities)?;
    let plugin = file.pack((kit.build)(&Project { folder, manifest, kit })?)?;
    Ok((plugin, file.output))
}

/// Where [`build`] writes the project in `folder`.
pub fn built_path(catalog: Catalog, folder: &Path) -> Result<PathBuf> {
    let path = ManifestFile::read(catalog, &folder.join(MANIFEST_FILE))?.output;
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
            "start from `triumvir plugin new`, or give `triumvir plugin pack` what your own tools build",
        )
    })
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
                format!("install {}, and the build tools: `{}`", self.kit.needs, self.kit.setup),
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
