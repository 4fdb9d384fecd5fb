//! Has a model read the repository to answer a question.

use anyhow::Result;

use crate::chat::{READ_TOOLS, converse};
use crate::triumvir::agent::types::{Carrier, Report, Status};

/// Does the task. An error means that there is no verdict.
pub fn work(carrier: &Carrier) -> Result<Report> {
    converse(carrier, &carrier.briefing()?, READ_TOOLS, &[Status::Done])
}
