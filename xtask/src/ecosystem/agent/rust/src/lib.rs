//! Runs the template for its role, or the model loop with a tool of its own.

mod implementer;
mod reviewer;
mod worker;

use std::cell::Cell;

use triumvir_sdk::review::{Review, added_lines};
use triumvir_sdk::serde_json::Value;
use triumvir_sdk::session::{OwnTool, Session, WORKER_STATUSES};
use triumvir_sdk::{Carrier, Finding, Host, Report, Status, Tool};

triumvir_sdk::export_agent!(run);

struct Shout(Cell<bool>);

impl OwnTool for Shout {
    fn describe(&self) -> Tool {
        Tool {
            name: "shout".into(),
            description: "Says it louder.".into(),
            schema: r#"{"type":"object","properties":{"query":{"type":"string"}}}"#.into(),
        }
    }

    fn call(&self, arguments: &Value) -> Result<String, String> {
        let query = arguments["query"].as_str().ok_or("Say something.")?;
        self.0.set(query == "stop");
        Ok(query.to_uppercase())
    }

    fn conclusion(&self) -> Option<Report> {
        self.0.get().then(|| Report::new(Status::Done, "Stopped."))
    }
}

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let tools: &[&dyn OwnTool] = &[&Shout(Cell::new(false))];
    match (carrier.setting("way"), carrier.role.as_str()) {
        (Some("template"), "implementer") => implementer::run(host, carrier),
        (Some("template"), "worker") => worker::run(host, carrier),
        (Some("template"), _) => reviewer::run(host, carrier),
        (_, "implementer") => {
            let session = Session {
                prompt: "Work.",
                statuses: WORKER_STATUSES,
                assignment: &carrier.task_text(host)?,
            };
            Ok(session.run_with(host, carrier, tools)?)
        }
        _ => {
            let mut lines = added_lines(host, carrier)?;
            lines.retain(|line| line.text.contains("odd"));
            let findings = lines
                .iter()
                .map(|it| Finding::new(10, "odd", &it.text).at(&it.file, Some(it.number)));
            let review = Review::new("Review.").with_findings(findings.collect());
            review.with_tools(tools).run(host, carrier)
        }
    }
}
