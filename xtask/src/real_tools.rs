//! Runs the tests that need other people's programs, such as a NATS server or Lean.

use std::env;

use anyhow::{Context, Result, ensure};

use crate::sandbox;

/// Each module of the integration tests, and the programs that it runs.
const SUITES: [(&str, &[&str]); 6] = [
    ("cluster", &["nats-server", "openssl"]),
    (
        "external",
        &[
            "bwrap",
            "curl",
            "claude",
            "codex",
            "claude-agent-acp",
            "codex-acp",
            "gemini",
            "opencode",
            "mcp-server-everything",
        ],
    ),
    ("forge", &["gitea", "curl", "jq", "npm"]),
    ("gateway", &["litellm"]),
    ("lean", &["lean", "bwrap"]),
    ("terminal", &["tmux", "bwrap", "curl"]),
];

pub fn check(suite: &str) -> Result<()> {
    require(suite)?;
    sandbox::ignored_tests(&[&format!("{suite}::")], &[])
}

pub fn require(suite: &str) -> Result<()> {
    let (_, programs) = SUITES.iter().find(|(name, _)| *name == suite).context("no such suite")?;
    on_path(programs, &format!(".ci/install-{suite}-tools"))
}

pub fn on_path(programs: &[&str], installer: &str) -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    for program in programs {
        ensure!(
            env::split_paths(&path).any(|bin| bin.join(program).is_file()),
            "`{program}` is not on PATH: run `source {installer}`"
        );
    }
    Ok(())
}
