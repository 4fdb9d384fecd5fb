//! Triumvir runs a plan through sandboxed WebAssembly agents and hands back a reviewed branch.

mod authoring;
mod bundled;
mod cli;
mod config;
mod demo;
mod error;
mod events;
mod files;
mod git;
mod iteration;
mod model;
mod pattern;
mod plan;
mod project;
mod records;
mod registry;
mod review;
mod runtime;
mod sandbox;
mod store;
mod team;
mod text;
mod web;

pub use cli::main;
pub use error::{Error, ErrorKind};
