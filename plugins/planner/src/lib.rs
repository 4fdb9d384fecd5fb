//! Drafts a plan from an idea or an issue.

mod draft;
mod tools;

use draft::Draft;
use tools::{Ask, WritePlan};
use triumvir_sdk::{
    Carrier, Entry, Host, Report, Status,
    session::{OwnTool, Session},
};

triumvir_sdk::export_agent!(run);

const STATUSES: &[Status] = &[Status::Done, Status::Blocked];
const ASSIGNMENT: &str = "Explore the repository, then call `write_plan` and `finish`.";

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    if !carrier.grants("model") {
        let issue = carrier.texts(host, "issue")?.pop();
        let draft = Draft::by_rule(&issue.map_or_else(|| carrier.task_text(host), Ok)?);
        return Ok(with_plan(Report::new(Status::Done, "By rule, with no model."), Some(draft)));
    }
    let (write, ask) = (WritePlan::default(), Ask::default());
    let mut tools: Vec<&dyn OwnTool> = vec![&write];
    if carrier.extra("may_ask").is_some() {
        tools.push(&ask);
    }
    let session = Session {
        prompt: include_str!("../prompt.md"),
        statuses: STATUSES,
        assignment: ASSIGNMENT,
    };
    let report = session.run_with(&triumvir_sdk::without_commands(host), carrier, &tools)?;
    Ok(with_plan(report, write.draft.take()))
}

/// The host sends a report that has no plan back.
fn with_plan(mut report: Report, draft: Option<Draft>) -> Report {
    if let Some(draft) = draft.filter(|_| report.status == Status::Done) {
        report.outputs.push(Entry { name: "plan".into(), value: draft.markdown() });
        report.concerns = draft.assumptions;
    }
    report
}
