//! Live progress on standard error: a line for each step, and on a terminal what is under way.

use std::{
    collections::HashSet,
    env,
    io::{self, IsTerminal},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use rustix::process::{Signal, getpid, kill_process};

use super::context::tell;
use crate::{
    context::Observer,
    events::{BRANCH_REVIEW, Blob, Event, Rules, Settings, TestResult, Tests},
    records::{REUSED, TestSummary, doing},
    session::KILL_AFTER_EVENT,
    state::State,
    text::{abbreviated, count, line, short, some},
};

static SPINNER: Mutex<Option<ProgressBar>> = Mutex::new(None);

pub fn observer(quiet: bool) -> Observer {
    // For tests of resuming: dies once this many events are in the log, as a crash would.
    let fatal = env::var(KILL_AFTER_EVENT).ok().and_then(|number| number.parse::<u64>().ok());
    let (seen, live) = (AtomicU64::new(0), !quiet && io::stderr().is_terminal());
    let told = Mutex::new(HashSet::new());
    Arc::new(move |event, state| {
        if Some(seen.fetch_add(1, Relaxed) + 1) == fatal {
            _ = kill_process(getpid(), Signal::KILL);
        }
        match (!quiet).then(|| step(event, state)).flatten() {
            // A session opens again when it needs more agents.
            Some(opening) if matches!(event, Event::Opened { .. }) => {
                let mut told = told.lock();
                opening.lines().filter(|&line| told.insert(line.to_owned())).for_each(tell);
            }
            step => step.iter().for_each(|step| tell(step)),
        }
        if let Some(activity) = live.then(|| activity(event, state)).flatten() {
            spin(activity);
        }
    })
}

fn spin(message: String) {
    let mut spinner = SPINNER.lock();
    let spinner = spinner.get_or_insert_with(|| {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
        let spinner = ProgressBar::new_spinner().with_style(style.expect("a valid template"));
        spinner.enable_steady_tick(Duration::from_millis(120));
        spinner
    });
    spinner.set_message(message);
}

/// Clears the spinner's line, so that something else can be printed.
pub fn pause() {
    if let Some(spinner) = SPINNER.lock().take() {
        spinner.finish_and_clear();
    }
}

fn step(event: &Event, state: &State) -> Option<String> {
    let dispatch = |number: &u32| &state.dispatches[*number as usize];
    let about = |unit: &str, words: String| format!("[{}] {words}", line(unit));
    Some(match event {
        Event::Opened { settings } if !state.iter.is_empty() || !settings.models.is_empty() => {
            opening(settings, state)
        }
        Event::Planned { work } => {
            let passed = match work.passed_over.as_slice() {
                [] => String::new(),
                ids => format!("; already finished in the plan: {}", short(&ids.join(", "), 200)),
            };
            format!("{}: {}{passed}", short(&work.title, 100), count(work.tasks.len(), "task"))
        }
        Event::Assigned { unit, post, assignment } => {
            about(unit, line(&format!("{post}: {assignment}")))
        }
        // The opening has said all of `models` already.
        Event::Remarked { text } if !state.settings.models.contains(text) => {
            format!("note: {}", short(text, 400))
        }
        Event::Steered { text, .. } => format!("steered: {}", short(text, 200)),
        Event::Raised { tasks, .. } => {
            format!("the pull request gives {}", count(tasks.len(), "task"))
        }
        Event::TookIn { theirs, .. } => {
            format!("took in what others pushed, up to {}", abbreviated(theirs))
        }
        Event::SettingUp { .. } => {
            format!("setup: {}", line(state.settings.project.setup.as_deref()?))
        }
        Event::Baseline { check, tests, .. } if tests.is_news() => {
            format!("baseline{}", outcome(check, tests))
        }
        Event::Begun { unit, .. } if unit == BRANCH_REVIEW => {
            about(unit, "Review of the whole branch".into())
        }
        Event::Begun { unit, tasks, slot: Some(_), ahead_of, .. } => {
            let titles = state.work.tasks.iter().filter(|task| tasks.contains(&task.id));
            let titles: Vec<_> = titles.map(|task| task.title.as_str()).collect();
            let mut title = match titles.is_empty() {
                true => state.docket.case(unit).map_or("End-to-end tests".into(), |it| it.title()),
                false => short(&titles.join("; "), 120),
            };
            title.extend(ahead_of.iter().map(|below| format!(" (ahead, on {})", line(below))));
            about(unit, title)
        }
        Event::Reported { dispatch: number, report } if !state.iter.is_empty() => {
            let dispatch = dispatch(number);
            about(
                &dispatch.task,
                format!(
                    "{}: {}: {}",
                    dispatch.agent.name,
                    report.status,
                    short(&report.summary, 100)
                ),
            )
        }
        Event::Failed { dispatch: number, error, .. } if !state.iter.is_empty() => about(
            &dispatch(number).task,
            format!("{} failed: {}", dispatch(number).agent.name, short(error, 200)),
        ),
        Event::Waited { dispatch: number, millis, reason, .. } => about(
            &dispatch(number).task,
            format!("waiting {:.1} s: {}", *millis as f64 / 1e3, short(reason, 200)),
        ),
        Event::Denied { denial, .. } if state.denials.last() == Some(denial) => {
            format!("denied: {}", line(&denial.to_string()))
        }
        Event::Remote { unit, news } if news.is_setback() => {
            about(unit, short(&news.to_string(), 400))
        }
        Event::Staged { unit, left_out, .. } if !left_out.is_empty() => about(
            unit,
            format!("ignored or in a submodule, so in no commit: {}", line(&some(left_out))),
        ),
        Event::Refused { unit, brief } => about(unit, short(brief, 200)),
        Event::Committed { unit, findings, .. } if !findings.is_empty() => {
            about(unit, format!("flagged for review: {}", short(&findings[0].to_string(), 200)))
        }
        Event::Tested { unit, check, tests, .. } if tests.is_news() => {
            about(unit, format!("{}: {}", Rules::label(check), result(check, tests)))
        }
        Event::Skipped { unit, stage, why } => {
            let stage = &state.units.get(unit)?.review.stages()[*stage];
            about(unit, format!("{}: {why}", line(&stage.agent)))
        }
        Event::Rebased { unit, conflicts, ahead_of, .. } if !conflicts.is_empty() => {
            let with =
                ahead_of.as_ref().map_or("the branch".into(), |it| format!("task {}", line(it)));
            about(unit, format!("conflicts with {with}: {}", short(&conflicts.join(", "), 200)))
        }
        Event::Rebased { unit, ahead_of: Some(below), .. } => {
            about(unit, format!("moved onto the new candidate of task {}", line(below)))
        }
        Event::BatchTested { check, tests, .. } if tests.is_news() => {
            let units = some(&state.batch.as_ref()?.units());
            format!("batch of {}{}", line(&units), outcome(check, tests))
        }
        Event::Unbatched { units } => format!("batch of {}: tried in halves", line(&some(units))),
        Event::BatchJoined { units, .. } => {
            let joined = units.iter().map(|unit| {
                let commit = state.finished(unit).and_then(|done| done.commit.as_ref());
                about(
                    unit,
                    format!("on the branch as {}", abbreviated(commit.map_or("", |it| &it.id))),
                )
            });
            joined.collect::<Vec<_>>().join("\n")
        }
        Event::Joined { unit, .. } => {
            about(unit, format!("on the branch as {}", abbreviated(&state.tip)))
        }
        Event::ProofsChecked { proofs } => {
            let lines = proofs.lines().map(|said| about(&proofs.task, short(&said, 200)));
            lines.collect::<Vec<_>>().join("\n")
        }
        Event::Saved { unit, reference } => about(unit, format!("attempt kept at {reference}")),
        Event::Retested { check, tests } if tests.is_news() => {
            format!("retest{}", outcome(check, tests))
        }
        Event::Verified { check, tests } if tests.is_news() => {
            format!("clean checkout{}", outcome(check, tests))
        }
        _ => return None,
    })
}

fn opening(settings: &Settings, state: &State) -> String {
    let limits = &settings.limits;
    let money = limits
        .dollars
        .map_or("no money limit".into(), |dollars| format!("${dollars} on models with a price"));
    let branch = (!state.iter.is_empty())
        .then(|| format!("{} from {}", state.branch(), abbreviated(&state.start)));
    let budgets = [
        format!(
            "limits per iteration: {} steps, {} tokens, {} s, {money}",
            limits.steps, limits.tokens, limits.seconds
        ),
        format!(
            "limits per dispatch: {} steps, {} tokens, {} s; a task stops at rejection {}",
            limits.dispatch_steps,
            limits.dispatch_tokens,
            limits.dispatch_seconds,
            settings.rules.strikes
        ),
    ];
    let models = settings.models.iter().map(|model| format!("model {}", line(model)));
    let workers = settings
        .nats
        .iter()
        .map(|at| format!("workers at {at}, {} at once", count(settings.jobs, "task")));
    branch.into_iter().chain(workers).chain(models).chain(budgets).collect::<Vec<_>>().join("\n")
}

/// What follows the name of a step that runs every check.
fn outcome(check: &str, tests: &Tests) -> String {
    let which =
        if check == Rules::SUITE { String::new() } else { format!(", {}", Rules::label(check)) };
    format!("{which}: {}", result(check, tests))
}

fn result(check: &str, tests: &Tests) -> String {
    if Rules::explains_itself(check) {
        return short(&tests.gist, 200);
    }
    let excused = if tests.result == TestResult::Excused && check != Rules::OLD_TESTS {
        " (known failures only)"
    } else {
        ""
    };
    let reused = if tests.reused { REUSED } else { "" };
    format!("{}{excused}{reused}", TestSummary::of(Some(tests)))
}

fn activity(event: &Event, state: &State) -> Option<String> {
    Some(match event {
        Event::Called { dispatch, call, .. } => {
            let dispatch = &state.dispatches[*dispatch as usize];
            let doing = match call {
                Blob::Inline(call) => doing(call),
                _ => "working".into(),
            };
            format!(
                "[{}] {}, step {}: {doing}",
                line(&dispatch.task),
                dispatch.agent.name,
                dispatch.spending.steps + 1
            )
        }
        Event::SettingUp { .. } => "setting up".into(),
        Event::Committed { .. }
        | Event::Rebased { .. }
        | Event::Batched { .. }
        | Event::SetUp { .. } => "testing".into(),
        Event::Ended { .. } | Event::Answered { .. } => return None,
        _ => "working".into(),
    })
}
