//! What the host does for guests: one capability for each interface of `triumvir:agent`.

pub mod acp;
mod briefing;
mod broker;
mod capability;
mod exec;
mod field;
mod gateway;
mod handler;
mod history;
mod http;
mod knowledge;
mod log;
pub mod mcp;
mod model;
mod scheduler;
mod skills;
mod team;
#[cfg(test)]
mod tests;
mod workspace;

use std::sync::LazyLock;

pub use briefing::in_full;
use capability::Capability;
pub use capability::{Caller, Effect, Place};
use handler::Entry;
pub use handler::{Handlers, effect};

use crate::{events::Grant, registry::Descriptor, runtime::Imports};

/// In the order in which a user is asked to consent.
const ALL: &[Entry] = &[
    Entry::of::<briefing::Briefing>(),
    Entry::of::<log::Log>(),
    Entry::of::<field::Field>(),
    Entry::of::<workspace::Workspace>(),
    Entry::of::<history::History>(),
    Entry::of::<exec::Exec>(),
    Entry::of::<acp::Acp>(),
    Entry::of::<model::Model>(),
    Entry::of::<skills::Skills>(),
    Entry::of::<mcp::Mcp>(),
    Entry::of::<http::Http>(),
    Entry::of::<broker::Broker>(),
    Entry::of::<knowledge::Knowledge>(),
    Entry::of::<scheduler::Scheduler>(),
];

/// Whether an agent can message others or share facts. It does so under its task's name, which only
/// one dispatch can have at a time.
pub fn joins_the_team(grant: &Grant) -> bool {
    grant.has(broker::Broker::ABOUT.interface) || grant.has(knowledge::Knowledge::ABOUT.interface)
}

/// The list as data, for the folders below this one.
pub fn imports() -> Imports {
    static CATALOG: LazyLock<Vec<Descriptor>> =
        LazyLock::new(|| ALL.iter().map(|entry| entry.about).collect());
    Imports { catalog: &CATALOG, link: |linker| ALL.iter().try_for_each(|it| (it.link)(linker)) }
}
