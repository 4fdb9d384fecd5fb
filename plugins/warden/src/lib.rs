//! Checks a claim again, on a clean checkout.

use triumvir_sdk::{Carrier, Host, Report, Status, session::Session};

triumvir_sdk::export_agent!(run);

/// What proof assistants and Rust take in place of the real thing.
const PLACEHOLDERS: &[&str] = &["sorry", "admit", "Admitted", "todo!", "unimplemented!"];

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    // The host's check decides, so a model could add nothing.
    if carrier.extra("proof_check") == Some("rejected") {
        let why = "By rule, no model. The host's check with Lean rejects a proof.";
        return Ok(Report::new(Status::NonCompliant, why));
    }
    if !carrier.grants("model") {
        let (status, why) = by_rule(host, carrier);
        return Ok(Report::new(status, format!("By rule, no model. {why}")));
    }
    let session = Session {
        prompt: include_str!("../prompt.md"),
        statuses: &[Status::Compliant, Status::NonCompliant, Status::Blocked],
        assignment: "Check the claim, then call `finish`.",
    };
    Ok(session.run(host, carrier)?)
}

fn by_rule(host: &impl Host, carrier: &Carrier) -> (Status, String) {
    for file in carrier.host_findings.iter().filter_map(|finding| finding.file.as_ref()) {
        let text = match host.read(file) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => return (Status::Blocked, error.into()),
        };
        for (line, number) in text.lines().zip(1..) {
            let mut words = line.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == '!'));
            if let Some(word) = words.find(|word| PLACEHOLDERS.contains(word)) {
                return (Status::NonCompliant, format!("{file}:{number} has `{word}`."));
            }
        }
    }
    let (status, why) = match carrier.extra("clean_tests") {
        Some("pass") => (Status::Compliant, "The tests pass on a clean checkout."),
        Some("fail") => (Status::NonCompliant, "The tests fail on a clean checkout."),
        _ if carrier.extra("proof_check") == Some("accepted") => {
            (Status::Compliant, "The host's check with Lean accepts the proofs.")
        }
        _ => (Status::Blocked, "No tests ran, so nothing shows that the claim holds."),
    };
    (status, why.into())
}

#[cfg(test)]
mod tests {
    use triumvir_sdk::{Entry, Finding, testing::Bench};

    use super::*;

    #[test]
    fn by_rule_it_accepts_only_passing_tests_and_no_placeholder() {
        for (proof, tests, status) in [
            ("by simp [not_sorry]", "pass", Status::Compliant),
            ("by sorry", "pass", Status::NonCompliant),
            ("by simp", "fail", Status::NonCompliant),
            ("by simp", "not run", Status::Blocked),
        ] {
            let mut bench = Bench::new("read").with_file("A.lean", proof);
            let finding = Finding::new(90, "incomplete-proof", "A gap").at("A.lean", None);
            bench.carrier.host_findings.push(finding);
            bench.carrier.extras.push(Entry { name: "clean_tests".into(), value: tests.into() });
            assert_eq!(run(&bench, &bench.carrier).unwrap().status, status, "{proof}, {tests}");
        }
    }
}
