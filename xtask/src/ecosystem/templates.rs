//! Builds, lints and type-checks the templates, the SDKs and the examples, and runs their fixtures.
//!
//! The host is slow to compile a Python or JavaScript component, so a language's three templates
//! go into one, with the sources in `agent/`.

use std::os::unix::fs::symlink;

use anyhow::Result;

use super::{Machine, expect};
use crate::tree;

/// One for each of a language's three agents. The other roles differ only in their manifest.
const ROLES: &[&str] = &["implementer", "reviewer", "worker"];
const BUILT: &[&str] = &["__pycache__", "bindings", "node_modules", "sdk", "wit"];
const AGENT: &str = "xtask/src/ecosystem/agent";

struct Language {
    name: &'static str,
    main: &'static str,
    /// The command that fetches the tools, and the folder that it fills.
    tools: Option<(&'static str, &'static str)>,
    /// As the READMEs give it.
    check: &'static str,
    /// The workspace's own checks cover the Rust SDK.
    check_sdk: &'static str,
    /// Its folder in `docs/plugins`.
    example: &'static str,
}

const LANGUAGES: &[Language] = &[
    Language {
        name: "rust",
        main: "lib.rs",
        tools: None,
        check: "cargo fmt --check && cargo clippy -- -D warnings",
        check_sdk: "",
        example: "migrations",
    },
    Language {
        name: "python",
        main: "app.py",
        tools: Some((
            "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
            ".venv",
        )),
        check: ".venv/bin/ruff format --check && .venv/bin/ruff check && .venv/bin/mypy",
        check_sdk: "PATH=.venv/bin; ruff format --check sdk/*/*.py; ruff check sdk/*/*.py; mypy sdk",
        example: "translations",
    },
    Language {
        name: "js",
        main: "main.js",
        tools: Some(("npm install", "node_modules")),
        check: "npm run check",
        check_sdk: "npx biome check sdk; npx tsc --ignoreConfig --noEmit --checkJs sdk/bundle.js",
        example: "osv",
    },
];

/// Leaves `LANGUAGE-agent/LANGUAGE-agent.wasm` for each, and the Rust reviewer as it is made.
pub fn build(machine: &Machine) -> Result<()> {
    for language in LANGUAGES {
        example(machine, language)?;
        agent(machine, language)?;
    }
    machine.sh("rust-reviewer", "triumvir plugin build").map(drop)
}

/// Copies a folder of the checkout, less what a build there may have left.
fn copy(machine: &Machine, from: &str, to: &str) -> Result<()> {
    let is_built =
        |path: &str| path.ends_with(".wasm") || path.split('/').any(|part| BUILT.contains(&part));
    for path in tree::files(from)? {
        if !is_built(&path) {
            machine.write(&path.replacen(from, to, 1), &tree::read(&path)?)?;
        }
    }
    Ok(())
}

/// It has no SDK until the build supplies one.
fn example(machine: &Machine, language: &Language) -> Result<()> {
    let name = language.example;
    copy(machine, &format!("docs/plugins/{name}"), name)?;
    if let Some((setup, _)) = language.tools {
        expect(&machine.read_text(&format!("{name}/README.md"))?, setup)?;
        machine.sh(name, setup)?;
    }
    machine.sh(name, "triumvir plugin build")?;
    machine.sh(name, language.check)?;
    machine.sh(name, language.check_sdk)?;
    machine.sh(name, "triumvir plugin test --fixtures fixtures").map(drop)
}

fn agent(machine: &Machine, language: &Language) -> Result<()> {
    let Language { name: lang, main, check, .. } = language;
    let name = &format!("{lang}-agent");
    let new = |name: &str, role| {
        machine.sh(".", &format!("triumvir plugin new {name} --lang {lang} --role {role}"))
    };
    new(name, "reviewer")?;
    for role in ROLES {
        new(&format!("{lang}-{role}"), role)?;
        // A component has one entry point.
        let template = machine.read_text(&format!("{lang}-{role}/src/{main}"))?;
        let module = template.replace("triumvir_sdk::export_agent!(run);\n\n", "pub ");
        let extension = main.rsplit('.').next().unwrap_or_default();
        machine.write(&format!("{name}/src/{role}.{extension}"), &module)?;
        machine.sh(name, &format!("cp -R ../{lang}-{role}/fixtures ."))?;
    }
    copy(machine, &format!("{AGENT}/{lang}"), name)?;
    let mut manifest = tree::read(&format!("{AGENT}/plugin.toml"))?.replace("NAME", name);

    let readme = machine.read_text(&format!("{name}/README.md"))?;
    if let Some((setup, folder)) = language.tools {
        expect(&readme, setup)?;
        let of = |project: &str| machine.folder.join(project).join(folder);
        symlink(of(language.example), of(name))?;
    }
    if *lang == "python" {
        manifest += "http = ['service.example']\n";
        machine
            .sh(name, ".venv/bin/pip install -r requirements.txt httpx requests types-requests")?;
    }
    machine.write(&format!("{name}/plugin.toml"), &manifest)?;
    machine.sh(name, "triumvir plugin build")?;
    expect(&readme, check)?;
    machine.sh(name, check)?;
    // Now, because a signature makes it another file to compile.
    machine.sh(name, &format!("triumvir plugin sign {name}.wasm --key a.key --new-key"))?;
    machine.sh(name, "triumvir plugin test --fixtures fixtures").map(drop)
}
