//! The coding agent: carries out one task with a model, a shell and file tools.

mod role;

use triumvir_sdk::{Carrier, Host, Report, team::Team};

triumvir_sdk::export_agent!(run);

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    role::run(host, carrier, &Team::default().with_mail(carrier).with_notes(carrier))
}
