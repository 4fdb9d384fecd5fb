//! Runs the sandbox's tests that need bubblewrap, other languages' toolchains, or registries.

use std::env;

use anyhow::{Result, ensure};

use crate::tree;

const PROGRAMS: &str = "bwrap curl unshare make cmake node npm pnpm python3 uv poetry pre-commit go \
    bundle initdb";
const GROUPS: &str =
    "sandbox:: projects:: preflight:: services:: habits:: power:: doubts::runners:: triage::";

pub fn check() -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_missing = |name: &&str| !env::split_paths(&path).any(|bin| bin.join(name).is_file());
    let missing: Vec<_> = PROGRAMS.split_whitespace().filter(is_missing).collect();
    ensure!(missing.is_empty(), "install these and put them on PATH: {}", missing.join(", "));

    ignored_tests(&Vec::from_iter(GROUPS.split(' ')), &[])
}

/// Runs the integration tests with these names that `cargo test` leaves out.
pub fn ignored_tests(names: &[&str], variables: &[(&str, &str)]) -> Result<()> {
    tests(&[&["--ignored"], names].concat(), variables)
}

/// Runs the integration tests, with these arguments for their harness.
pub fn tests(arguments: &[&str], variables: &[(&str, &str)]) -> Result<()> {
    let status = tree::cargo()
        .args(["test", "--test", "all", "--", "--nocapture"])
        .args(arguments)
        .envs(variables.iter().copied())
        .status()?;
    ensure!(status.success(), "the tests failed");
    Ok(())
}
