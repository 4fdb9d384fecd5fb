//! Has a model edit files and run commands until its task is done.

use anyhow::Result;

use crate::chat::{READ_TOOLS, Tool, converse};
use crate::triumvir::agent::types::{Carrier, Report, Status};
use crate::triumvir::agent::{exec, workspace};

const WRITE_TOOLS: &[Tool] = &[
    Tool {
        name: "write_file",
        description: "Creates or replaces a file.",
        parameters: &["path", "contents"],
        run: |values| {
            workspace::write(values[0], values[1].as_bytes())?;
            Ok(format!("wrote {}", values[0]))
        },
    },
    Tool {
        name: "bash",
        description: "Runs a command in the repository, with no network.",
        parameters: &["command"],
        run: |values| {
            let outcome = exec::run(&exec::Command {
                script: values[0].into(),
                stdin: None,
                timeout_seconds: None,
            })?;
            let (output, status) = (outcome.output, outcome.status);
            let limit = outcome.stopped_by.unwrap_or_default();
            Ok(format!("{output}\n[exit status {status}] {limit}"))
        },
    },
];

/// Does the task. An error means that there is no verdict.
pub fn work(carrier: &Carrier) -> Result<Report> {
    let tools = [READ_TOOLS, WRITE_TOOLS].concat();
    let answers = [Status::Done, Status::DoneWithConcerns];
    converse(carrier, &carrier.briefing()?, &tools, &answers)
}
