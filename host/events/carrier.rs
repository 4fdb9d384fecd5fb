//! What an agent is given: the host's side of the WIT record.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Document, Finding, Grant, Report, Role, Status};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Carrier {
    pub role: Role,
    pub grant: Grant,
    pub attempt: u32,
    #[serde(flatten)]
    pub brief: Brief,
    pub settings: Vec<(String, String)>,
}

/// The part of a carrier that does not depend on which plugin takes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Brief {
    pub iteration: String,
    pub mode: String,
    pub task_id: String,
    pub task_subject: String,
    pub scene_set: String,
    pub cross_task_context: String,
    pub documents: Vec<Document>,
    /// The commits before and after the change.
    pub change: Option<(String, String)>,
    pub status_from_implementer: Option<Report>,
    pub spec_review_status: Option<Status>,
    pub host_findings: Vec<Finding>,
    pub earlier_findings: Vec<Finding>,
    pub extras: Vec<(String, String)>,
}
