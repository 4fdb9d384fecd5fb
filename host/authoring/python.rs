//! Python projects, which componentize-py builds.

use super::{Agents, Kit, build::Project, embed, supplies, world};
use crate::error::Result;

pub const KIT: Kit = Kit {
    marker: "pyproject.toml",
    setup: "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
    needs: "Python 3.11",
    check: ".venv/bin/ruff format --check && .venv/bin/ruff check && .venv/bin/mypy",
    main: "src/app.py",
    agents: Agents::OnSdk {
        author: include_str!("templates/python/author.py"),
        reviewer: include_str!("templates/python/reviewer.py"),
        worker: include_str!("templates/python/worker.py"),
    },
    files: &[
        (".gitignore", include_str!("templates/python/gitignore")),
        ("pyproject.toml", include_str!("templates/python/pyproject.toml.in")),
        ("requirements.txt", include_str!("templates/python/requirements.txt")),
    ],
    sdk: embed!(
        "triumvir/",
        "sdk/python/",
        [
            "__init__.py",
            "_agent.py",
            "_briefing.py",
            "_calls.py",
            "_diff.py",
            "_edit.py",
            "_finish.py",
            "_host.py",
            "_report.py",
            "_review.py",
            "_session.py",
            "_text.py",
            "_tools.py",
            "_web.py",
        ],
        ("triumvir/conduct.md", include_str!("sdk/rust/review/conduct.md")),
        ("triumvir/setting.md", include_str!("sdk/rust/session/setting.md")),
        ("triumvir/tools.json", include_str!("sdk/tools.json")),
    ),
    build,
};

fn build(project: &Project) -> Result<Vec<u8>> {
    let componentize = |world: &str| {
        let mut command = project.tool("componentize-py");
        command.args(["--wit-path", "wit", "--world", world]);
        // So that packages installed there can be imported.
        if project.folder.join(".venv").is_dir() {
            command.env("VIRTUAL_ENV", project.folder.join(".venv"));
        }
        command
    };
    project.bindings(componentize(&world::whole(project.folder)).arg("bindings"))?;
    let mut command = componentize(world::NAME);
    command.args(["componentize", "--python-path", "src"]);
    if supplies::has_sdk(project.folder) {
        command.args(["--python-path", supplies::SDK]);
    }
    project.component(command.args(["app", "-o"]))
}
