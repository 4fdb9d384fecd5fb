//! A cold release build, which the README's first command waits for.

use std::{fs, path::Path, process::Command, time::Instant};

use anyhow::Result;

use super::row::{Row, Target};
use crate::{install::run, tree::root};

const FIRST_RELEASE: &str = "b6e56ef";

/// Builds into `target` beside the sources. Downloads are not counted.
fn release(sources: &Path, flags: &[&str]) -> Result<f64> {
    run(Command::new("cargo").args(["fetch", "--locked"]).current_dir(sources))?;
    let (mut build, began) = (Command::new("cargo"), Instant::now());
    build.args(["build", "--release", "--locked", "--target-dir=target"]).args(flags);
    run(build.current_dir(sources))?;
    Ok(began.elapsed().as_secs_f64())
}

/// With the loops that are timed from inside.
pub fn ours() -> Result<f64> {
    release(root(), &["--features=triumvir/bench"])
}

/// Leaves the build that the other figures are taken from.
pub fn beside_the_first_release() -> Result<Vec<Row>> {
    run(Command::new("cargo")
        .args(["clean", "--release", "--target-dir=target"])
        .current_dir(root()))?;
    fs::create_dir_all(root().join("target"))?;
    let old = tempfile::tempdir_in(root().join("target"))?;
    let mut export = Command::new("sh");
    export.args([
        "-ec",
        r#"git archive -o "$1/all.tar" "$0"; tar xf "$1/all.tar" -C "$1""#,
        FIRST_RELEASE,
    ]);
    run(export.arg(old.path()).current_dir(root()))?;
    let row = Row::alone("Cold `cargo build --release`", ours()?, "s", Target::Lead(1.5));
    Ok(vec![row.beside("`b6e56ef`", release(old.path(), &[])?)])
}
