//! Writing a plugin: project templates, the SDKs, and the build that makes a project a component.

mod build;
mod c;
pub mod fixture;
mod go;
mod js;
mod new;
mod pack;
mod python;
mod rust;
pub mod sample;
mod supplies;
mod world;

pub use build::{build, built_path};
pub use new::create;
pub use pack::ManifestFile;

use crate::error::Result;

/// The manifest's file in a project.
pub const MANIFEST_FILE: &str = "plugin.toml";

/// A file's path in a project, and its text, which may have gaps such as `{{name}}`.
type File = (&'static str, &'static str);

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
    Js,
    Go,
    C,
}

/// All that is particular to a language.
struct Kit {
    /// The file that marks a project as written in it.
    marker: &'static str,
    /// The command that fetches its build tools.
    setup: &'static str,
    /// What that command does not fetch.
    needs: &'static str,
    /// The command that lints and type-checks a project.
    check: &'static str,
    /// Where the agent goes.
    main: &'static str,
    agents: Agents,
    /// The rest of a new project.
    files: &'static [File],
    /// What goes under `sdk/`, if the language has an SDK.
    sdk: &'static [File],
    /// Gives the component, or a core module that holds its WIT.
    build: fn(&build::Project) -> Result<Vec<u8>>,
}

enum Agents {
    OnSdk {
        author: &'static str,
        reviewer: &'static str,
        worker: &'static str,
    },
    /// With no model loop to build on, there is only a reviewer that goes by rules.
    Rules(&'static str),
}

impl Language {
    fn kit(self) -> &'static Kit {
        match self {
            Self::Rust => &rust::KIT,
            Self::Python => &python::KIT,
            Self::Js => &js::KIT,
            Self::Go => &go::KIT,
            Self::C => &c::KIT,
        }
    }

    /// The command that fetches its build tools.
    pub fn setup(self) -> &'static str {
        self.kit().setup
    }
}

/// Embeds files of one folder here, each to go under `$to` by the same name.
macro_rules! embed {
    ($to:literal, $from:literal, [$($name:literal),+ $(,)?] $(, $more:expr)* $(,)?) => {
        &[$((concat!($to, $name), include_str!(concat!($from, $name)))),+ $(, $more)*]
    };
}
use embed;
