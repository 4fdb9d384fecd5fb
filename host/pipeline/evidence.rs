//! What a reviewer is told of the host's own runs.

use crate::{
    events::{Brief, Document, DoubtKind, Finding, Rules, TestResult},
    records::RunView,
    state::Checked,
    text,
};

/// Minor, as it is a question and no defect.
const QUESTION: u8 = 35;
const OUTPUT_BYTES: usize = 3_000;

/// With `must_rule`, this reviewer is the one to say whether a changed expectation was asked for.
pub fn add_evidence(brief: &mut Brief, runs: &[Checked], must_rule: bool) {
    let mut text = String::new();
    for run @ Checked { check, tests } in runs {
        if !tests.is_news() && check != Rules::SUITE {
            continue;
        }
        text += &format!("{}.\n", RunView::of(run).outcome().trim_end_matches('.'));
        if tests.result == TestResult::Excused {
            text += "The change is to blame for no failure there.\n";
        } else if tests.is_red() && !Rules::explains_itself(check) {
            text += &format!("{}\n", text::head_and_tail(&tests.gist, OUTPUT_BYTES));
        }
        for doubt in tests.doubts.iter().filter(|it| it.kind == DoubtKind::ChangedExpectation) {
            brief.host_findings.push(Finding::new(
                QUESTION,
                &doubt.kind.to_string(),
                doubt.text.clone(),
            ));
            brief.extras.extend(must_rule.then(|| ("ruling_needed".into(), doubt.text.clone())));
        }
    }
    if brief.status_from_implementer.as_ref().is_some_and(|claim| claim.expects_red) {
        text += "The author says that the task ends red on purpose.\n";
    }
    let document = Document::new("tests.txt", "tests", "The host's runs on this change", text);
    brief.documents.extend((!runs.is_empty()).then_some(document));
}
