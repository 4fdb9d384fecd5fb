//! Has a model read the repository to answer a question.

use triumvir_sdk::session::{Session, WORKER_STATUSES};
use triumvir_sdk::{Carrier, Host, Report};

triumvir_sdk::export_agent!(run);

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let session = Session {
        prompt: carrier.setting("prompt").unwrap_or_default(),
        statuses: WORKER_STATUSES,
        assignment: "Answer the question in the summary of `finish`.",
    };
    Ok(session.run(host, carrier)?)
}
