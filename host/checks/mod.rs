//! The evidence that the host gathers itself. `run`, `review` and `merge` all judge by this.

pub mod baseline;
mod canary;
pub mod clean;
mod command;
mod graft;
mod introduced;
mod new_tests;
mod old_tests;
pub mod places;
pub mod proofs;
pub mod protected;
mod relint;
mod reports;
mod runner;
mod sarif;
pub mod scope;
mod suite;

pub use runner::Run;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

pub use self::runner::Runner;
use crate::{
    error::{Error, Result},
    events::{Finding, NamedCommand, Rules, Stop, Tests},
    session::{Session, SessionSettings, Stopping, Worktree},
    state::{Batch, Checked, Footing, Footings, State, Unit, run_of},
    text,
};

/// The host's own checks. The project's `[checks]` and the plan's commands come after the suite.
const ALL: &[(&dyn Check, When)] = &[
    (&suite::Suite, When::Gate),
    (&old_tests::OldTests, When::TrialAndLast),
    (&new_tests::NewTests, When::Trial),
    (&canary::Canary, When::Last),
    (&relint::Relint, When::Last),
];

#[derive(Clone, Copy, PartialEq)]
enum When {
    /// Every candidate must pass it, and so must the whole change.
    Gate,
    /// It runs on every candidate, and informs the reviewers.
    Trial,
    /// It runs once, on a clean checkout of the whole change, and gives doubts.
    Last,
    TrialAndLast,
}

/// Something that the host runs on a change.
pub trait Check: Sync {
    /// Logs hold it, so it never changes.
    fn name(&self) -> &str;

    /// Whether it has anything to run. If not, it is recorded as not run.
    fn applies(&self, session: &Session, candidate: &Candidate) -> Result<bool>;

    fn run<'a>(
        &'a self,
        session: &'a Session,
        worktree: &'a mut Worktree,
        candidate: &'a Candidate,
    ) -> BoxFuture<'a, Stopping<Evidence>>;
}

/// A change, and all that one check is told of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Candidate {
    pub commit: String,
    /// The commit that it builds on.
    pub base: String,
    /// What is known of the check on `base`. The host's own checks get the suite's.
    pub footing: Footing,
    /// The suite's run on `commit`, once there is one.
    pub suite: Option<Tests>,
    /// For a whole change: the check's red runs on its tasks, which are doubted already.
    pub earlier: Vec<Tests>,
    /// Runs of the same command, which stand for any other on their trees.
    #[serde(default)]
    pub known: Vec<Tests>,
    /// It is meant to be red, so a failure is not tried again.
    pub expects_red: bool,
    /// It is a whole change, in a worktree that no agent has worked in.
    pub is_whole: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Evidence {
    pub run: Tests,
    /// For the reviewers, whether or not the run is red.
    pub findings: Vec<Finding>,
    /// The machine made the run red, so a task waits and is not sent back.
    pub pause: Option<Stop>,
}

/// The setting that holds a check's command. Its denials are recorded under this name.
pub fn setting_of(check: &str) -> String {
    if check == Rules::SUITE { "project.test".into() } else { format!("checks.{check}") }
}

pub fn find<'s>(session: &'s Session, name: &str) -> Result<&'s dyn Check> {
    let commands = session.settings.checks.iter().map(|it| it as &dyn Check);
    let found = ALL.iter().map(|it| it.0).chain(commands).find(|check| check.name() == name);
    found.ok_or_else(|| Error::newer(format!("there is no check `{}`", text::short(name, 80))))
}

fn own(wanted: &'static [When]) -> impl Iterator<Item = String> {
    ALL.iter().filter(|(_, when)| wanted.contains(when)).map(|(check, _)| check.name().into())
}

/// Adds a plan's validation commands to the checks, and enters all of them in the rules.
pub fn enlist(settings: &mut SessionSettings, validation: &[String]) {
    let checks = &mut settings.checks;
    checks.retain(|check| !check.name.starts_with(Rules::OF_PLAN));
    for (command, number) in validation.iter().zip(1..) {
        let mut known = checks.iter().map(|check| &check.command).chain(&settings.project.test);
        if !known.any(|known| known.trim() == command) {
            let name = format!("{}{number}", Rules::OF_PLAN);
            checks.push(NamedCommand { name, command: command.clone(), ..<_>::default() });
        }
    }
    let commands = checks.iter().map(|check| check.name.clone());
    settings.rules.checks = own(&[When::Gate]).chain(commands).collect();
    let trials = own(&[When::Trial, When::TrialAndLast]);
    settings.rules.trials = trials.filter(|_| settings.project.test.is_some()).collect();
}

/// Runs a check in this process.
pub async fn run(
    session: &Session,
    name: &str,
    worktree: &mut Worktree,
    candidate: &Candidate,
) -> Stopping<Evidence> {
    let check = find(session, name)?;
    match passed_over(session, check, candidate)? {
        None => check.run(session, worktree, candidate).await,
        Some(record) => Ok(record.into()),
    }
}

/// What is recorded in place of a run, if the check has nothing to run on the candidate.
pub fn passed_over(
    session: &Session,
    check: &dyn Check,
    candidate: &Candidate,
) -> Result<Option<Tests>> {
    let Candidate { base, commit, .. } = candidate;
    let skipped = scope::Change::new(session, base, commit)?.skips_check(check.name())?;
    let runs = skipped.is_none() && check.applies(session, candidate)?;
    Ok((!runs).then(|| Tests { skipped, ..Tests::not_run(commit) }))
}

/// Whether two commits differ only in the host's own records, which need no test and no review.
pub fn same_code(session: &Session, one: &str, other: &str) -> Result<bool> {
    let changed = session.repo()?.diffs().paths(one, other)?;
    Ok(changed.iter().all(|path| session.project().is_record(path)))
}

impl Candidate {
    pub fn of(unit: &Unit, state: &State, check: &str) -> Self {
        let own = judged_by(&unit.footings, check);
        let mut footing = unit.footing(own);
        let is_of_plan = check.starts_with(Rules::OF_PLAN);
        // What a test-first task left red may stay so until the end.
        footing.excused.extend(state.owed.iter().cloned());
        footing.is_waived |= is_of_plan && !state.owed.is_empty();
        Self {
            commit: unit.head().into(),
            base: unit.base.clone(),
            known: known(state, check, (own, &footing), &unit.runs),
            footing,
            suite: unit.tests().cloned(),
            earlier: Vec::new(),
            expects_red: unit.review.expects_red() && (is_of_plan || check == Rules::SUITE),
            is_whole: false,
        }
    }

    /// A failure is not tried again, since the batch's halves will be.
    pub fn of_batch(batch: &Batch, state: &State, check: &str) -> Self {
        let own = judged_by(&state.footings, check);
        let footing = state.footing(own);
        let units = batch.members.iter().filter_map(|member| state.units.get(&member.unit));
        let runs = units.flat_map(|unit| &unit.runs).chain(&batch.evidence);
        Self {
            commit: batch.head().into(),
            base: state.tip.clone(),
            known: known(state, check, (own, &footing), runs),
            footing,
            suite: run_of(&batch.evidence, Rules::SUITE).cloned(),
            expects_red: true,
            ..Self::default()
        }
    }
}

/// The check whose footing this one gets: its own, or the suite's.
fn judged_by<'a>(footings: &Footings, check: &'a str) -> &'a str {
    if footings.contains_key(check) { check } else { Rules::SUITE }
}

/// Of the base's run and `runs`, those that had the check's command. A worker could not read their
/// whole output, so they carry its end.
fn known<'a>(
    state: &State,
    check: &str,
    (of, footing): (&'a str, &'a Footing),
    runs: impl IntoIterator<Item = &'a Checked>,
) -> Vec<Tests> {
    let runs = runs.into_iter().map(|run| (&*run.check, &run.tests));
    let last = footing.last.iter().filter(|_| !footing.is_outdated);
    let all = last.map(|last| (of, last)).chain(runs);
    let same = all.filter(|(name, run)| {
        run.sarif.is_none() && state.settings.script(name) == state.settings.script(check)
    });
    same.map(|(_, run)| Tests { output: run.gist.clone().into(), ..run.clone() }).collect()
}

impl From<Tests> for Evidence {
    fn from(run: Tests) -> Self {
        Self { run, findings: Vec::new(), pause: None }
    }
}
