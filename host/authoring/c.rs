//! C projects, which wit-bindgen and clang build.

use super::{Agents, Kit, build::Project, world};
use crate::error::{Doing, Result};

pub const KIT: Kit = Kit {
    // Editors read it too.
    marker: "compile_flags.txt",
    setup: "cargo install --locked wit-bindgen-cli@0.62.0",
    needs: "a clang for WASI (wasi-sdk, or Debian's clang, lld, wasi-libc and libclang-rt-dev-wasm32)",
    check: "clang @compile_flags.txt -Werror -fsyntax-only src/*.c",
    main: "src/agent.c",
    agents: Agents::Rules(include_str!("templates/c/reviewer.c")),
    files: &[
        (".gitignore", include_str!("templates/c/gitignore")),
        ("compile_flags.txt", include_str!("templates/c/compile_flags.txt")),
    ],
    sdk: &[],
    build,
};

fn build(project: &Project) -> Result<Vec<u8>> {
    project.bindings(project.tool("wit-bindgen").args([
        "c",
        "wit",
        "-w",
        world::NAME,
        "--out-dir",
    ]))?;
    let entries = project.folder.join("src").read_dir().doing("list src/")?.flatten();
    let mut sources: Vec<_> =
        entries.map(|entry| format!("src/{}", entry.file_name().display())).collect();
    sources.retain(|path| path.ends_with(".c"));
    sources.sort();
    let mut clang = project.tool("clang");
    clang.args(["@compile_flags.txt", "-mexec-model=reactor", "-Wl,--strip-debug"]).args(sources);
    project.component(clang.args(["bindings/plugin.c", "bindings/plugin_component_type.o", "-o"]))
}
