//! Who fills each role: plugins, their grants, their settings and their models.

mod external;
mod posts;
mod roster;

pub use external::External;
pub use roster::{Member, Post, Roster};
