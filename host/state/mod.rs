//! An iteration's state: the fold of its events. Nothing else is remembered.

mod ahead;
mod batch;
mod docket;
mod finished;
mod footing;
mod ledger;
mod news;
mod notes;
mod progress;
mod proofs;
mod published;
mod repair;
mod routing;
mod shared;
mod staffing;
mod steering;
mod unit;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use crate::{
    events::{
        BRANCH_REVIEW, Choice, Commit, Denial, Doubt, Event, Finding, Goal, LogEntry, Proposal,
        Record, Rules, Settings, Steer, Stop, TESTER_TASK, Tests, Work,
    },
    team::proof::OUTPUT,
};
pub use batch::Batch;
use batch::Suspects;
pub use docket::Case;
use docket::Docket;
use finished::FinishedTasks;
pub use finished::{Finished, How};
pub use footing::{Checked, Footing, Footings, run_of};
pub use ledger::{Dispatch, Spending};
pub use notes::Note;
pub use published::{Mark, Published};
pub use shared::Outcome;
use shared::Shared;
pub use staffing::{Chosen, Failure, Staffing};
use steering::Steering;
pub use unit::Unit;

/// Denials beyond this many are only in the log.
const MOST_DENIALS: usize = 200;

#[derive(Debug, Clone, Default)]
pub struct State {
    pub iter: String,
    pub date: String,
    /// The local branch that `merge` moves.
    pub base: Option<String>,
    /// The commit that the branch began at.
    pub start: String,
    pub tip: String,
    /// What the branch pointed to before `tip`; it may still, after a crash.
    pub former_tip: Option<String>,
    /// The last commit that is not the host's own bookkeeping.
    pub head: String,
    pub settings: Arc<Settings>,
    pub work: Arc<Work>,
    provers: HashSet<String>,
    pub remarks: Vec<String>,
    /// Each check's run before any task.
    pub baselines: Vec<Checked>,
    pub footings: Arc<Footings>,
    /// Tests that a test-first task left red. They must pass before DONE.
    pub owed: BTreeSet<String>,
    /// The latest run on the branch itself.
    pub tests: Option<Tests>,
    /// Each check's run on a clean checkout of the latest work.
    pub verified: Vec<Checked>,
    /// The tests that both failed and passed on one commit, in any run.
    pub flaky: Vec<Doubt>,
    /// The caller's own moves of the branch.
    pub adopted: Vec<(String, String)>,
    pub units: BTreeMap<String, Unit>,
    /// It lapses when the branch moves, one of its units is dropped, or a command is changed.
    pub batch: Option<Batch>,
    pub suspects: Suspects,
    pub finished: FinishedTasks,
    /// What the caller has answered, by task.
    pub answers: Vec<(String, String)>,
    pub steering: Steering,
    /// The last attempt at each task that had to start afresh.
    pub dropped: BTreeMap<String, Unit>,
    /// Refs that hold work which is on no branch, with their units.
    pub saved: Vec<(String, String)>,
    /// The host's findings on every candidate, accepted or not, by unit.
    pub flagged: Vec<(String, Finding)>,
    /// How often each unit was sent back, in the attempts that are over.
    pub rejections: HashMap<String, u32>,
    pub dispatches: Vec<Dispatch>,
    pub shared: Shared,
    pub staffing: Staffing,
    pub docket: Docket,
    pub denials: Vec<Denial>,
    pub spending: Spending,
    /// Running time, over all sessions.
    pub millis: i64,
    /// The time of the last event.
    pub at: i64,
    pub ending: Ending,
    /// The last session committed its journal and stats.
    pub journalled: bool,
    /// The stop before the current session.
    pub last_stop: Option<Stop>,
    /// The merge that is under way or complete.
    pub merge: Option<Merge>,
    pub published: Published,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Ending {
    /// Running, or killed.
    #[default]
    Open,
    Stopped(Stop),
    Done,
    Merged,
    Discarded,
}

/// How far a merge has come.
#[derive(Debug, Clone)]
pub struct Merge {
    pub proposal: Proposal,
    pub retests: Vec<Checked>,
    /// The base may have moved to the proposal.
    pub landing: bool,
    pub wrapped_up: bool,
}

/// What the docket, the staffing and the shared part may know of the rest of the state.
struct Around<'a> {
    work: &'a Work,
    rules: &'a Rules,
    start: &'a str,
    head: &'a str,
    units: &'a BTreeMap<String, Unit>,
    dispatches: &'a [Dispatch],
    finished: &'a FinishedTasks,
    /// The latest run on a clean checkout, if it refutes a claim.
    red: Option<&'a Tests>,
}

impl State {
    pub fn branch(&self) -> String {
        format!("iter/{}", self.iter)
    }

    /// The latest commit that holds only the user's own code.
    pub fn foundation(&self) -> &str {
        self.merge.as_ref().map_or(&self.start, |merge| &merge.proposal.onto)
    }

    /// The finished tasks' commits, by the ids that they have among `commits`, oldest first. One
    /// that the user has amended or rebased is the next that has its subject, whatever that says.
    pub fn recognise(&self, commits: &[LogEntry]) -> HashMap<String, &Commit> {
        let present: HashSet<_> = commits.iter().map(|commit| &commit.id).collect();
        let (mut found, mut moved) = (HashMap::new(), HashMap::<_, VecDeque<_>>::new());
        for own in self.finished.iter().filter_map(|done| done.commit.as_ref()) {
            match present.contains(&own.id) {
                true => drop(found.insert(own.id.clone(), own)),
                false => moved.entry(own.subject.as_str()).or_default().push_back(own),
            }
        }
        for commit in commits {
            if !found.contains_key(&commit.id)
                && let Some(own) = moved.get_mut(commit.subject()).and_then(VecDeque::pop_front)
            {
                found.insert(commit.id.clone(), own);
            }
        }
        found
    }

    /// Whether nothing is left to do or to save.
    pub fn is_closed(&self) -> bool {
        let is_wrapped_up = self.merge.as_ref().is_none_or(|merge| merge.wrapped_up);
        self.ending == Ending::Discarded || (self.ending == Ending::Merged && is_wrapped_up)
    }

    pub fn finished(&self, task: &str) -> Option<&Finished> {
        self.finished.find(task)
    }

    /// All that the caller has said to the task of this dispatch.
    pub fn steers_for(&self, dispatch: u32) -> Vec<Steer> {
        let unit = self.dispatches.get(dispatch as usize).and_then(|it| self.units.get(&it.unit));
        self.steering.of(|task| unit.is_some_and(|unit| unit.tasks.contains(task)))
    }

    pub fn footing(&self, check: &str) -> Footing {
        self.footings.get(check).cloned().unwrap_or_default()
    }

    /// The finished tasks of the work itself, without the host's own, added cases and skipped ones.
    pub fn completed(&self) -> impl Iterator<Item = &Finished> {
        let is_own =
            |task: &str| ![TESTER_TASK, BRANCH_REVIEW].contains(&task) && !self.docket.added(task);
        self.finished.iter().filter(move |done| is_own(&done.task) && done.how != How::Skipped)
    }

    /// Adds one event. The error says why it cannot follow the earlier ones.
    pub fn apply(&mut self, record: &Record) -> Result<(), String> {
        self.pass_time(record);
        let finished = self.finished.len();
        match &record.event {
            Event::Started { iter, date, base, commit } => {
                (self.iter, self.date, self.base) = (iter.clone(), date.clone(), base.clone());
                (self.start, self.tip, self.head) =
                    (commit.clone(), commit.clone(), commit.clone());
            }
            Event::Opened { settings } => {
                let before = &self.settings;
                let same = |check: &str| {
                    settings.script(check) == before.script(check)
                        && settings.services == before.services
                };
                self.baselines.retain(|run| same(&run.check));
                let same_setup = settings.project.setup == before.project.setup;
                let holds = |check: &str| same(check) && same_setup;
                footing::outdate(&mut self.footings, holds);
                for unit in self.units.values_mut() {
                    unit.runs.retain(|run| holds(&run.check));
                    footing::outdate(&mut unit.footings, holds);
                }
                self.batch.take_if(|batch| !batch.evidence.iter().all(|run| same(&run.check)));
                self.verified.retain(|run| same(&run.check) && same(Rules::SUITE));
                (self.settings, self.merge) = (Arc::new((**settings).clone()), None);
                if let Ending::Stopped(stop) = std::mem::take(&mut self.ending) {
                    self.last_stop = Some(stop);
                }
            }
            Event::Planned { work } => {
                (self.work, self.provers) =
                    (Arc::new((**work).clone()), proofs::provers(&work.tasks));
            }
            Event::Remarked { text } => self.remark(text.clone()),
            Event::Adopted { commit } => {
                self.adopted.push((self.tip.clone(), commit.clone()));
                self.adopt(commit);
            }
            Event::TookIn { commit, .. } => {
                self.adopt(commit);
                self.reopen();
            }
            Event::Raised { tasks, .. } => {
                Arc::make_mut(&mut self.work).tasks.extend_from_slice(tasks);
                self.reopen();
            }
            Event::Kept { commit } => self.advance(commit, false),
            Event::Reverted { commit, reopened } => self.revert(commit, reopened),
            Event::Decided { task, choice } => self.decide(task, choice),
            Event::Baseline { check, tests, excused } => self.begin_check(check, tests, excused),
            Event::Verified { check, tests } => {
                self.note_flaky(None, check, tests);
                footing::enter(&mut self.verified, check, tests);
                self.branch_checked(check, tests);
            }
            Event::Denied { denial, .. } => {
                if self.denials.len() < MOST_DENIALS && !self.denials.contains(denial) {
                    self.denials.push(denial.clone());
                }
            }
            Event::Saved { unit, reference } => {
                if let Some(unit) = self.units.get_mut(unit) {
                    unit.saved = Some(reference.clone());
                }
                let entry = (unit.clone(), reference.clone());
                if !self.saved.contains(&entry) {
                    self.saved.push(entry);
                }
            }
            Event::Ended { stop, journalled } => {
                self.ending = stop.clone().map_or(Ending::Done, Ending::Stopped);
                self.journalled = *journalled;
            }
            Event::Merged => {
                // One that had not come to land was overtaken by the pull request.
                self.merge.take_if(|merge| !merge.landing);
                self.ending = Ending::Merged;
            }
            Event::Discarded { .. } => (self.ending, self.merge) = (Ending::Discarded, None),
            Event::Merging { proposal } => {
                let proposal = (**proposal).clone();
                self.merge = Some(Merge {
                    proposal,
                    retests: Vec::new(),
                    landing: false,
                    wrapped_up: false,
                });
            }
            Event::Retested { check, tests } => {
                self.note_flaky(None, check, tests);
                footing::enter(&mut self.merging()?.retests, check, tests);
            }
            Event::Landing { .. } => self.merging()?.landing = true,
            Event::WrappedUp => self.merging()?.wrapped_up = true,
            Event::Withdrawn => self.merge = None,
            Event::SettingUp { .. }
            | Event::SetUp { .. }
            | Event::Steered { .. }
            | Event::Published { .. }
            | Event::Pushed { .. }
            | Event::PullOpened { .. }
            | Event::Answered { .. } => {}
            Event::Dispatched { .. }
            | Event::Called { .. }
            | Event::Returned { .. }
            | Event::Acted { .. }
            | Event::Billed { .. }
            | Event::Waited { .. }
            | Event::Reported { .. }
            | Event::Failed { .. } => self.apply_to_dispatch(record)?,
            event @ (Event::Batched { .. }
            | Event::BatchTested { .. }
            | Event::Unbatched { .. }
            | Event::BatchJoined { .. }) => batch::apply(self, event)?,
            event => self.apply_to_unit(event)?,
        }
        self.apply_to_parts(&record.event)?;
        for done in &self.finished[finished.min(self.finished.len())..] {
            // What a task has proposed becomes work once it is done.
            if let Some(tasks) = self.shared.leave(done, &self.work) {
                Arc::make_mut(&mut self.work).tasks.extend(tasks);
            }
        }
        Ok(())
    }

    fn pass_time(&mut self, record: &Record) {
        // It may come long after a kill.
        if matches!(record.event, Event::Steered { .. }) {
            return;
        }
        let running = self.ending == Ending::Open
            && !matches!(
                record.event,
                Event::Started { .. }
                    | Event::Opened { .. }
                    | Event::Discarded { .. }
                    | Event::Raised { .. }
                    | Event::TookIn { .. }
                    | Event::Merged
            );
        if running {
            let passed = record.at.saturating_sub(self.at).max(0);
            self.millis = self.millis.saturating_add(passed);
        }
        if matches!(record.event, Event::Ended { .. }) {
            let open = self.units.values().flat_map(Unit::open_dispatches);
            open.for_each(|open| self.dispatches[open as usize].catch_up(self.millis));
        }
        self.at = record.at;
    }

    fn remark(&mut self, text: String) {
        if !self.remarks.contains(&text) {
            self.remarks.push(text);
        }
    }

    fn advance(&mut self, commit: &str, is_work: bool) {
        self.former_tip = Some(std::mem::replace(&mut self.tip, commit.into()));
        self.batch = None;
        if is_work {
            self.head = commit.into();
            self.verified.clear();
        }
    }

    fn adopt(&mut self, commit: &str) {
        Arc::make_mut(&mut self.footings).values_mut().for_each(|it| it.last = None);
        self.advance(commit, true);
    }

    /// An iteration that has more to do is no longer DONE.
    fn reopen(&mut self) {
        if self.ending == Ending::Done {
            self.ending = Ending::Open;
        }
    }

    fn revert(&mut self, commit: &str, reopened: &[String]) {
        self.advance(commit, true);
        // Whatever was known of the tests was about work that is gone.
        self.tests =
            run_of(&self.baselines, Rules::SUITE).filter(|it| it.commit == commit).cloned();
        for Checked { check, tests } in &self.baselines {
            let footing = Arc::make_mut(&mut self.footings).entry(check.clone());
            footing.or_default().revert(check, tests, commit);
        }
        self.owed.clear();
        self.finished.reopen(reopened);
    }

    fn decide(&mut self, task: &str, choice: &Choice) {
        let how = match choice {
            Choice::Answer(answer) => {
                self.remark(format!("The caller answered on task {task}: {answer}"));
                return self.answers.push((task.into(), answer.clone()));
            }
            Choice::Done => {
                self.remark(format!("The caller marked task {task} as done; it had no review."));
                How::DoneByCaller
            }
            Choice::Skip => {
                self.remark(format!("The caller skipped task {task}."));
                How::Skipped
            }
        };
        self.finish(Finished::bare(task, how));
    }

    fn finish(&mut self, finished: Finished) {
        self.dropped.remove(&finished.task);
        self.finished.add(finished);
    }

    fn merging(&mut self) -> Result<&mut Merge, String> {
        self.merge.as_mut().ok_or_else(|| "no merge has begun".into())
    }

    /// Whether a run is red in more than the tests that a test-first task left for a later one.
    pub fn refutes(&self, tests: &Tests) -> bool {
        let suite = self.footing(Rules::SUITE);
        let known = |name| self.owed.iter().chain(suite.old_failures()).any(|it| it == name);
        tests.is_red() && !tests.named_failures().is_some_and(|failed| failed.iter().all(known))
    }

    pub fn lacks_wardens_pass(&self) -> bool {
        self.head != self.start && !self.docket.registers.warden_valid
    }

    /// The theorems that a finished task's report claims to prove, each with its Lean file.
    pub fn claimed_proofs(&self, task: &str) -> impl Iterator<Item = (&str, &str)> {
        let claim = self.finished(task).and_then(|done| done.claim.as_ref());
        let outputs = claim.into_iter().flat_map(|claim| &claim.outputs);
        outputs.filter_map(|(name, source)| Some((name.strip_prefix(OUTPUT)?, source.as_str())))
    }

    /// The workflow's word on a theorem goes before any agent's.
    pub fn goal(&self, theorem: &str) -> Option<Goal> {
        let mut asked = self.work.tasks.iter().flat_map(|task| &task.proofs).map(|it| &it.goal);
        let asked = asked.find(|goal| goal.theorem == theorem).cloned();
        asked.or_else(|| Goal::fixed_in(&self.shared.knowledge, theorem))
    }

    fn apply_to_parts(&mut self, event: &Event) -> Result<(), String> {
        self.steering.apply(event, &mut self.units, &self.dispatches);
        self.published.apply(event);
        let is_report = matches!(event, Event::Reported { .. });
        let red =
            run_of(&self.verified, Rules::SUITE).filter(|tests| is_report && self.refutes(tests));
        let Self { work, settings, start, head, units, dispatches, finished, .. } = self;
        let around =
            Around { work, rules: &settings.rules, start, head, units, dispatches, finished, red };
        self.staffing.apply(event, &around);
        self.shared.apply(event, &around)?;
        if self.docket.apply(event, &around) {
            let unsettled = self.docket.unsettled(&self.finished);
            if is_report && !unsettled.is_empty() {
                self.finished.reopen(&unsettled);
            }
            for id in self.docket.idle(&self.finished) {
                self.finish(Finished::bare(&id, How::Done));
            }
            self.docket.catch_up(&self.work, &self.finished, &self.head);
        }
        Ok(())
    }
}
