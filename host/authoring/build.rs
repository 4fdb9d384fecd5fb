//! Builds a project with its language's own tools, and embeds the manifest.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use clap::ValueEnum;
use serde::Deserialize;

use super::{Language, MANIFEST_FILE, world};
use crate::{
    error::{Doing, Error, Result},
    files,
    registry::{Catalog, Manifest, Plugin},
};

/// The Rust targets that can be used. The first gives the smaller plugin, with no WASI.
const TARGETS: &[&str] = &["wasm32-unknown-unknown", "wasm32-wasip2"];

/// Builds the project in the absolute path `folder`, and writes `NAME.wasm` there.
pub fn build(catalog: Catalog, folder: &Path) -> Result<(Plugin, PathBuf)> {
    let (manifest, text) = read_manifest(catalog, folder)?;
    manifest.vet()?;
    let language = Language::value_variants().iter().find(|it| folder.join(it.marker()).exists());
    let language = *language.ok_or_else(|| {
        Error::input(
            format!("{} has no Cargo.toml, pyproject.toml or package.json", folder.display()),
            "start from `triumvir plugin new`",
        )
    })?;

    let world = world::derive(&manifest.capabilities, &world::version_in(folder));
    let world_path = folder.join(world::FILE);
    // Rewriting the same text would make cargo compile again.
    if fs::read_to_string(&world_path).ok().as_ref() != Some(&world) {
        files::replace(&world_path, world.as_bytes())?;
    }
    let project = Project { folder, language };
    let component = match language {
        Language::Rust => project.rust(),
        Language::Python => project.python(),
        Language::Js => project.js(),
    }?;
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

struct Project<'a> {
    folder: &'a Path,
    language: Language,
}

impl Project<'_> {
    fn rust(&self) -> Result<Vec<u8>> {
        #[derive(Deserialize)]
        struct Artifact {
            filenames: Vec<PathBuf>,
        }

        let messages = self.run(
            self.tool("cargo")
                .args(["build", "--release", "--target", self.rust_target()?])
                .arg("--message-format=json-render-diagnostics"),
        )?;
        let artifacts = messages.lines().filter_map(|line| serde_json::from_str(line).ok());
        let mut paths = artifacts.flat_map(|artifact: Artifact| artifact.filenames);
        let path = paths.rfind(|path| path.extension().is_some_and(|it| it == "wasm"));
        let path = path.ok_or_else(|| {
            Error::input("cargo built no .wasm file", "set `crate-type = [\"cdylib\"]` under [lib]")
        })?;
        let bytes = fs::read(&path).doing(format_args!("read {}", path.display()))?;
        if wasmparser::Parser::is_component(&bytes) {
            return Ok(bytes);
        }
        let encoder = wit_component::ComponentEncoder::default().validate(true).module(&bytes);
        encoder.and_then(|mut encoder| encoder.encode()).map_err(|cause| {
            Error::input(
                format!("cannot make a component of {}: {cause:#}", path.display()),
                "keep the template's version of wit-bindgen, and drop crates that need a browser",
            )
        })
    }

    fn rust_target(&self) -> Result<&'static str> {
        let sysroot = self.run(self.tool("rustc").args(["--print", "sysroot"]))?;
        let installed = Path::new(sysroot.trim_end()).join("lib/rustlib");
        TARGETS.iter().copied().find(|target| installed.join(target).is_dir()).ok_or_else(|| {
            Error::input(
                format!("neither {} is installed", TARGETS.join(" nor ")),
                format!("run `{}`", self.language.setup()),
            )
        })
    }

    fn python(&self) -> Result<Vec<u8>> {
        let componentize = || {
            let mut command = self.tool("componentize-py");
            command.args(["--wit-path", "wit", "--world", world::NAME]);
            // So that packages installed there can be imported.
            if self.folder.join(".venv").is_dir() {
                command.env("VIRTUAL_ENV", self.folder.join(".venv"));
            }
            command
        };
        self.bindings(componentize().arg("bindings"))?;
        self.component(componentize().args(["componentize", "--python-path", "src", "app", "-o"]))
    }

    fn js(&self) -> Result<Vec<u8>> {
        self.bindings(self.tool("jco").args(["guest-types", "wit", "-n", world::NAME, "-o"]))?;
        self.component(
            self.tool("jco")
                .args(["componentize", "src/main.js", "--wit", "wit", "-n", world::NAME])
                .args(["--bundle", "--bundle-config", "rolldown.config.js"])
                .args(["--disable", "http", "fetch-event", "-o"]),
        )
    }

    /// Renews the declarations that editors and type checkers read. `command` lacks only its output.
    fn bindings(&self, command: &mut Command) -> Result<()> {
        let folder = self.folder.join("bindings");
        match fs::remove_dir_all(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.doing(format_args!("clear {}", folder.display()))?,
        }
        self.run(command.arg(folder)).map(drop)
    }

    /// Returns the component that `command` writes. It lacks only its output.
    fn component(&self, command: &mut Command) -> Result<Vec<u8>> {
        let scratch = tempfile::tempdir().doing("make a temporary folder")?;
        let path = scratch.path().join("component.wasm");
        self.run(command.arg(&path))?;
        fs::read(&path).doing("read the built component")
    }

    /// The project's own copy of a program, else the one on the path.
    fn tool(&self, name: &str) -> Command {
        let own = [".venv/bin", "node_modules/.bin"].map(|bin| self.folder.join(bin).join(name));
        let program = own.into_iter().find(|path| path.exists());
        let mut command = Command::new(program.unwrap_or_else(|| name.into()));
        command.current_dir(self.folder).stdin(Stdio::null()).stderr(Stdio::inherit());
        command
    }

    /// Runs a tool, whose diagnostics go straight to the author, and returns its output.
    fn run(&self, command: &mut Command) -> Result<String> {
        let name = Path::new(command.get_program()).file_name().unwrap_or_default();
        let name = name.to_string_lossy().into_owned();
        let output = command.output().map_err(|cause| {
            Error::input(
                format!("cannot run `{name}`: {cause}"),
                format!("install the build tools: `{}`", self.language.setup()),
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
