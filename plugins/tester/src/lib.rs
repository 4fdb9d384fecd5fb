//! Adds end-to-end tests for what an iteration shipped.

mod role;

use triumvir_sdk::{Carrier, Host, Report, team::Team};

triumvir_sdk::export_agent!(run);

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    role::run(host, carrier, &Team::default().with_notes(carrier))
}
