//! The generated reference, and the release archive.

use std::{
    env::consts::{ARCH, OS},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::{install::run, tree};

pub fn docs() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    run(cargo(&["run", "--bin", "triumvir", "--", "reference"]).arg(scratch.path()))?;
    for (folder, name) in [("docs/reference", "commands.md"), ("docs", "triumvir.schema.json")] {
        fs::copy(scratch.path().join(name), tree::root().join(folder).join(name))?;
    }
    Ok(())
}

pub fn dist(binary: Option<PathBuf>) -> Result<()> {
    let (root, scratch) = (tree::root(), tempfile::tempdir()?);
    if binary.is_none() {
        let build =
            ["build", "--bin", "triumvir", "--release", "--locked", "--target-dir", "target"];
        run(&mut cargo(&build))?;
    }
    let name = format!("triumvir-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let (staged, out) = (scratch.path().join(&name), root.join("target/dist"));
    fs::create_dir_all(&out)?;
    let shipped = [tree::files("docs")?, tree::files(".github/actions")?].concat();
    for path in shipped.into_iter().chain(["README.md".into(), "LICENSE".into()]) {
        fs::create_dir_all(staged.join(&path).parent().unwrap_or(&staged))?;
        fs::copy(root.join(&path), staged.join(&path))?;
    }
    let program = staged.join("triumvir");
    fs::copy(binary.unwrap_or_else(|| root.join("target/release/triumvir")), &program)?;
    run(Command::new(&program).arg("reference").arg(staged.join("share")))?;

    let file = format!("{name}.tar.gz");
    let archive = out.join(&file);
    run(Command::new("tar").arg("-czf").arg(&archive).arg(&name).current_dir(&scratch))?;
    try_out(&archive)?;
    let digest = hex::encode(Sha256::digest(fs::read(&archive)?));
    fs::write(out.join(format!("{file}.sha256")), format!("{digest}  {file}\n"))?;
    println!("{}", archive.display());
    Ok(())
}

/// Runs the demo from the archive, with an empty home and only the system's programs.
fn try_out(archive: &Path) -> Result<()> {
    let home = tempfile::tempdir()?;
    let script = "tar -xzf \"$0\" --strip-components=1 && ./triumvir demo sample --quiet";
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script]).arg(archive).current_dir(&home).env_clear();
    run(shell.env("HOME", home.path()).env("PATH", "/usr/bin:/bin"))
}

fn cargo(arguments: &[&str]) -> Command {
    let mut command = tree::cargo();
    command.args(arguments);
    command
}
