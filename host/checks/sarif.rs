//! A check that writes a SARIF report. It is red for the findings that the base lacks, or for
//! having no report, and never for its exit status.

use std::collections::HashSet;

use super::{
    Candidate, Evidence,
    command::beside,
    introduced::introduced,
    reports::OwnReport,
    runner::{Run, Runner},
};
use crate::{
    ecosystems::is_manifest,
    error::Result,
    events::{Finding, NewFinding, Reason, Resume, Sarif, Stop, TestResult, Tests},
    sandbox::was_killed,
    session::{Stopping, Worktree, failure, killed},
    state::Footing,
    team::diagnostics::{self, Diagnostic},
    text::{self, count},
};

/// How many new findings the log holds, and how many of those an agent is told.
const MOST_KEPT: usize = 500;
const MOST_TOLD: usize = 50;
const MESSAGE_CHARS: usize = 500;

/// Runs on a commit that has no change to answer for. Its findings come with the run.
pub async fn lint(
    runner: Runner<'_>,
    path: &str,
    worktree: &mut Worktree,
    commit: &str,
) -> Stopping<(Run, Vec<Diagnostic>)> {
    let Runner { session, script, .. } = runner;
    if let Some(mut run) = runner.failed_setup(worktree, commit).await? {
        run.tests.sarif = Some(Sarif::Unread);
        return Ok((run, Vec::new()));
    }
    worktree.show(session, commit, commit).await?;
    let report = OwnReport::expect(worktree.slot.tree(), path);
    let Run { tests, outcome } = runner.once(worktree, commit, commit, &Footing::default()).await?;
    let report = report.read();
    // Tools renew their lock files as they run.
    let mut edited = worktree.slot.strays().edited().await?;
    edited.retain(|file| file != path && !is_manifest(file));
    let read = match &outcome {
        Some(it) if it.stopped_by.is_some() || was_killed(it) => Err("may be incomplete".into()),
        _ if !edited.is_empty() => Err(format!(
            "is not about this commit, since the command changed {}. Have it only report, as ruff \
             does with --no-fix",
            text::some(&edited)
        )),
        _ => report.and_then(|report| findings(&report, worktree)),
    };
    let (result, sarif, gist) = match &read {
        Ok(all) => {
            let sarif = Sarif::Read { new: Vec::new(), unlisted: 0, old: all.len() };
            (TestResult::Green, sarif, String::new())
        }
        Err(why) => {
            let ended = outcome.as_ref().map(|it| failure(&format!("`{script}`"), it));
            let why = text::short(why, MESSAGE_CHARS);
            let gist = format!("Its report, {path}, {why}. {}", ended.unwrap_or_default());
            (TestResult::Red, Sarif::Unread, session.recorder.secrets.scrub(gist)?)
        }
    };
    let tests = Tests { result, gist, counts: None, sarif: Some(sarif), ..tests };
    Ok((Run { tests, outcome }, read.unwrap_or_default()))
}

/// No message names the worktree, since the base's run has another.
fn findings(report: &str, worktree: &Worktree) -> Result<Vec<Diagnostic>, String> {
    let [root, slot] = [worktree.slot.tree(), worktree.slot.folder()].map(|it| it.display());
    let (root, slot) = (format!("{root}/"), format!("{slot}/"));
    let found = diagnostics::parse_finished(report, &root);
    let mut found = found.map_err(|why| format!("cannot be used: {why}"))?;
    for Diagnostic { finding, .. } in &mut found {
        finding.message = finding.message.replace(&root, "").replace(&slot, "");
    }
    Ok(found)
}

pub async fn judge(
    runner: Runner<'_>,
    path: &str,
    worktree: &mut Worktree,
    Candidate { commit, base, footing, .. }: &Candidate,
) -> Stopping<Evidence> {
    let (session, repo) = (runner.session, runner.session.repo()?);
    let (run, now) = lint(runner, path, worktree, commit).await?;
    let mut tests = run.tests.clone();
    if repo.trees().has(commit, path) && repo.diffs().paths(base, commit)?.contains(&path.into()) {
        let gist = format!(
            "The change commits its report, {path}, which only the check may write. Take it out \
             of the change, and have git ignore it."
        );
        let sarif = Some(Sarif::Unread);
        return Ok(Tests { result: TestResult::Red, gist, sarif, ..tests }.into());
    }
    if let pause @ Some(_) = killed_from_outside(runner, &run) {
        return Ok(Evidence { pause, ..tests.into() });
    }
    if run.outcome.is_none() || (now.is_empty() && !tests.is_red()) {
        return Ok(tests.into());
    }

    let (earlier, before) = lint(runner, path, &mut beside(session, worktree)?, base).await?;
    let mut pause = killed_from_outside(runner, &earlier);
    // If it has never given a report, a task is there to mend that.
    if earlier.tests.is_red() && !footing.last.as_ref().is_some_and(Tests::is_red) {
        let says = format!(
            "No change is to blame: the check `{}` gives no report on the base. {}",
            runner.name, earlier.tests.gist
        );
        let next = Resume::Plain.between("mend the cause, then run ", "");
        pause.get_or_insert(Stop::new(Reason::Infra, says, next));
    }
    if !tests.is_red() {
        let all = now.len();
        let new = introduced(repo, (base, before), (commit, now))?;
        tests = session.recorder.secrets.scrub(blame(tests, all - new.len(), new))?;
        if earlier.tests.is_red() {
            let why = earlier.tests.gist.lines().next().unwrap_or_default();
            tests.gist += &format!("\nNone counts as old, as the check fails on the base. {why}");
        }
    }
    Ok(Evidence { pause, ..tests.into() })
}

fn killed_from_outside(runner: Runner, run: &Run) -> Option<Stop> {
    let outcome = run.outcome.as_ref().filter(|outcome| was_killed(outcome))?;
    Some(killed(&format!("`{}`", runner.script), outcome))
}

/// The run, red for `new` if there are any. The gravest come first.
fn blame(tests: Tests, old: usize, new: Vec<Diagnostic>) -> Tests {
    let short = |text: &str| text::short(text, MESSAGE_CHARS);
    let new = new.into_iter().map(|Diagnostic { finding, rule, .. }| {
        let (message, suggestion) = (short(&finding.message), finding.suggestion.as_deref());
        let (suggestion, file) = (suggestion.map(short), finding.file.as_deref().map(short));
        let finding = Finding { message, suggestion, file, ..finding };
        NewFinding { finding, rule: rule.as_deref().map(short) }
    });
    // A compiler reports a line once for each target that has it.
    let mut seen = HashSet::new();
    let mut new: Vec<_> = new.filter(|it| seen.insert(it.finding.to_string())).collect();
    new.sort_by_key(|it| std::cmp::Reverse(it.finding.severity));

    let (all, mut gist) = (new.len(), String::new());
    if all > 0 {
        gist = format!("The change introduces {}:", count(all, "finding"));
        gist.extend(new.iter().take(MOST_TOLD).map(|it| format!("\n- {}", it.finding)));
        gist.extend((all > MOST_TOLD).then(|| format!("\n- … {} more", all - MOST_TOLD)));
    }
    new.truncate(MOST_KEPT);
    let result = if all > 0 { TestResult::Red } else { TestResult::Green };
    Tests {
        result,
        gist,
        sarif: Some(Sarif::Read { unlisted: all - new.len(), new, old }),
        ..tests
    }
}
