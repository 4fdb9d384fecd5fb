//! The role itself. The `external` agent compiles this file too, with a coding CLI as its model.

use triumvir_sdk::{
    Carrier, ChangedFile, Host, Report, Status,
    review::{Reviewer, review},
    text::{clip, enclose},
};

const WHOLE_BRANCH: &str = "## The whole branch\nEach task was reviewed alone, and you are the first \
    to see them together, with the plan. This time the plan is your measure too. Look for what no \
    single review could see: parts that do not fit or are never called, something that the plan \
    asks of the finished tasks and none did, the same thing written twice, and leftovers of an \
    earlier task. Each important finding goes to a repair, so name its file.\n\n";

pub fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    review(host, carrier, &Quality(carrier))
}

struct Quality<'a>(&'a Carrier);

impl Reviewer for Quality<'_> {
    const PROMPT: &'static str = include_str!("../prompt.md");
    const ACCEPT: Status = Status::Approved;
    const REJECT: Status = Status::ChangesRequested;

    fn questions(&self, files: &[ChangedFile]) -> String {
        let (Self(carrier), mut questions) = (self, String::new());
        if files.is_empty() {
            questions += "Whether this task needed a change is not your question.\n\n";
        }
        if carrier.mode == "whole_branch" {
            questions += WHOLE_BRANCH;
        }
        // A first look is not coloured by what the author thinks of the work.
        if let Some(reply) =
            carrier.status_from_implementer.as_ref().filter(|_| carrier.attempt > 1)
        {
            let said = [&reply.summary].into_iter().chain(&reply.concerns).map(String::as_str);
            questions += &format!(
                "## The author's reply\nIt may say that a finding was mistaken. Check its evidence.\n{}\n",
                enclose("untrusted-claim", &clip(&Vec::from_iter(said).join("\n"), 6_000))
            );
        }
        questions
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
