//! Builds, lints and type-checks every template, with the commands that its README gives.

use std::os::unix::fs::symlink;

use anyhow::Result;

use super::{Machine, expect};

/// One for each of a language's three agents. The other roles differ only in their manifest.
const ROLES: &[&str] = &["implementer", "reviewer", "worker"];

struct Language {
    name: &'static str,
    /// The command that fetches the tools, and the folder that it fills.
    tools: Option<(&'static str, &'static str)>,
    check: &'static str,
}

const LANGUAGES: &[Language] = &[
    Language {
        name: "rust",
        tools: None,
        check: "cargo fmt --check && cargo clippy -- -D warnings",
    },
    Language {
        name: "python",
        tools: Some((
            "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
            ".venv",
        )),
        check: ".venv/bin/ruff format --check && .venv/bin/ruff check && .venv/bin/mypy",
    },
    Language { name: "js", tools: Some(("npm install", "node_modules")), check: "npm run check" },
];

/// Leaves `LANGUAGE-ROLE/LANGUAGE-ROLE.wasm` for each.
pub fn build(machine: &Machine) -> Result<()> {
    for Language { name: language, tools, check } in LANGUAGES {
        let first = format!("{language}-{}", ROLES[0]);
        for role in ROLES {
            let name = format!("{language}-{role}");
            machine
                .sh(".", &format!("triumvir plugin new {name} --lang {language} --role {role}"))?;
            let readme = String::from_utf8(machine.read(&format!("{name}/README.md"))?)?;
            match tools {
                Some((setup, _)) if name == first => {
                    expect(&readme, setup)?;
                    machine.sh(&name, setup)?;
                }
                Some((_, folder)) => {
                    let of = |project: &str| machine.folder.join(project).join(folder);
                    symlink(of(&first), of(&name))?;
                }
                None => {}
            }
            machine.sh(&name, "triumvir plugin build")?;
            expect(&readme, check)?;
            machine.sh(&name, check)?;
        }
    }
    Ok(())
}
