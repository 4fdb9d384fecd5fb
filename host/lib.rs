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

mod agents;
mod authoring;
mod bundled;
mod capabilities;
mod checks;
mod ci;
mod cleanup;
mod cli;
mod cluster;
mod config;
mod context;
mod demo;
mod ecosystems;
mod error;
mod events;
mod executors;
mod facade;
mod files;
mod forge;
mod git;
mod hash;
mod merge;
mod model;
mod pattern;
mod pipeline;
mod plan;
mod planner;
mod preflight;
mod proof;
mod records;
mod registry;
mod replay;
mod review;
mod run;
mod runtime;
mod sandbox;
mod session;
mod state;
mod store;
mod team;
mod text;
mod web;
mod work;
mod worker;

#[doc(hidden)]
pub use cli::main;
pub use error::{Error, ErrorKind};
pub use facade::{Answer, Host, Report, RunOptions, init};
pub use records::Outcome;
