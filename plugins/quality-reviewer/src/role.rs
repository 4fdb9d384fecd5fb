//! The role itself. The `external` agent compiles this file too, with a coding CLI as its model.

use triumvir_sdk::{
    Carrier, ChangedFile, Host, Report, Status,
    review::{Reviewer, review},
};

pub fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    review(host, carrier, &Quality)
}

struct Quality;

impl Reviewer for Quality {
    const PROMPT: &'static str = include_str!("../prompt.md");
    const ACCEPT: Status = Status::Approved;
    const REJECT: Status = Status::ChangesRequested;

    fn questions(&self, files: &[ChangedFile]) -> String {
        let note = "Whether this task needed a change is not your question.\n\n";
        if files.is_empty() { note.to_owned() } else { String::new() }
    }

    fn without_model(&self, _: &[ChangedFile]) -> Report {
        Report::new(
            Status::Approved,
            "The change adds no conflict marker and no known kind of key.",
        )
    }
}

#[cfg(test)]
mod tests {
    use triumvir_sdk::testing::{Bench, finish};

    use super::*;

    #[test]
    fn it_does_not_hear_the_authors_claim_or_take_another_roles_status() {
        let mut bench = Bench::new("model")
            .with_change(&[("a.rs", "x\n")])
            .with_replies([finish("compliant"), finish("changes_requested")]);
        bench.carrier.status_from_implementer = Some(Report::new(Status::Done, "flawless"));
        assert_eq!(run(&bench, &bench.carrier).unwrap().status, Status::ChangesRequested);
        assert!(!bench.transcripts()[0].messages[0].contains("flawless"));
    }

    #[test]
    fn without_a_model_it_says_so() {
        let bench = Bench::new("").with_change(&[("a.rs", "x\n")]);
        let report = run(&bench, &bench.carrier).unwrap();
        assert!(report.status == Status::Approved && report.summary.starts_with("Rules only"));
    }
}
