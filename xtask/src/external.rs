//! Runs the tests that drive the real coding CLIs, against a model on loopback.

use std::env;

use anyhow::{Result, ensure};

use crate::sandbox;

pub fn check() -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    for program in ["bwrap", "claude", "codex"] {
        ensure!(
            env::split_paths(&path).any(|bin| bin.join(program).is_file()),
            "`{program}` is not on PATH: run `source .ci/install-external-tools`"
        );
    }
    sandbox::ignored_tests(&["external::"], &[])
}
