//! JavaScript projects, which jco builds.

use super::{Agents, Kit, build::Project, embed, world};
use crate::{error::Result, events::Grant};

pub const KIT: Kit = Kit {
    marker: "package.json",
    setup: "npm install",
    needs: "Node.js 20",
    check: "npm run check",
    main: "src/main.js",
    agents: Agents::OnSdk {
        author: include_str!("templates/js/author.js"),
        reviewer: include_str!("templates/js/reviewer.js"),
        worker: include_str!("templates/js/worker.js"),
    },
    files: &[
        (".gitignore", include_str!("templates/js/gitignore")),
        ("biome.json", include_str!("templates/js/biome.json.in")),
        ("package.json", include_str!("templates/js/package.json.in")),
        ("rolldown.config.js", include_str!("templates/js/rolldown.config.js")),
        ("tsconfig.json", include_str!("templates/js/tsconfig.json")),
    ],
    sdk: embed!(
        "",
        "sdk/js/",
        [
            "agent.js",
            "briefing.js",
            "bundle.js",
            "calls.js",
            "diff.js",
            "edit.js",
            "finish.js",
            "host.js",
            "index.js",
            "markdown.d.ts",
            "review.js",
            "session.js",
            "text.js",
            "tools.js",
        ],
        ("conduct.md", include_str!("sdk/rust/review/conduct.md")),
        ("setting.md", include_str!("sdk/rust/session/setting.md")),
        ("tools.json", include_str!("sdk/tools.json")),
    ),
    build,
};

fn build(project: &Project) -> Result<Vec<u8>> {
    let whole = world::whole(project.folder);
    project.bindings(project.tool("jco").args(["guest-types", "wit", "-n", &whole, "-o"]))?;
    // With `http`, the engine imports `wasi:http` for `fetch`.
    let unasked = (!project.manifest.asks().has(Grant::HTTP)).then_some("http");
    project.component(
        project
            .tool("jco")
            .args(["componentize", "src/main.js", "--wit", "wit", "-n", world::NAME])
            .args(["--bundle", "--bundle-config", "rolldown.config.js"])
            .args(["--disable", "fetch-event"])
            .args(unasked)
            .arg("-o"),
    )
}
