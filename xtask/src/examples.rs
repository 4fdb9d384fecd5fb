//! Makes the example journals, and checks the HTML page. Both use the tests' miniature machine.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::tree;

pub fn journals() -> Result<()> {
    run(ignored("journals::").env("TRIUMVIR_JOURNALS", tree::root().join("journals")))
}

pub fn page() -> Result<()> {
    run(&mut ignored("page::"))
}

fn ignored(module: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["test", "--test", "all", "--", "--ignored", "--nocapture", module]);
    cargo
}

fn run(cargo: &mut Command) -> Result<()> {
    ensure!(cargo.current_dir(tree::root()).status()?.success(), "it failed; see above");
    Ok(())
}
