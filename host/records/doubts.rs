//! All that a person should look at before merging.

use std::collections::BTreeMap;

use crate::{
    events::{
        BRANCH_REVIEW, Doubt, DoubtKind as Kind, Finding, Route, Rules, Source, Status,
        TESTER_TASK, TestResult, Tests,
    },
    state::{Checked, Finished, How, State, run_of},
    text::{self, abbreviated},
};

/// An iteration's doubts, the gravest first.
pub fn doubts(state: &State) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for done in state.finished.iter() {
        doubts.extend(about_task(state, done).map(|doubt| doubt.on(&done.task)));
    }
    doubts.extend(about_plan(state));
    let moved =
        state.merge.iter().map(|it| (&state.tip, &it.proposal.tip)).filter(|it| it.0 != it.1);
    for (from, to) in state.adopted.iter().map(|(from, to)| (from, to)).chain(moved) {
        let range = format!("{}..{}", abbreviated(from), abbreviated(to));
        doubts.push(Kind::Unreviewed.says(format!("The caller's commits {range} had no review.")));
    }
    for (theirs, _) in state.published.taken() {
        let says = format!("What others pushed, up to {}, had no review.", abbreviated(theirs));
        doubts.push(Kind::Unreviewed.says(says));
    }
    doubts.extend(unheard(state));
    for (id, why) in state.docket.doubted.iter().filter(|it| state.docket.case(it.0).is_none()) {
        let says = format!("The Warden's check failed: {}", text::short(why, 600));
        doubts.push(Kind::OpenFinding.says(says).on(id));
    }
    add_doubts_of_runs(&mut doubts, state, None);
    doubts
}

/// Adds what the checks on the whole change leave in doubt, and puts the gravest first.
pub fn add_doubts_of_runs(doubts: &mut Vec<Doubt>, state: &State, ruling: Option<(&str, bool)>) {
    let retests = state.merge.as_ref().map_or(&[][..], |merge| &merge.retests);
    let merged =
        retests.iter().flat_map(|run| &run.tests.doubts).filter(|it| it.kind != Kind::RemovedTests);
    let own = state.baselines.iter().chain(&state.verified).flat_map(|run| &run.tests.doubts);
    // The tasks that removed tests have said so.
    let has_removed = doubts.iter().any(|it| it.kind == Kind::RemovedTests);
    for doubt in own.chain(merged).map(|doubt| doubt.clone().ruled(ruling)) {
        let is_said = doubts.contains(&doubt) || (has_removed && doubt.kind == Kind::RemovedTests);
        doubts.extend((!is_said && doubt.kind != Kind::Flaky).then_some(doubt));
    }
    let latest = if retests.is_empty() { &state.verified } else { retests };
    doubts.extend(
        latest.iter().filter_map(|Checked { check, tests }| unchecked(state, check, tests)),
    );
    if state.head != state.start || !state.baselines.is_empty() {
        doubts.extend(untested(state, run_of(retests, Rules::SUITE).or(state.tests.as_ref())));
    }
    doubts.extend(truncated(state));
    doubts.extend(state.flaky.iter().cloned());
    doubts.sort_by_key(|doubt| doubt.kind);
}

/// One for each agent whose verdict rests on a prompt that its model saw only in part.
fn truncated(state: &State) -> impl Iterator<Item = Doubt> {
    let judged = state.dispatches.iter().filter(|it| it.status.is_some());
    let cut = judged.filter_map(|it| Some((&it.agent.name, it.truncated_to?)));
    BTreeMap::from_iter(cut).into_iter().map(|(agent, tokens)| {
        Kind::Truncated.says(format!(
            "The model's server read only {tokens} tokens of a longer prompt, so {agent} did not \
             see all that it was sent."
        ))
    })
}

/// The steers that came too late for any agent.
fn unheard(state: &State) -> impl Iterator<Item = Doubt> {
    let is_over = state.work.tasks.iter().all(|task| state.finished(&task.id).is_some());
    let missed = state.steering.steers.iter().filter(move |it| {
        let is_past = |task: &String| state.finished(task).is_some();
        !it.is_heard && it.task.as_ref().map_or(is_over && state.units.is_empty(), is_past)
    });
    missed.map(|it| {
        let says =
            format!("No agent heard the caller's steer: {}", text::short(&it.steer.text, 300));
        Doubt { task: it.task.clone(), ..Kind::NotDone.says(says) }
    })
}

fn untested(state: &State, tests: Option<&Tests>) -> Option<Doubt> {
    let none_green = tests.is_some_and(|run| {
        run.result == TestResult::NotRun || run.counts.as_ref().is_some_and(|it| it.green == 0)
    });
    let says = match &state.settings.project.test {
        _ if state.work.untested => "The workflow has no tests run.".into(),
        None if tests.is_none_or(|run| run.status.is_none()) => {
            "There is no test command, so no test ran.".into()
        }
        _ if none_green => "The test command ran, and no test passed.".to_owned(),
        _ => return None,
    };
    Some(Kind::Untested.says(says))
}

/// A check that fails with and without the change cannot vouch for it.
fn unchecked(state: &State, check: &str, run: &Tests) -> Option<Doubt> {
    let is_blind = run.named_failures().is_none() || check.starts_with(Rules::OF_PLAN);
    let is_gate = Rules::label(check) == check || check == Rules::SUITE;
    if !is_gate || run.result != TestResult::Excused || !is_blind {
        return None;
    }
    let cannot_run = matches!(run.status, Some(126 | 127))
        || state.denials.iter().any(|it| it.plugin.strip_prefix("checks.") == Some(check));
    let how = if cannot_run { "cannot run in the sandbox" } else { "fails without the change too" };
    let gist = text::short(&run.gist, 300);
    Some(Kind::Unchecked.says(format!("The check `{check}` {how}, so it proves nothing. {gist}")))
}

fn about_task(state: &State, done: &Finished) -> impl Iterator<Item = Doubt> {
    let mut doubts = done.doubts.clone();
    doubts.extend(match done.how {
        How::Done => None,
        How::Skipped => Some(Kind::NotDone.says("The caller skipped it.")),
        How::DoneByCaller => Some(Kind::Unreviewed.says("The caller marked it as done.")),
    });
    let Some(claim) = &done.claim else { return doubts.into_iter() };
    doubts.extend(claim.not_done().map(|why| Kind::NotDone.says(text::short(why, 400))));
    if [TESTER_TASK, BRANCH_REVIEW].contains(&&*done.task) {
        let mut open = claim.all_findings();
        open.retain(|it| it.severity >= Finding::IMPORTANT && !is_mended(state, it));
        let mut said: Vec<_> = open.iter().map(Finding::to_string).collect();
        if claim.status == Status::DoneWithConcerns {
            said.extend(claim.concerns.iter().cloned());
            said.extend(
                (claim.concerns.is_empty() && claim.findings.is_empty())
                    .then(|| claim.summary.clone()),
            );
        }
        doubts.extend(said.iter().map(|it| Kind::OpenFinding.says(text::short(it, 600))));
    }
    doubts.into_iter()
}

/// Whether a repair for it has passed review, and touches the file that it names.
fn is_mended(state: &State, finding: &Finding) -> bool {
    let cases = state.docket.closed.iter().filter(|case| case.route == Route::Builder);
    let cases = cases.filter(|case| case.matters.iter().any(|it| it.finding == *finding));
    cases.filter_map(|case| state.finished(&case.id)).any(|repair| {
        repair.claim.as_ref().is_some_and(|claim| claim.status == Status::Done)
            && repair.files.iter().any(|file| finding.file.as_ref().is_none_or(|own| own == file))
    })
}

/// The steps that are left for a person, and the findings that no linter has looked for again.
fn about_plan(state: &State) -> Vec<Doubt> {
    let is_unlinted = matches!(state.work.source, Source::Findings { .. })
        && run_of(&state.verified, Rules::RELINT).is_none();
    let mut doubts = Vec::new();
    for task in &state.work.tasks {
        let Some(done) = state.finished(&task.id).filter(|it| it.how == How::Done) else {
            continue;
        };
        let steps =
            task.human_steps.iter().map(|step| Kind::ForAPerson.says(text::short(step, 400)));
        doubts.extend(steps.map(|doubt| doubt.on(&task.id)));
        if is_unlinted {
            let repairs = state.docket.unplanned().filter(|case| case.origin.task == task.id);
            let mut repairs = repairs.filter_map(|case| state.finished(&case.id)).chain([done]);
            let doubt = match repairs.any(|repair| repair.commit.is_some()) {
                true => Kind::ClaimedFix.says(format!(
                    "{}: the linter was not run again, so a fix is only claimed.",
                    task.title
                )),
                false => Kind::OpenFinding.says(format!("{}: nothing was changed.", task.title)),
            };
            doubts.push(doubt.on(&task.id));
        }
    }
    doubts
}
