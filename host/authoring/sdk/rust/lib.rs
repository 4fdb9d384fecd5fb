//! What a Triumvir agent is built from: the bindings, a model loop and the review machinery.
//!
//! An agent is a function of a [`Host`] and a [`Carrier`]. It must be deterministic given the
//! host's answers, because resume and replay run it again on the recorded ones.
//!
//! ```
//! use triumvir_sdk::{Carrier, Host, Report, Status};
//!
//! fn run(host: &impl Host, _: &Carrier) -> Result<Report, String> {
//!     let files = host.list_files("")?.paths;
//!     Ok(Report::new(Status::Done, format!("The tree holds {} files.", files.len())))
//! }
//!
//! triumvir_sdk::export_agent!(run);
//! ```
//!
//! Later releases keep what this documentation shows. What it hides serves the built-in agents.

mod carrier;
mod host;
mod report;
mod restricted;
pub mod review;
pub mod session;
#[doc(hidden)]
pub mod team;
#[cfg(not(target_arch = "wasm32"))]
#[doc(hidden)]
pub mod testing;
#[doc(hidden)]
pub mod text;

/// The raw bindings of the `triumvir:agent` world.
#[allow(
    unsafe_code,
    clippy::undocumented_unsafe_blocks,
    reason = "the canonical ABI is raw memory"
)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit/0.1.1",
        world: "agent",
        additional_derives: [PartialEq, Eq],
        pub_export_macro: true,
        export_macro_name: "export_world",
    });
}

pub use bindings::triumvir::agent::{
    exec::{Command, Outcome},
    history::{ChangeKind, ChangedFile},
    mcp::Outcome as ToolOutcome,
    model::{Reply, Stop, Tool, ToolCall, ToolResult},
    types::{Carrier, Change, Document, Entry, Error, Finding, Report, Status},
    workspace::{Hit, Hits, Listing},
};
#[doc(hidden)]
pub use host::Imports;
pub use host::{Conversation, Host};
pub use report::severity;
#[doc(hidden)]
pub use restricted::{without_commands, without_files_or_commands};
/// For the arguments of an [`OwnTool`](session::OwnTool).
pub use serde_json;

/// Makes `fn(&impl Host, &Carrier) -> Result<Report, String>` the component's `run`.
#[macro_export]
macro_rules! export_agent {
    ($run:path) => {
        #[doc(hidden)]
        pub struct ExportedAgent;

        impl $crate::bindings::Guest for ExportedAgent {
            fn run(carrier: $crate::Carrier) -> Result<$crate::Report, String> {
                $run(&$crate::Imports::enter(), &carrier)
            }
        }

        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code, reason = "the canonical ABI is raw memory")]
        const _: () = {
    $crate::bindings::export_world!(ExportedAgent with_types_in $crate::bindings);
        };
    };
}
