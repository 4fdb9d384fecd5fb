//! Writing a plugin: project templates, and the build that turns a project into a component.

mod build;
pub mod fixture;
mod new;
pub mod sample;
mod world;

pub use build::{build, built_path};
pub use new::create;

/// The manifest's file in a project.
const MANIFEST_FILE: &str = "plugin.toml";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
    Js,
}

impl Language {
    /// The file that marks a project as written in this language.
    fn marker(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "pyproject.toml",
            Self::Js => "package.json",
        }
    }

    /// The command that fetches its build tools.
    pub fn setup(self) -> &'static str {
        match self {
            Self::Rust => "rustup target add wasm32-unknown-unknown",
            Self::Python => "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
            Self::Js => "npm install",
        }
    }
}
