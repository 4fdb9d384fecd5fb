//! What each agent is told. Documents that every task shares come first, so a provider can cache them.

use std::collections::{BTreeSet, HashSet};

use super::{
    Pipeline, add_evidence,
    case_brief::{add_case, add_proofs},
    handover::earlier_agents,
};
use crate::{
    events::{
        BRANCH_REVIEW, Brief, Cause, Document, NamedCommand, Role, Rules, Source, Status, Steer,
        TESTER_TASK, Task,
    },
    review::Step,
    state::{State, Unit},
    text,
};

const RECENT_TASKS: usize = 20;
const NAMED_NEEDS: usize = 20;

pub fn brief(pipeline: &Pipeline, name: &str, unit: &Unit, role: Role) -> Brief {
    let stage = unit.review.stage();
    let (reviewing, must_rule) =
        (stage.is_some(), stage.is_some_and(|it| unit.review.must_rule(it)));
    // A review, and the repair after it, are about the whole group.
    let whole = reviewing || unit.commits.len() == unit.tasks.len();
    let ids = if whole { unit.tasks.clone() } else { vec![unit.task().into()] };
    let tasks: Vec<&Task> = ids.iter().filter_map(|id| pipeline.task(id)).collect();
    let titles: Vec<_> = tasks.iter().map(|task| task.title.as_str()).collect();
    let mut brief = Brief {
        iteration: pipeline.session.id.to_string(),
        mode: match name {
            TESTER_TASK => "e2e_after_iter",
            BRANCH_REVIEW => "whole_branch",
            _ => pipeline.work.source.mode(),
        }
        .into(),
        task_id: ids.join(", "),
        task_subject: match name {
            TESTER_TASK => format!("End-to-end tests for: {}", pipeline.work.title),
            BRANCH_REVIEW => format!("The whole branch for: {}", pipeline.work.title),
            _ => titles.join("; "),
        },
        scene_set: scene(pipeline, &tasks),
        documents: pipeline.work.documents.clone(),
        host_findings: unit.host_findings(),
        ..Brief::default()
    };
    // A stage's first look is a full review, whatever another stage has found before.
    if stage.is_none_or(|stage| unit.review.has_looked(stage)) {
        brief.earlier_findings.clone_from(&unit.review.earlier_findings);
    }
    if !(reviewing && role == Role::QualityReviewer) || must_rule {
        let is_inline = name == BRANCH_REVIEW || !unit.review.questions().is_empty();
        brief.documents.extend(pipeline.work.wider.iter().map(|whole| match is_inline {
            true => whole.clone(),
            false => Document { kind: "reference".into(), ..whole.clone() },
        }));
        brief.documents.extend(task_documents(&tasks));
        let names: BTreeSet<_> = tasks.iter().flat_map(|task| &task.inputs).collect();
        let inputs = names.into_iter().filter_map(|name| pipeline.work.inputs.get(name));
        brief.documents.extend(inputs.flat_map(|inputs| &inputs.documents).cloned());
    }
    let with = tasks.iter().flat_map(|task| &task.with);
    brief.extras.extend(with.map(|(name, value)| (format!("with.{name}"), value.clone())));
    if let Source::Mini { red_test, cause, constraint } = &pipeline.work.source {
        let facts =
            [("red_test_path", red_test), ("cause_summary", cause), ("constraint", constraint)];
        brief.extras.extend(facts.map(|(name, value)| (name.into(), value.clone())));
    }
    if role == Role::Tester {
        let patterns = pipeline.session.project().test_paths.patterns().join("\n");
        brief.extras.push(("test_paths".into(), patterns));
    }
    let is_workflow = matches!(pipeline.work.source, Source::Workflow { .. });
    let informed = tasks.iter().filter(|task| is_workflow || task.parent.is_some());
    let needs: Vec<_> = informed.flat_map(|task| pipeline.tasks.needs(task)).collect();
    pipeline.read(|state| {
        brief.cross_task_context = so_far(state, unit);
        brief.documents.extend(results(state, unit, &needs));
        brief.documents.extend(answers(state, &ids));
        brief.documents.extend(steers(state, name, unit));
        if reviewing {
            add_for_reviewer(&mut brief, unit, must_rule);
        } else if name == BRANCH_REVIEW {
            brief.change = Some((state.start.clone(), state.head.clone()));
        } else {
            add_for_author(&mut brief, state, name, unit);
        }
    });
    let checks_all = pipeline.case(name).is_some_and(|case| case.origin.is_final);
    if !reviewing
        && (name == TESTER_TASK
            || checks_all
            || (name == BRANCH_REVIEW && pipeline.work.wider.is_empty()))
    {
        brief.documents.push(finished_tasks(pipeline));
    }
    add_proofs(pipeline, &mut brief);
    add_case(pipeline, &mut brief, name, unit, role);
    if !unit.review.questions().is_empty() {
        brief.documents.push(questions(unit.review.questions()));
    }
    brief
}

fn scene(pipeline: &Pipeline, tasks: &[&Task]) -> String {
    let (title, total) = (&pipeline.work.title, pipeline.tasks.count());
    let Some((task, position)) =
        tasks.first().and_then(|task| Some((task, pipeline.tasks.position(&task.id)?)))
    else {
        let done: Vec<_> =
            pipeline.read(|it| it.completed().map(|done| done.task.clone()).collect());
        return format!(
            "This run of \"{title}\" has finished its tasks: {}.",
            text::short(&done.join(", "), 2_000)
        );
    };
    let mut scene = format!("This is task {} of {total} in \"{title}\".", position + 1);
    scene.extend(task.phase.iter().map(|phase| format!(" It belongs to \"{phase}\".")));
    if !task.needs.is_empty() {
        scene += &format!(
            " It comes after {}.",
            task.needs[..task.needs.len().min(NAMED_NEEDS)].join(", ")
        );
    }
    let last = tasks.last().and_then(|task| pipeline.tasks.position(&task.id)).unwrap_or(position);
    let next = pipeline.tasks.at(last + 1);
    scene.extend(
        next.map(|next| format!(" Task {} (\"{}\") is separate work.", next.id, next.title)),
    );
    scene
}

fn task_documents(tasks: &[&Task]) -> Vec<Document> {
    let mut contexts: Vec<_> =
        tasks.iter().filter_map(|task| Some((&task.id, task.context.as_ref()?))).collect();
    contexts.dedup_by_key(|(_, text)| *text);
    let about = "The text of the task's phase and parent items";
    let contexts = contexts.into_iter().map(|(id, text)| {
        Document::of(&format!("context-{id}.md"), "context", about, text.clone())
    });
    let texts = tasks.iter().map(|task| {
        Document::of(&format!("task-{}.md", task.id), "task", &task.title, task.text.clone())
    });
    contexts.chain(texts).collect()
}

/// What the tasks on the branch asked for.
fn finished_tasks(pipeline: &Pipeline) -> Document {
    let on_branch = |task: &&Task| {
        pipeline.read(|it| it.finished(&task.id).is_some_and(|it| it.commit.is_some()))
    };
    let texts = pipeline.tasks.iter().filter(on_branch).map(|task| {
        let text = pipeline.session.recorder.blobs.get(&task.text).unwrap_or_default();
        format!("Task {}: {}\n\n{}\n\n", task.id, task.title, text.trim_end())
    });
    Document::new("tasks.md", "context", "What the finished tasks asked for", texts.collect())
}

fn so_far(state: &State, unit: &Unit) -> String {
    let recent = &state.finished[state.finished.len().saturating_sub(RECENT_TASKS)..];
    let mut lines = vec![match &state.settings.project.test {
        Some(test) => format!("The host tests each change with `{test}`."),
        None => "The project has no test command.".into(),
    }];
    lines.extend(state.settings.checks.iter().map(
        |NamedCommand { command, sarif, paths, .. }| {
            let mut line = format!("It also runs `{command}`");
            line.extend(
                (!paths.is_empty()).then(|| format!(" on a change to {}", paths.join(", "))),
            );
            line.extend(
                sarif.iter().map(|it| format!(", and counts only the new findings in {it}")),
            );
            line + "."
        },
    ));
    for (names, label) in [
        (&state.footing(Rules::SUITE).excused, "Failing before this iteration"),
        (&state.owed, "Left red on purpose, for a later task"),
    ] {
        let names: Vec<_> = names.iter().take(NAMED_NEEDS).map(String::as_str).collect();
        lines.extend((!names.is_empty()).then(|| format!("{label}: {}.", names.join(", "))));
    }
    lines.extend(state.published.taken().last().map(|(theirs, _)| {
        format!(
            "Others have pushed commits, up to {theirs:.12}. A failing test may be their doing."
        )
    }));
    for done in recent {
        if let (Some(commit), Some(claim)) = (&done.commit, &done.claim) {
            let files = text::short(&done.files.join(", "), 300);
            lines.push(format!(
                "- {} [{files}] {}",
                commit.subject,
                text::short(&claim.summary, 400)
            ));
        }
    }
    for below in Vec::from_iter(state.beneath(unit).take(RECENT_TASKS)).into_iter().rev() {
        for (commit, claim) in below.commits.iter().zip(&below.review.claims) {
            lines.push(format!("- {} {}", commit.subject, text::short(&claim.summary, 400)));
        }
    }
    lines.join("\n")
}

/// In a workflow, a task gets what the tasks that it needs have answered.
fn results(state: &State, unit: &Unit, needs: &[&Task]) -> Vec<Document> {
    let claim = |id: &String| match state.finished(id) {
        Some(done) => done.claim.as_ref(),
        None => state.beneath(unit).find_map(|below| {
            below.review.claims.get(below.tasks.iter().position(|task| task == id)?)
        }),
    };
    let mut seen = HashSet::new();
    let ids = needs.iter().map(|need| &need.id).filter(|id| seen.insert(*id));
    let claims = ids.filter_map(|id| Some((id, claim(id)?)));
    claims
        .map(|(id, claim)| {
            let outputs =
                claim.outputs.iter().map(|(name, value)| format!("\n\n## {name}\n{value}"));
            let text = [claim.in_full()].into_iter().chain(outputs).collect();
            let about = format!("What task {id} answered");
            Document::new(&format!("result-{id}.md"), "result", &about, text)
        })
        .collect()
}

fn answers(state: &State, tasks: &[String]) -> Option<Document> {
    let answers: Vec<_> = state
        .answers
        .iter()
        .filter(|(task, _)| tasks.contains(task))
        .map(|(_, text)| text.as_str())
        .collect();
    (!answers.is_empty())
        .then(|| Document::new("answer.md", "answer", "From the caller", answers.join("\n\n")))
}

/// Those who see the whole branch get every task's, or they would take its work for a mistake.
fn steers(state: &State, name: &str, unit: &Unit) -> Vec<Document> {
    let sees_all = [TESTER_TASK, BRANCH_REVIEW].contains(&name);
    let document = |steer: Steer| Document::new(&steer.name(), "task", Steer::ABOUT, steer.text);
    let steers = state.steering.of(|task| sees_all || unit.tasks.contains(task));
    steers.into_iter().map(document).collect()
}

fn questions(asked: &[String]) -> Document {
    let text = format!(
        "You asked for more context:\n\n{}\n\nNobody can answer now. This brief has all that the \
         host has, and the worktree has the rest. Decide as a careful engineer would and note \
         your assumption as a concern, or answer `blocked` if only a person can decide.",
        asked.join("\n\n")
    );
    Document::new("questions.md", "context", "Your earlier requests for context", text)
}

/// For an author who takes over the worktree of a dispatch that the host has ended.
fn cut_short(state: &State, name: &str, unit: &Unit) -> Option<Document> {
    if unit.attempts.is_empty() {
        return None;
    }
    let last = state.dispatches.iter().rfind(|it| it.unit == name)?;
    let why = last.error.as_ref().filter(|_| last.cause == Some(Cause::TakenBack))?;
    let text = format!(
        "An earlier attempt was cut short: {why}. Its changes are still in the worktree, so look \
         at them first and go on from there."
    );
    Some(Document::new("cut-short.md", "context", "The work that you take over", text))
}

fn add_for_reviewer(brief: &mut Brief, unit: &Unit, must_rule: bool) {
    brief.change = Some((unit.base.clone(), unit.head().into()));
    brief.status_from_implementer = unit.review.claims.last().cloned().map(|mut claim| {
        claim.expects_red = unit.review.is_declared_red();
        claim
    });
    let spec = unit.review.verdicts.iter().find(|verdict| verdict.stage.role.reviews_spec());
    brief.spec_review_status = spec.map(|_| Status::Compliant);
    add_evidence(brief, &unit.evidence, must_rule);
    if !unit.left_out.is_empty() {
        let text = format!(
            "The author wrote {} where git ignores it, or in a submodule. The tests may have used \
             it, but the branch gets only what the diff has.",
            text::some(&unit.left_out)
        );
        brief.documents.push(Document::new("left-out.txt", "tests", "Files in no commit", text));
    }
}

fn add_for_author(brief: &mut Brief, state: &State, name: &str, unit: &Unit) {
    if name == TESTER_TASK {
        brief.change = Some((state.start.clone(), unit.base.clone()));
        let debts = state
            .finished
            .iter()
            .flat_map(|done| done.claim.iter().chain(&done.notes))
            .flat_map(|report| &report.debt);
        let gaps: Vec<_> =
            debts.filter(|debt| debt.to_lowercase().contains("test")).map(String::as_str).collect();
        brief.extras.push(("coverage_gap".into(), gaps.join("\n")));
    }
    brief.documents.extend(earlier_agents(state, unit));
    if let Some(Step::Stop(_, says)) = state.dropped.get(name).map(|dropped| dropped.review.step())
        && state.staffing.barred(name).is_empty()
    {
        let text = format!(
            "An earlier attempt was stopped, and its changes are not in the worktree. It ended with:\n\n{says}"
        );
        let about = "Why the run stopped last time";
        brief.documents.push(Document::new("earlier-attempt.md", "context", about, text));
    }
    brief.documents.extend(cut_short(state, name, unit));
    let Some(repair) = &unit.review.repair else { return };
    let mut runs = unit.evidence.iter().filter(|run| !Rules::explains_itself(&run.check));
    if let Some(tests) = runs.rfind(|run| run.tests.is_red()).map(|run| &run.tests) {
        let about = "The failing run's whole output";
        brief.documents.push(Document::of("tests.txt", "tests", about, tests.output.clone()));
    }
    let noticed =
        brief.host_findings.iter().map(|finding| format!("\n\nThe host also noticed: {finding}"));
    let text = [repair.clone()].into_iter().chain(noticed).collect();
    brief.documents.push(Document::new("repair.md", "repair", "What to mend", text));
}
