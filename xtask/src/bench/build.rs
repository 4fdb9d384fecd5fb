//! A cold release build, which the README's first command waits for.

use std::{path::Path, process::Command, time::Instant};

use anyhow::Result;

use super::{
    rig::Rig,
    row::{Row, Target},
};
use crate::{install::run, tree::root};

const FIRST_RELEASE: &str = "b6e56ef";

/// Downloads are not counted.
fn seconds(sources: &Path, target: &Path) -> Result<f64> {
    run(Command::new("cargo").args(["fetch", "--locked"]).current_dir(sources))?;
    let (mut build, began) = (Command::new("cargo"), Instant::now());
    build.args(["build", "--release", "--locked", "--target-dir"]).arg(target);
    run(build.current_dir(sources))?;
    Ok(began.elapsed().as_secs_f64())
}

pub fn beside_the_first_release(rig: &Rig) -> Result<Vec<Row>> {
    let site = rig.site()?;
    let (home, old) = (site.home(), site.home().join("old"));
    let mut export = Command::new("git");
    export.args(["archive", "--prefix=old/", FIRST_RELEASE, "-o"]).arg(home.join("old.tar"));
    run(export.current_dir(root()))?;
    site.shell("cd .. && tar xf old.tar")?;
    let ours = seconds(root(), &home.join("target"))?;
    let first = seconds(&old, &old.join("target"))?;
    let row = Row::alone("Cold `cargo build --release`", ours, "s", Target::Lead(1.5));
    Ok(vec![row.beside("`b6e56ef`", first)])
}
