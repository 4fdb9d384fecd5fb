//! Fills a role with a coding CLI. The built-in agents' own code runs, with the CLI as its model, so
//! prompts, rules and the reading of verdicts are the same as theirs.

mod acp;
mod cli;
#[path = "../../combined-reviewer/src/role.rs"]
mod combined_reviewer;
#[path = "../../implementer/src/role.rs"]
mod implementer;
#[path = "../../quality-reviewer/src/role.rs"]
mod quality_reviewer;
mod relay;
#[path = "../../spec-reviewer/src/role.rs"]
mod spec_reviewer;
#[path = "../../tester/src/role.rs"]
mod tester;

use triumvir_sdk::{
    Carrier, Host, Report,
    session::{REFERENCE, SKILLS},
    team::Team,
};

use crate::relay::{Driver, Relay};

triumvir_sdk::export_agent!(run);

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let relay = Relay::new(host, carrier)?;
    let model = &relay;
    let mut carrier = carrier.clone();
    carrier.granted.push("model".into());
    if let Driver::Runs(_) = relay.driver {
        carrier.documents.retain(|document| document.kind != SKILLS);
    }
    // Not every CLI can ask for a document.
    let named = carrier.documents.iter_mut().filter(|document| document.kind == REFERENCE);
    named.for_each(|document| document.kind = "context".into());
    let report = match carrier.role.as_str() {
        "spec-reviewer" => spec_reviewer::run(&model, &carrier),
        "quality-reviewer" | "reviewer" => quality_reviewer::run(&model, &carrier),
        "combined-reviewer" => combined_reviewer::run(&model, &carrier),
        "tester" => tester::run(&model, &carrier, &Team::default()),
        _ => implementer::run(&model, &carrier, &Team::default()),
    };
    Ok(report?.with_concerns(relay.concerns.take()))
}
