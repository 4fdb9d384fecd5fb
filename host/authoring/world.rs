//! The WIT world of one plugin: only the interfaces that its manifest asks for.
//!
//! Python and JavaScript components import all of their world, used or not, so building against
//! the full `agent` world would make every plugin ask for everything.

use std::path::Path;

use super::supplies;
use crate::{
    error::Result,
    files,
    pattern::pattern,
    registry::{Capabilities, WIT_VERSION},
};

const FILE: &str = "wit/world.wit";
pub const NAME: &str = "plugin";
/// A project's own copy of `triumvir:agent`.
pub const PACKAGE: &str = "wit/deps/triumvir-agent";

/// The version of that copy. A project that an earlier release made still builds against its own.
fn version_in(project: &Path) -> String {
    let text = files::read_short_text(&project.join(PACKAGE).join("world.wit")).unwrap_or_default();
    let found = pattern!(r"(?m)^package triumvir:agent@([0-9.]+);").captures(&text);
    found.map_or(WIT_VERSION.into(), |found| found[1].into())
}

/// The world that has every interface. Type checkers read it, because the SDK names them all.
pub fn whole(project: &Path) -> String {
    format!("triumvir:agent/agent@{}", version_in(project))
}

pub fn write(project: &Path, capabilities: &Capabilities) -> Result<()> {
    supplies::put(&project.join(FILE), &derive(capabilities, &version_in(project)))
}

fn derive(capabilities: &Capabilities, version: &str) -> String {
    let import = |interface| format!("  import triumvir:agent/{interface}@{version};\n");
    let imports: String = capabilities.interfaces().into_iter().map(import).collect();
    format!(
        "// Written from plugin.toml by `triumvir plugin build`; edits are lost.\n\
         package local:plugin;\n\n\
         world {NAME} {{\n{imports}\n  \
           use triumvir:agent/types@{version}.{{carrier, report}};\n  \
           export run: func(carrier: carrier) -> result<report, string>;\n\
         }}\n"
    )
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_project_keeps_the_version_that_it_was_made_with() {
        let project = tempfile::tempdir().unwrap();
        assert_eq!(version_in(project.path()), WIT_VERSION);
        let package = project.path().join(PACKAGE);
        fs::create_dir_all(&package).unwrap();
        fs::write(package.join("world.wit"), "package triumvir:agent@0.0.7;\r\n").unwrap();
        assert_eq!(version_in(project.path()), "0.0.7");
    }
}
