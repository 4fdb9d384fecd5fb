//! Takes an issue to a merged pull request, and others through `review`, on a real Gitea and on the
//! stand-ins for GitHub and GitLab, and holds what GitHub's exchanged against its descriptions.

use std::{fs, process::Command};

use anyhow::Result;

use crate::{install::run, python, real_tools, sandbox::tests, tree::root};

/// GitHub's own packages, which hold its OpenAPI description and its GraphQL schema.
const FETCH: &str = r#"for it in "openapi@24.0.0 generated/api.github.com.json" "graphql-schema@16.0.0 schema.graphql"; do
  set -- $it
  tar -xzf "$(npm pack --silent "@octokit/$1")" "package/$2"
done"#;

pub fn check() -> Result<()> {
    real_tools::require("forge")?;
    let tools = python::prepare("forge")?;
    let exchanges = tools.join("exchanges");
    _ = fs::remove_dir_all(&exchanges);
    fs::create_dir(&exchanges)?;
    let [folder, own] = [&exchanges, &tools].map(|path| path.to_string_lossy());
    tests(
        &["--include-ignored", "forge::"],
        &[("FORGE_EXCHANGES", &folder), ("FORGE_TOOLS", &own)],
    )?;
    run(Command::new("sh").args(["-ec", FETCH]).current_dir(&tools))?;
    let mut check = Command::new(tools.join("venv/bin/python"));
    check.arg(root().join("xtask/forge/described.py")).current_dir(&tools);
    run(check.args([
        "package/generated/api.github.com.json",
        "package/schema.graphql",
        "exchanges",
    ]))
}
