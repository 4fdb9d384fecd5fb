//! Rust projects, which cargo builds.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::{Agents, Kit, build::Project, embed};
use crate::{
    error::{Doing, Error, Result},
    files,
};

pub const KIT: Kit = Kit {
    marker: "Cargo.toml",
    setup: "rustup target add wasm32-unknown-unknown",
    needs: "Rust",
    check: "cargo fmt --check && cargo clippy -- -D warnings",
    main: "src/lib.rs",
    agents: Agents::OnSdk {
        author: include_str!("templates/rust/author.rs"),
        reviewer: include_str!("templates/rust/reviewer.rs"),
        worker: include_str!("templates/rust/worker.rs"),
    },
    files: &[
        (".gitignore", include_str!("templates/rust/gitignore")),
        ("Cargo.toml", include_str!("templates/rust/Cargo.toml.in")),
    ],
    sdk: embed!(
        "",
        "sdk/rust/",
        [
            "carrier.rs",
            "host.rs",
            "lib.rs",
            "report.rs",
            "restricted.rs",
            "review/built_in.rs",
            "review/conduct.md",
            "review/diff.rs",
            "review/mod.rs",
            "review/rules.rs",
            "review/tests.rs",
            "session/briefing.rs",
            "session/edit.rs",
            "session/finish.rs",
            "session/mcp.rs",
            "session/mod.rs",
            "session/setting.md",
            "session/tests.rs",
            "session/tools.rs",
            "session/worklog.rs",
            "team/mail.rs",
            "team/mod.rs",
            "team/notes.rs",
            "team/tests.rs",
            "testing.rs",
            "text.rs",
        ],
        ("Cargo.toml", include_str!("sdk/rust/Cargo.toml.in")),
    ),
    build,
};

/// The targets that can be used. The first gives the smaller plugin, with no WASI.
const TARGETS: &[&str] = &["wasm32-unknown-unknown", "wasm32-wasip2"];
const SDK_CRATE: &str = "triumvir-sdk";
/// The interfaces that the SDK calls only with the feature of that name.
const FEATURES: &[&str] = &["exec", "history", "mcp", "model", "skills", "workspace"];

fn build(project: &Project) -> Result<Vec<u8>> {
    #[derive(Deserialize)]
    struct Artifact {
        filenames: Vec<PathBuf>,
    }

    let mut cargo = project.tool("cargo");
    cargo.args(["build", "--release", "--target", target(project)?]);
    if setting(project, "Cargo.toml", "dependencies", SDK_CRATE).is_some() {
        let asked = project.manifest.capabilities.interfaces();
        let features = FEATURES.iter().filter(|feature| asked.contains(feature));
        cargo.args(features.map(|feature| format!("--features={SDK_CRATE}/{feature}")));
    }
    let messages = project.run(cargo.arg("--message-format=json-render-diagnostics"))?;
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str(line).ok());
    let mut paths = artifacts.flat_map(|artifact: Artifact| artifact.filenames);
    let path = paths.rfind(|path| path.extension().is_some_and(|it| it == "wasm"));
    let path = path.ok_or_else(|| {
        Error::input("cargo built no .wasm file", "set `crate-type = [\"cdylib\"]` under [lib]")
    })?;
    fs::read(&path).doing(format_args!("read {}", path.display()))
}

/// The one that the project's `.cargo/config.toml` names, else the first that is installed.
fn target(project: &Project) -> Result<&'static str> {
    let named = setting(project, ".cargo/config.toml", "build", "target");
    let is_named = |target: &&&str| named.as_ref().and_then(|it| it.as_str()) == Some(target);
    if let Some(target) = TARGETS.iter().find(is_named) {
        return Ok(target);
    }
    let sysroot = project.run(project.tool("rustc").args(["--print", "sysroot"]))?;
    let installed = Path::new(sysroot.trim_end()).join("lib/rustlib");
    TARGETS.iter().copied().find(|target| installed.join(target).is_dir()).ok_or_else(|| {
        Error::input(
            format!("neither {} is installed", TARGETS.join(" nor ")),
            format!("run `{}`", KIT.setup),
        )
    })
}

/// What is wrong with the file is left for cargo to say.
fn setting(project: &Project, file: &str, table: &str, key: &str) -> Option<toml::Value> {
    let text = files::read_short_text(&project.folder.join(file)).ok()?;
    text.parse::<toml::Table>().ok()?.get(table)?.get(key).cloned()
}
