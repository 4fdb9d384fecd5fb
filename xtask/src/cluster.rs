//! Runs the tests of workers, which start a real NATS server on loopback.

use std::env;

use anyhow::{Result, ensure};

use crate::sandbox;

pub fn check() -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    for program in ["nats-server", "openssl"] {
        ensure!(
            env::split_paths(&path).any(|bin| bin.join(program).is_file()),
            "`{program}` is not on PATH: run `source .ci/install-cluster-tools`"
        );
    }
    sandbox::ignored_tests(&["cluster::"], &[])
}
