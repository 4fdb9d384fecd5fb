//! What the host supplies to a project, and its author does not edit: the interface and the SDK.

use std::{fs, path::Path};

use super::{Kit, world};
use crate::{
    error::{Doing, Error, Result},
    files,
    pattern::pattern,
    registry::{WIT_FILES, WIT_VERSION},
};

pub const SDK: &str = "sdk";
const README: &str = include_str!("sdk/README.md");

/// Whether the project has a folder `sdk/` that the host wrote.
pub fn has_sdk(project: &Path) -> bool {
    let readme = files::read_short_text(&project.join(SDK).join("README.md"));
    readme.is_ok_and(|text| text.lines().next() == README.lines().next())
}

/// Whether some are missing. A project from before the SDK has the interface, and needs no more.
pub fn are_missing(project: &Path, kit: &Kit) -> bool {
    let names_sdk = |text: String| pattern!(r#"["'](?:\./)?sdk["'/]"#).is_match(&text);
    let needs_sdk = files::read_short_text(&project.join(kit.marker)).is_ok_and(names_sdk);
    !project.join(world::PACKAGE).exists() || (needs_sdk && !project.join(SDK).exists())
}

/// Writes both, because an SDK is made for one version of the interface.
pub fn write(project: &Path, kit: &Kit) -> Result<()> {
    let sdk = project.join(SDK);
    if !kit.sdk.is_empty() {
        if sdk.exists() && !has_sdk(project) {
            let message = format!("{} is not Triumvir's SDK, which goes there", sdk.display());
            return Err(Error::input(message, "move it aside, and build again"));
        }
        put(&sdk.join("README.md"), README)?;
    }
    // The built-in agents compile the Rust SDK where it is, against the checkout's `wit/`.
    let (ours, theirs) = (format!("../../wit/{WIT_VERSION}"), format!("../{}", world::PACKAGE));
    for (path, text) in kit.sdk {
        put(&sdk.join(path), &text.replace(&ours, &theirs).replace("{{wit}}", WIT_VERSION))?;
    }
    let package = project.join(world::PACKAGE);
    WIT_FILES.iter().try_for_each(|(name, text)| put(&package.join(name), text))
}

/// Makes the file's folders, and leaves a file that has this text alone: cargo would compile again.
pub fn put(path: &Path, text: &str) -> Result<()> {
    if files::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(path, text))
        .doing(format_args!("write {}", path.display()))
}
