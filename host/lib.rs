//! Triumvir runs a plan through sandboxed WebAssembly agents and hands back a reviewed branch.
//!
//! This library is the `triumvir` command without its printing. It reads the same configuration,
//! and the command can show, resume and merge the iterations that it makes.
//!
//! ```no_run
//! fn main() -> Result<(), triumvir::Error> {
//!     triumvir::init();
//!     let host = triumvir::Host::open(".")?;
//!     println!("{}", host.dispatch("echo", "Hello")?.summary());
//!
//!     let report = host.run("plan.md", triumvir::RunOptions::default().iter("lids"))?;
//!     if report.outcome() == triumvir::Outcome::Done {
//!         println!("{} is ready to merge", report.branch());
//!     }
//!     Ok(())
//! }
//! ```

#![warn(missing_docs)]

mod authoring;
mod bundled;
mod cli;
mod cluster;
mod config;
mod demo;
mod ecosystems;
mod error;
mod events;
mod facade;
mod files;
mod gate;
mod git;
mod inputs;
mod iteration;
mod model;
mod pattern;
mod plan;
mod proof;
mod records;
mod registry;
mod review;
mod runtime;
mod sandbox;
mod state;
mod store;
mod team;
mod text;
mod web;

#[doc(hidden)]
pub use cli::main;
pub use error::{Error, ErrorKind};
pub use facade::{Answer, Host, Report, RunOptions, init};
pub use records::Outcome;
