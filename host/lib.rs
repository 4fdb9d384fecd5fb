//! Triumvir runs a plan through sandboxed WebAssembly agents and hands back a reviewed branch.

mod authoring;
mod bundled;
mod cli;
mod error;
mod git;
mod model;
mod pattern;
mod plan;
mod project;
mod registry;
mod sandbox;
mod team;
mod web;

pub use cli::main;
pub use error::{Error, ErrorKind};
