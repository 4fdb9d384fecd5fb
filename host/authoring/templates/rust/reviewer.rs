//! Checks a change against fixed rules, then has a model read it.

use triumvir_sdk::review::{Review, added_lines};
use triumvir_sdk::{Carrier, Finding, Host, Report};

triumvir_sdk::export_agent!(run);

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let setting = |name| carrier.setting(name).unwrap_or_default();
    let mut findings = Vec::new();
    for line in added_lines(host, carrier)? {
        let is_added = |text: &&str| !text.is_empty() && line.text.contains(text);
        for text in setting("forbidden").lines().filter(is_added) {
            let finding = Finding::new(70, "forbidden", format!("The change adds `{text}`."));
            findings.push(finding.at(&line.file, Some(line.number)));
        }
    }
    let review = Review::new(setting("prompt")).with_findings(findings);
    review.run(host, carrier)
}
