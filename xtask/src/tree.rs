//! The repository's files.

use std::{env, fs, path::Path, process::Command};

use anyhow::{Context, Result};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the repository")
}

/// Cargo in the root, without what `cargo run` has told this program of its own package. Build
/// scripts watch those variables, and all that depends on them would be built again.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    let is_ours =
        |name: &str| ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|it| name.starts_with(it));
    for (name, _) in env::vars_os().filter(|it| it.0.to_str().is_some_and(is_ours)) {
        cargo.env_remove(name);
    }
    cargo.current_dir(root());
    cargo
}

/// The files under a folder, sorted and relative to the root, without hidden files or build output.
pub fn files(folder: &str) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root().join(folder)).with_context(|| format!("listing {folder}"))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = format!("{folder}/{name}");
        if name.starts_with('.') || name == "target" {
            continue;
        } else if entry.file_type()?.is_dir() {
            found.extend(files(&path)?);
        } else {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

/// A text file, the same whichever line endings git checked it out with.
pub fn read(path: &str) -> Result<String> {
    let text = fs::read_to_string(root().join(path)).with_context(|| format!("reading {path}"))?;
    Ok(text.replace("\r\n", "\n"))
}
