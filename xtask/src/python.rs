//! The Python scripts in a folder of `xtask`: their packages, their lints and their types.

use std::{fs, path::PathBuf, process::Command};

use anyhow::Result;

use crate::{install::run, tree::root};

const SCRIPT: &str = r#"exec >&2
python3 -m venv venv
venv/bin/pip install -q --disable-pip-version-check -r "$0/requirements.txt"
venv/bin/ruff check -q --no-cache "$0"
venv/bin/ruff format -q --no-cache --check "$0"
venv/bin/mypy --strict --no-error-summary "$0""#;

/// Checks the scripts, and gives the folder whose `venv` can run them.
pub fn prepare(folder: &str) -> Result<PathBuf> {
    let (tools, scripts) = (root().join("target").join(folder), root().join("xtask").join(folder));
    fs::create_dir_all(&tools)?;
    run(Command::new("sh").args(["-ec", SCRIPT]).arg(scripts).current_dir(&tools))?;
    Ok(tools)
}
