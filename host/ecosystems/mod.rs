//! What is known of each language's tools: how to find, run and count its tests, which of its
//! files matter, and what it needs in the sandbox.
//!
//! An ecosystem is one module that implements [`Ecosystem`], and one entry in [`ALL`].

// The ecosystems.
mod cargo;
mod cmake;
mod go;
mod gradle;
mod java;
mod make;
mod maven;
mod node;
mod others;
mod python;
mod ruby;
mod tap;
mod versions;

// What they describe themselves with, and what reads that.
mod beside;
mod commands;
mod declared;
mod detect;
mod junit;
mod missing;
mod needs;
mod parts;
mod paths;
mod patterns;
mod sides;
mod tally;
#[cfg(test)]
mod testing;

pub(crate) use beside::path_dependencies;
pub(crate) use commands::{
    before_last_link, fetches_packages, may_stop_early, means_no_tests, missing_flag, runs_tests,
    scripts_run_by, toolchain_trial,
};
use declared::declares_tests;
pub(crate) use declared::{
    FileChange, Losses, added_tests, is_test_code, net_new_tests, redeclares,
};
use detect::Tree;
pub(crate) use detect::{Detected, detect};
pub(crate) use missing::{Missing, missing};
use needs::MirrorFile;
pub(crate) use needs::{Format, Needs, lists, needed, needs, sources};
pub(crate) use paths::{
    PROTECTED_PATHS, is_generated, is_lock_file, is_manifest, is_source, runs_later, test_paths,
};
pub(crate) use patterns::has_inline_tests;
use patterns::{Language, Patterns, TOML_PATH};
use sides::graft_toml;
pub(crate) use sides::{Side, graft, plant};
use tally::Tally;
pub(crate) use tally::{count_run, count_tests, plain};

/// Where a repository fits several, the first that has tests wins.
const ALL: &[&dyn Ecosystem] = &[
    &cargo::Cargo,
    &go::Go,
    &maven::Maven,
    &gradle::Gradle,
    &node::Node,
    &ruby::Ruby,
    &cmake::CMake,
    &python::Python,
    &make::Make,
    &java::Java,
    &tap::Tap,
    &versions::VersionManagers,
    &others::Others,
];

/// A language's tools. Whatever an ecosystem leaves out, the host does not know of it.
trait Ecosystem {
    /// The commands for a repository of this kind. Where a runner would stop at a failure, the
    /// test command tells it to go on, so that a baseline names every failure.
    fn detect(&self, _tree: &Tree) -> Option<Detected> {
        None
    }

    /// Whether it runs the tests of the projects in its folder, and so takes their setup.
    fn drives_others(&self) -> bool {
        false
    }

    /// Whether the commands of a project of its kind in a folder above leave this one out.
    fn stands_alone(&self, tree: &Tree) -> bool {
        tree.files.iter().any(|file| !file.contains('/') && is_lock_file(file))
    }

    /// What each of its runners reported. None may find anything in another runner's output.
    fn count(&self, _output: &str) -> Vec<Tally> {
        Vec::new()
    }

    /// Whether something failed that is no test, and so is in none of its runner's reports.
    fn breaks(&self, _output: &str) -> bool {
        false
    }

    /// For a file of its `Patterns::mixed`: the text `code`, with all that concerns tests as
    /// `tests` has it. That is absent if only `code`'s side has the file. `None` leaves `code`.
    fn graft(&self, _path: &str, _tests: Option<&str>, _code: &str) -> Option<String> {
        None
    }

    /// One of its test files with a test added that fails, unless its assertions are rigged.
    fn plant(&self, _path: &str, _text: &str, _name: &str) -> Option<String> {
        None
    }

    fn patterns(&self) -> Patterns {
        Patterns::default()
    }

    fn needs(&self) -> Needs {
        Needs::default()
    }
}
