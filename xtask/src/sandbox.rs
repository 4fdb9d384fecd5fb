//! Runs the sandbox's tests that need bubblewrap, other languages' toolchains, or registries.

use std::env;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::tree;

const PROGRAMS: [&str; 7] = ["bwrap", "make", "node", "npm", "python3", "uv", "go"];

pub fn check() -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_missing = |name: &&str| !env::split_paths(&path).any(|bin| bin.join(name).is_file());
    let missing: Vec<_> = PROGRAMS.into_iter().filter(is_missing).collect();
    ensure!(missing.is_empty(), "install these and put them on PATH: {}", missing.join(", "));

    ignored_tests(&["sandbox::", "projects::", "doubts::runners::", "triage::"], &[])
}

/// Runs the integration tests with these names that `cargo test` leaves out.
pub fn ignored_tests(names: &[&str], variables: &[(&str, &str)]) -> Result<()> {
    let status = Command::new("cargo")
        .args(["test", "--test", "all", "--", "--ignored", "--nocapture"])
        .args(names)
        .envs(variables.iter().copied())
        .current_dir(tree::root())
        .status()?;
    ensure!(status.success(), "the tests failed");
    Ok(())
}
