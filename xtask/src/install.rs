//! Installs the binary in the two ways that users do, and runs the demo outside the checkout.

use std::{path::Path, process::Command};

use anyhow::{Result, ensure};

use crate::tree;

pub fn check() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (root, target) = (tree::root(), tree::root().join("target"));
    run(Command::new("cargo")
        .args(["package", "--no-verify", "-p", "triumvir"])
        .current_dir(root))?;
    let name = concat!("triumvir-", env!("CARGO_PKG_VERSION"));
    run(Command::new("tar")
        .arg("-xf")
        .arg(target.join(format!("package/{name}.crate")))
        .current_dir(&scratch))?;

    let url = format!("file://{}", root.display());
    for (label, source) in
        [("git", vec!["--git", &url, "triumvir"]), ("archive", vec!["--path", name])]
    {
        let prefix = scratch.path().join(label);
        // Unoptimised and in the checkout's target folder: this checks the files, not the speed.
        let mut install = Command::new("cargo");
        install.args(["install", "--locked", "--debug"]).args(source).arg("--root").arg(&prefix);
        run(install.env("CARGO_TARGET_DIR", &target).current_dir(&scratch))?;
        demo(&prefix)?;
    }
    Ok(())
}

fn demo(prefix: &Path) -> Result<()> {
    let mut demo = Command::new(prefix.join("bin/triumvir"));
    demo.args(["demo", "sample"]).current_dir(prefix).env_clear();
    run(demo
        .env("HOME", prefix.join("home"))
        .env("PATH", std::env::var_os("PATH").unwrap_or_default()))
}

pub fn run(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(())
}
