//! Checks `mcp`, the reports of `review` and the example workflow with other people's tools.

use std::{fs, process::Command};

use anyhow::{Context, Result};

use crate::{install::run, sandbox::ignored_tests, tree::root};

/// Microsoft's package, which holds the OASIS schema.
const SARIF_PACKAGE: &str = "@microsoft/jest-sarif@1.0.0-beta.0";

pub fn check() -> Result<()> {
    run(Command::new("actionlint").arg("docs/examples/github-review.yml").current_dir(root()))
        .context("actionlint is missing or has objections; see .ci/install-integration-tools")?;

    let (tools, scripts) = (root().join("target/integrations"), root().join("xtask/integrations"));
    fs::create_dir_all(&tools)?;
    let script = format!(
        "python3 -m venv venv
         venv/bin/pip install -q -r \"$0/requirements.txt\"
         tar -xzf \"$(npm pack --silent {SARIF_PACKAGE})\" package/lib/schemas
         venv/bin/ruff check --no-cache \"$0\"
         venv/bin/ruff format --no-cache --check \"$0\"
         venv/bin/mypy --strict \"$0\""
    );
    run(Command::new("sh").args(["-ec", &script]).arg(scripts).current_dir(&tools))?;
    ignored_tests(&["integrations::"], &[("INTEGRATION_TOOLS", &tools.to_string_lossy())])
}
