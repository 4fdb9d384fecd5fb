//! Runs the tests that check proofs with real Lean.

use std::env;

use anyhow::{Result, ensure};

use crate::sandbox;

pub fn check() -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    for program in ["lean", "bwrap"] {
        ensure!(
            env::split_paths(&path).any(|bin| bin.join(program).is_file()),
            "`{program}` is not on PATH: run `source .ci/install-lean-tools`"
        );
    }
    sandbox::ignored_tests(&["lean::"], &[])
}
