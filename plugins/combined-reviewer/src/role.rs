//! The role itself. The `external` agent compiles this file too, with a coding CLI as its model.

use triumvir_sdk::{
    Carrier, ChangedFile, Host, Report, Status,
    review::{Reviewer, review},
};

use crate::{quality_reviewer, spec_reviewer::Spec};

pub fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    // The tester's work and the whole branch have no task of their own to be held against.
    match carrier.documents.iter().any(|document| document.kind == "task") {
        true => review(host, carrier, &Both(Spec::of(host, carrier)?)),
        false => quality_reviewer::run(host, carrier),
    }
}

struct Both<'a>(Spec<'a>);

impl Reviewer for Both<'_> {
    const PROMPT: &'static str = concat!(
        include_str!("../prompt.md"),
        "# The spec review\n",
        include_str!("../../spec-reviewer/prompt.md"),
        "\n# The code review\n",
        include_str!("../../quality-reviewer/prompt.md"),
        "\n# Your answer",
        include_str!("../ending.md"),
    );
    const ACCEPT: Status = Status::Approved;
    const REJECT: Status = Status::ChangesRequested;

    fn questions(&self, files: &[ChangedFile]) -> String {
        self.0.questions(files)
    }

    fn without_model(&self, files: &[ChangedFile]) -> Report {
        let mut report = self.0.without_model(files);
        report.status = if report.status == Spec::ACCEPT { Self::ACCEPT } else { Self::REJECT };
        report
    }
}
