//! Turns what the caller gives into tasks: plans, workflows, red tests and findings.

mod closing;
pub mod findings;
mod guidance;
mod habits;
pub mod input;
pub mod inputs;
mod loaded;
mod obligations;
mod params;
mod plans;
mod skills;
mod standing;
mod workflow;

pub use closing::{closed_by, closing_line};
pub use findings::read_findings;
pub use guidance::Guidance;
pub use habits::{Habits, usual_subject};
pub use input::Input;
pub use loaded::id_from;
pub use plans::{keep_ids, read_plan};
pub use skills::Skills;
pub use standing::standing;
pub use workflow::{Workflow, read_workflow, title_of};
