//! Has a model edit files and run commands until its task is done.

use triumvir_sdk::session::{Session, WORKER_STATUSES};
use triumvir_sdk::{Carrier, Host, Report};

triumvir_sdk::export_agent!(run);

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let session = Session {
        prompt: carrier.setting("prompt").unwrap_or_default(),
        statuses: WORKER_STATUSES,
        assignment: "Carry out the task, then call `finish`.",
    };
    Ok(session.run(host, carrier)?)
}
