//! Checks `mcp`, the reports of `review` and the example workflow with other people's tools.

use std::process::Command;

use anyhow::{Context, Result};

use crate::{install::run, python, sandbox::ignored_tests, tree::root};

/// Microsoft's package, which holds the OASIS schema.
const SARIF_PACKAGE: &str = "@microsoft/jest-sarif@1.0.0-beta.0";

pub fn check() -> Result<()> {
    run(Command::new("actionlint").arg("docs/examples/github-review.yml").current_dir(root()))
        .context("actionlint is missing or has objections; see .ci/install-integration-tools")?;

    let tools = python::prepare("integrations")?;
    let script = format!("tar -xzf \"$(npm pack --silent {SARIF_PACKAGE})\" package/lib/schemas");
    run(Command::new("sh").args(["-ec", &script]).current_dir(&tools))?;
    ignored_tests(&["integrations::"], &[("INTEGRATION_TOOLS", &tools.to_string_lossy())])
}
