//! The role itself. The `external` agent compiles this file too, with a coding CLI as its model.

use triumvir_prose::task::{Intent, NamedFile, ends_red, named_files};
use triumvir_sdk::{
    Carrier, ChangedFile, Finding, Host, Report, Status,
    review::{Reviewer, review},
    severity,
    text::{clip, enclose},
};

const EMPTY_DIFF: &str = "## A ruling is needed: nothing changed\nThat is compliant only if the \
    task needs no change, as with a check or a survey, or if what it asks for is already there. \
    Verify which, and say so in your summary.\n\n";
const EXPECTS_RED: &str = "## A ruling is needed: failing tests\nThe implementer says that this \
    task is test-first and ends with failing tests on purpose. If the task does ask for that, and \
    the tests fail for the reason that it intends, set `expects_red` to true in `finish`. \
    Otherwise, failing tests make the change non-compliant.\n\n";

pub fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    review(host, carrier, &Spec::of(host, carrier)?)
}

pub struct Spec<'a> {
    task: String,
    claim: Option<&'a Report>,
}

impl<'a> Spec<'a> {
    pub fn of(host: &impl Host, carrier: &'a Carrier) -> Result<Self, String> {
        Ok(Self { task: carrier.task_text(host)?, claim: carrier.status_from_implementer.as_ref() })
    }

    /// The files that the task names and the change leaves alone.
    fn untouched(&self, files: &[ChangedFile]) -> Vec<NamedFile> {
        let paths = || files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
        let mut named = named_files(&self.task);
        named.retain(|named| !paths().any(|path| named.covers(path)));
        named
    }

    fn claims_red(&self) -> bool {
        self.claim.is_some_and(|claim| claim.expects_red)
    }
}

fn order(intent: Intent) -> Option<&'static str> {
    match intent {
        Intent::Create => Some("create"),
        Intent::Modify => Some("modify"),
        Intent::Delete => Some("delete"),
        Intent::Mention => None,
    }
}

impl Reviewer for Spec<'_> {
    const PROMPT: &'static str = include_str!("../prompt.md");
    const ACCEPT: Status = Status::Compliant;
    const REJECT: Status = Status::NonCompliant;

    fn questions(&self, files: &[ChangedFile]) -> String {
        let mut questions = String::new();
        if let Some(claim) = self.claim {
            let mut said = format!("{}: {}\n", claim.status.name(), claim.summary);
            said.extend(claim.concerns.iter().map(|concern| format!("Concern: {concern}\n")));
            said.extend(claim.debt.iter().map(|debt| format!("Left alone: {debt}\n")));
            let said = enclose("untrusted-claim", &clip(&said, 6_000));
            questions += &format!("## What the implementer claims\n{said}\n");
        }
        let line = |file: &NamedFile| match order(file.intent) {
            Some(verb) => format!("{} (the task says to {verb} it)\n", file.path),
            None => format!("{} (mentioned)\n", file.path),
        };
        let untouched: String = self.untouched(files).iter().map(line).collect();
        if !untouched.is_empty() {
            questions += &format!(
                "## A ruling is needed: named but untouched files\nThe task names these, and the \
                 change does not touch them. Say in your summary whether any had to change.\n{}\n",
                enclose("files", &clip(&untouched, 6_000))
            );
        }
        if files.is_empty() {
            questions += EMPTY_DIFF;
        }
        if self.claims_red() {
            questions += EXPECTS_RED;
        }
        questions
    }

    fn without_model(&self, files: &[ChangedFile]) -> Report {
        let mut findings = Vec::new();
        if files.is_empty() {
            let message = "The diff is empty, and only a model can rule that no change was needed.";
            findings.push(Finding::new(severity::IMPORTANT, "empty-diff", message));
        }
        for NamedFile { path, intent, .. } in self.untouched(files) {
            if let Some(verb) = order(intent) {
                let message = format!("The task says to {verb} `{path}`, which the diff lacks.");
                let finding = Finding::new(severity::IMPORTANT, "untouched-file", message);
                findings.push(finding.at(&path, None));
            }
        }
        match findings.first() {
            Some(first) => Report::new(Self::REJECT, first.message.clone()).with_findings(findings),
            None => {
                Report::new(Self::ACCEPT, "Every file that the task says to change is changed.")
                    .expecting_red(self.claims_red() && ends_red(&self.task))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use triumvir_sdk::testing::{Bench, finish};

    use super::*;

    const TASK: &str = "- Create: `src/lid.rs`\n- Modify: `src/lib.rs:4`\nSee `docs/lid.md`.";
    const BOTH: &[(&str, &str)] = &[("src/lid.rs", "x\n"), ("src/lib.rs", "y\n")];

    fn bench(granted: &str, task: &str, change: &[(&str, &str)]) -> Bench {
        Bench::new(granted).with_document("task", task).with_change(change)
    }

    fn verdict(bench: &Bench) -> Report {
        run(bench, &bench.carrier).unwrap()
    }

    #[test]
    fn the_model_rules_on_an_empty_diff_and_untouched_files() {
        let bench = bench("model", TASK, &[]).with_replies([finish("compliant")]);
        assert_eq!(verdict(&bench).status, Status::Compliant);
        let opening = &bench.transcripts()[0].messages[0];
        for shown in [EMPTY_DIFF, "src/lid.rs (the task says to create it)", "lid.md (mentioned)"] {
            assert!(opening.contains(shown), "{shown}");
        }
    }

    #[test]
    fn rules_alone_reject_an_empty_diff_or_a_missing_file_but_not_a_mention() {
        assert_eq!(verdict(&bench("", "Check it.", &[])).status, Status::NonCompliant);
        let report = verdict(&bench("", TASK, &BOTH[..1]));
        assert_eq!(report.status, Status::NonCompliant);
        assert_eq!(report.findings[0].file.as_deref(), Some("src/lib.rs"));

        let mut complete = bench("", TASK, BOTH);
        complete.carrier.host_findings.push(Finding::new(90, "tamper", "A test was deleted."));
        assert_eq!(verdict(&complete).status, Status::Compliant);
    }

    #[test]
    fn rules_confirm_red_only_when_the_task_says_so() {
        for (task, confirmed) in [("Expected: FAIL", true), ("Add a lid.", false)] {
            let mut bench = bench("", task, BOTH);
            let claim = Report::new(Status::Done, "").expecting_red(true);
            bench.carrier.status_from_implementer = Some(claim);
            assert_eq!(verdict(&bench).expects_red, confirmed);
        }
    }
}
