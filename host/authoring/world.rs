//! The WIT world of one plugin: only the interfaces that its manifest asks for.
//!
//! Python and JavaScript components import all of their world, used or not, so building against
//! the full `agent` world would make every plugin ask for everything.

use crate::registry::{Capabilities, WIT_VERSION};

pub const FILE: &str = "wit/world.wit";
pub const NAME: &str = "plugin";

pub fn derive(capabilities: &Capabilities) -> String {
    let import = |interface| format!("  import triumvir:agent/{interface}@{WIT_VERSION};\n");
    let imports: String = capabilities.interfaces().into_iter().map(import).collect();
    format!(
        "// Written from plugin.toml by `triumvir plugin build`; edits are lost.\n\
         package local:plugin;\n\n\
         world {NAME} {{\n{imports}\n  \
           use triumvir:agent/types@{WIT_VERSION}.{{carrier, report}};\n  \
           export run: func(carrier: carrier) -> result<report, string>;\n\
         }}\n"
    )
}
