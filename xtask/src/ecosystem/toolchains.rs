//! Builds and checks the Go and C templates, and has them read files through their own libraries.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Machine, expect};
use crate::real_tools;

/// The Go bindings need a module, of which the generator's own crate has a copy. Taking that one
/// spares the task Go's registry.
const FETCH: &str = "[package]\nname = 'fetch'\nversion = '0.0.0'\nedition = '2024'\n\
    [lib]\npath = 'Cargo.toml'\n[dependencies]\nwit-bindgen-go = '=0.62.0'\n[workspace]\n";

pub fn check() -> Result<()> {
    real_tools::on_path(&["clang", "go", "wit-bindgen"], ".ci/install-toolchains")?;
    let scratch = tempfile::tempdir()?;
    let machine = Machine::new(scratch.path())?;
    machine.write("fetch/Cargo.toml", FETCH)?;
    machine.sh("fetch", "cargo metadata --format-version 1 > packages.json")?;
    let packages: Value = serde_json::from_slice(&machine.read("fetch/packages.json")?)?;
    let mut packages = packages["packages"].as_array().into_iter().flatten();
    let manifest = packages.find(|it| it["name"] == "wit-bindgen-go").context("no generator")?;
    let module =
        manifest["manifest_path"].as_str().context("no path")?.replace("Cargo.toml", "src/pkg");

    for (language, role) in [("c", "reviewer"), ("go", "spec-reviewer")] {
        let name = &format!("{language}-rules");
        machine.sh(".", &format!("triumvir plugin new {name} --lang {language} --role {role}"))?;
        if language == "go" {
            machine.sh(
                name,
                &format!("go mod edit -replace 'go.bytecodealliance.org/pkg={module}'"),
            )?;
        }
        machine.sh(name, "GOPROXY=off triumvir plugin build")?;
        let readme = machine.read_text(&format!("{name}/README.md"))?;
        let lint = readme.rsplit("```sh\n").next().and_then(|rest| rest.lines().next());
        machine.sh(name, lint.context("the README gives no check")?)?;
        expect(&machine.sh(name, "triumvir plugin test --fixtures fixtures")?, "2 passed")?;
        expect(&machine.exits(3, name, "triumvir plugin test --offline")?, "backup.py:10")?;
    }

    // As with tools that `plugin build` does not know.
    let link = "clang @compile_flags.txt -mexec-model=reactor src/*.c bindings/*.[co] -o own.wasm";
    machine
        .sh("c-rules", &format!("{link} && triumvir plugin pack own.wasm --output packed.wasm"))?;
    machine.sh("c-rules", "triumvir plugin test packed.wasm --fixtures fixtures")?;
    println!("The Go and C plugins were built, and their fixtures hold.");
    Ok(())
}
