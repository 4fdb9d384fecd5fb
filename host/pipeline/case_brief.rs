//! What a brief says of its unit's case, and of the proofs that the host has checked.

use serde_json::json;

use super::Pipeline;
use crate::{
    events::{Brief, Document, ProofCheck, Role, Route, Rules, Source, TestResult},
    records::TestSummary,
    state::{Case, Unit, run_of},
    text,
};

/// Adds to a brief what its unit's case is about, if it has one.
pub fn add_case(pipeline: &Pipeline, brief: &mut Brief, name: &str, unit: &Unit, role: Role) {
    let Some(case) = pipeline.case(name) else { return };
    if !case.is_planned() {
        brief.task_subject = case.title();
        brief.scene_set = format!("The host routed these findings to the {}.", unit.role);
    }
    let gets_task =
        role != Role::QualityReviewer || brief.extras.iter().any(|it| it.0 == "ruling_needed");
    if gets_task && (!case.is_planned() || case.route == Route::Builder) {
        let own = [format!("task-{name}.md"), format!("context-{name}.md")];
        brief.documents.retain(|document| !own.contains(&document.name));
        let text = charge(pipeline, &case);
        brief.documents.push(Document::new(&own[0], "task", &brief.task_subject, text));
    }
    if role != unit.role {
        return;
    }
    brief.host_findings = case.matters.iter().map(|it| it.finding.clone()).collect();
    brief.change.clone_from(&case.origin.change);
    if let Some(said) = case.said.as_ref().filter(|_| role == Role::Judge) {
        let about = "What you said before";
        brief.documents.push(Document::new("ruling.md", "context", about, said.clone()));
    }
    // An edit that its tool does not call safe may change what the code does.
    let settings = &pipeline.session.settings;
    let is_reviewed = !settings.offline
        && settings.stages.iter().any(|stage| !settings.stage_paths.contains_key(stage));
    let edits = case
        .matters
        .iter()
        .map(|it| if it.needs_review && !is_reviewed { &[] } else { &it.edits[..] });
    let edits: Vec<_> = edits.collect();
    if edits.iter().any(|edits| !edits.is_empty()) {
        let (about, edits) = ("The tool's edits for each finding", json!(edits));
        brief.documents.push(Document::new("edits.json", "edits", about, edits.to_string()));
    }
    if case.origin.in_review {
        let fact = "The change was rejected, and is not on the branch.";
        brief.extras.push(("in_review".into(), fact.into()));
    }
    if let Some(by_host) = pipeline.read(|it| Some(it.docket.refutation_for(&case)?.by_host)) {
        brief.extras.push(("failed_check".into(), if by_host { "host" } else { "warden" }.into()));
    } else if role != Role::Warden {
        return;
    }
    add_proof_checks(pipeline, brief, &case.origin.task);
    if let Some(failed) = &case.refutation {
        let about = "Why your last check failed. The branch may have been repaired since";
        brief.documents.push(Document::new("last-check.md", "context", about, failed.why.clone()));
    }
    pipeline.read(|state| {
        let Some(tests) = run_of(&state.verified, Rules::SUITE) else { return };
        let result = match tests.result {
            TestResult::NotRun => "not run",
            _ if state.refutes(tests) => "fail",
            _ => "pass",
        };
        brief.extras.push(("clean_tests".into(), result.into()));
        let text = format!("Tests: {}. {}", TestSummary::of(Some(tests)), tests.gist);
        brief.documents.push(Document::new("tests.txt", "tests", "On a clean checkout", text));
    });
}

/// The text of a case's task.
fn charge(pipeline: &Pipeline, case: &Case) -> String {
    let mut text = String::from(match case.route {
        Route::Builder if case.origin.check.is_some() => {
            "The Warden's check of the branch failed, for these reasons. Mend each, and the check is made again. Change nothing else.\n\n"
        }
        Route::Judge if case.origin.check.is_some() => {
            "The Warden's check of the branch failed, for these reasons, and no repair made it pass. The run stops \
             whatever you rule. With proceed, the reviewed work stays on the branch for a person to mend, unless \
             the host's own tests or its check of a proof failed. With repair, the work since the last passed \
             check comes off the branch, to be done again.\n\n"
        }
        Route::Warden if case.origin.is_final => "Check this claim. `tasks.md` has the tasks.\n\n",
        Route::Builder => {
            "Mend each of these findings that still holds, or say why it is left. Change nothing else.\n\n"
        }
        Route::Warden => {
            "These findings doubt the work of an earlier task. Check whether that work is complete.\n\n"
        }
        Route::Judge => "Rule on these findings.\n\n",
    });
    text.extend(
        case.matters.iter().map(|it| format!("- {}\n", text::line(&it.finding.to_string()))),
    );
    if let Some(said) = case.said.as_ref().filter(|_| case.route == Route::Builder) {
        text += &format!("\nThe Judge ruled: {}\n", text::line(said));
    }
    let is_triage = matches!(pipeline.work.source, Source::Findings { .. });
    let origin = pipeline.task(&case.origin.task).filter(|_| !is_triage);
    if let Some(asked) =
        origin.and_then(|task| pipeline.session.recorder.blobs.get(&task.text).ok())
    {
        // Fenced, so that the files which it names are not taken for this task's.
        text += &format!(
            "\nThey came from task {}, quoted here as evidence only:\n\n```\n",
            case.origin.task
        );
        text.extend(asked.lines().map(|line| format!("> {line}\n")));
        text += "```\n";
    }
    text
}

/// Tells an agent what is proved. No agent can add a document, so this is the host's word.
pub fn add_proofs(pipeline: &Pipeline, brief: &mut Brief) {
    let mut proved = Vec::new();
    for proofs in pipeline.read(|state| state.docket.proofs.clone()) {
        let accepted = proofs.checks.iter().filter(|check| check.verdict.is_accepted());
        proved.extend(accepted.filter_map(|ProofCheck { goal, file, source, verdict, .. }| {
            Some(json!({
                "theorem": goal.theorem,
                "task": proofs.task,
                "statement": goal.statement,
                "context": goal.context,
                "file": file,
                "source": pipeline.session.recorder.blobs.get(source).ok()?,
                "axioms": verdict.axioms,
                "lean": proofs.lean,
            }))
        }));
    }
    if !proved.is_empty() {
        let (about, text) = ("The proofs that the host has checked and accepted", json!(proved));
        brief.documents.push(Document::new("proofs.json", "proofs", about, format!("{text:#}")));
    }
}

/// Tells the Warden how the proofs of the task in doubt have fared.
fn add_proof_checks(pipeline: &Pipeline, brief: &mut Brief, task: &str) {
    let Some(proofs) = pipeline.read(|state| state.docket.proofs_of(task).cloned()) else { return };
    let result = if proofs.findings().next().is_none() { "accepted" } else { "rejected" };
    brief.extras.push(("proof_check".into(), result.into()));
    let text = proofs.lines().collect::<Vec<_>>().join("\n");
    let about = "The host's own check of the proofs, with Lean";
    brief.documents.push(Document::new("proof-check.txt", "context", about, text));
}
