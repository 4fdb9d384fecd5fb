//! Who fills each role: plugins, their grants, their settings and their models.

mod external;
mod models;
pub mod plugins;
pub mod posts;
mod roster;

use std::sync::Arc;

use crate::{
    events::{Grant, Identity},
    model,
    registry::Plugin,
    runtime::{Compiled, Scope},
};
pub use external::External;
pub use roster::Roster;

pub struct LoadedAgent {
    pub identity: Identity,
    pub plugin: Plugin,
    pub compiled: Compiled,
    pub grant: Grant,
    pub scope: Scope,
    pub client: Option<Arc<model::Client>>,
    pub instructions: Option<String>,
    pub settings: Vec<(String, String)>,
    pub external: Option<External>,
}

/// What an agent is wanted for, where its name does not say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Post {
    Task,
    Stage,
}
