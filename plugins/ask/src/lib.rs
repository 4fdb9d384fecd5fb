//! Answers a question about the repository, with files and lines that the host checks.

mod words;

use triumvir_sdk::{Carrier, Entry, Host, Report, Status, session::Session};

triumvir_sdk::export_agent!(run);

const STATUSES: &[Status] = &[Status::Done, Status::DoneWithConcerns, Status::Blocked];
const ASSIGNMENT: &str = "The task is the question. Find the answer, then call `finish`.";

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let host = &triumvir_sdk::without_commands(host);
    let prompt = include_str!("../prompt.md");
    let mut report = match carrier.grants("model") {
        true => {
            Session { prompt, statuses: STATUSES, assignment: ASSIGNMENT }.run(host, carrier)?
        }
        false => words::search(host, &carrier.task_text(host)?)?,
    };
    report.outputs.push(Entry { name: "check".into(), value: "places".into() });
    Ok(report)
}
