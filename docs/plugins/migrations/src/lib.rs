//! Holds a change's SQL migrations against rules, then has a model compare them with the code.

mod rules;

use regex_lite::Regex;
use triumvir_sdk::review::{Review, changed_files, verdict};
use triumvir_sdk::{Carrier, ChangeKind, Finding, Host, Report};

triumvir_sdk::export_agent!(run);

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let paths = Regex::new(carrier.setting("paths").unwrap_or_default())
        .map_err(|why| format!("the setting `paths` is not a regular expression: {why}"))?;
    let mut files = changed_files(host, carrier)?;
    files.retain(|file| {
        paths.is_match(&file.path) || file.old_path.iter().any(|old| paths.is_match(old))
    });
    if files.is_empty() {
        return Ok(verdict(carrier, "The change touches no migration.", vec![]));
    }

    let mut findings = Vec::new();
    for file in files {
        let existed = file.old_path.as_ref().is_none_or(|old| paths.is_match(old));
        if file.kind != ChangeKind::Added && existed {
            let message = "This migration is already in the base, so databases may have run it.";
            let finding = Finding::new(70, "rewritten-migration", message).at(&file.path, None);
            findings.push(finding.suggesting("Leave it as it was, and add a new one."));
        } else if !file.path.ends_with("down.sql") {
            let sql = host.read(&file.path)?;
            findings.extend(rules::check(&file.path, &String::from_utf8_lossy(&sql)));
        }
    }
    Review::new(include_str!("../prompt.md"))
        .with_findings(findings)
        .run(host, carrier)
}
