//! An iteration's state: the fold of its events.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::{
    Choice, Commit, Denial, Dispatch, Event, Merge, Record, Session, Spending, TESTER_TASK, Tests,
    Unit, Work,
};
use crate::{
    review::Stop,
    team::{Finding, Report, Status},
};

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
    pub session: Arc<Session>,
    pub work: Arc<Work>,
    pub(super) provers: HashSet<String>,
    pub remarks: Vec<String>,
    pub baseline: Option<Tests>,
    /// Tests that failed before any task.
    pub excused: BTreeSet<String>,
    /// Tests that a test-first task left red. They must pass before DONE.
    pub owed: BTreeSet<String>,
    /// The latest run on the branch itself.
    pub tests: Option<Tests>,
    /// The latest run on a clean checkout.
    pub verified: Option<Tests>,
    pub units: BTreeMap<String, Unit>,
    /// In the order in which they finished.
    pub finished: Vec<Finished>,
    finished_at: HashMap<String, usize>,
    /// What the caller has answered, by task.
    pub answers: Vec<(String, String)>,
    /// The last attempt at each task that had to start afresh.
    pub dropped: BTreeMap<String, Unit>,
    /// Refs that hold work which is on no branch, with their units.
    pub saved: Vec<(String, String)>,
    /// The host's findings on every candidate, accepted or not, by unit.
    pub flagged: Vec<(String, Finding)>,
    /// How often each unit was sent back, in the attempts that are over.
    pub rejections: HashMap<String, u32>,
    pub dispatches: Vec<Dispatch>,
    pub shared: super::Shared,
    pub staffing: super::Staffing,
    pub docket: super::Docket,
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

#[derive(Debug, Clone)]
pub struct Finished {
    pub task: String,
    pub how: How,
    pub commit: Option<Commit>,
    pub claim: Option<Report>,
    /// The verdict of each stage on the unit.
    pub verdicts: Vec<(String, Status)>,
    pub reviewed: Option<String>,
    /// What accepting reviewers noted, on the unit's last task.
    pub notes: Vec<Report>,
    /// The files that the unit changed, on its last task.
    pub files: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum How {
    Done,
    DoneByCaller,
    Skipped,
}

impl State {
    pub fn branch(&self) -> String {
        format!("iter/{}", self.iter)
    }

    /// The latest commit that holds only the user's own code.
    pub fn foundation(&self) -> &str {
        self.merge.as_ref().map_or(&self.start, |merge| &merge.proposal.onto)
    }

    pub fn finished(&self, task: &str) -> Option<&Finished> {
        self.finished_at.get(task).map(|&position| &self.finished[position])
    }

    /// The finished tasks of the work itself, without the tester, added cases and skipped ones.
    pub fn completed(&self) -> impl Iterator<Item = &Finished> {
        let is_own = |task: &str| task != TESTER_TASK && !self.docket.added(task);
        self.finished.iter().filter(move |done| is_own(&done.task) && done.how != How::Skipped)
    }

    /// Adds one event. The error says why it cannot follow the earlier ones.
    pub fn apply(&mut self, record: &Record) -> Result<(), String> {
        self.pass_time(record);
        let finished = self.finished.len();
        match &record.event {
            Event::Started { iter, date, base, commit, .. } => {
                (self.iter, self.date, self.base) = (iter.clone(), date.clone(), base.clone());
                (self.start, self.tip, self.head) =
                    (commit.clone(), commit.clone(), commit.clone());
            }
            Event::Opened { session } => {
                if session.project.test != self.session.project.test {
                    (self.baseline, self.verified) = (None, None);
                }
                (self.session, self.merge) = (Arc::new((**session).clone()), None);
                if let Ending::Stopped(stop) = std::mem::take(&mut self.ending) {
                    self.last_stop = Some(stop);
                }
            }
            Event::Planned { work } => {
                (self.work, self.provers) =
                    (Arc::new((**work).clone()), super::proofs::provers(&work.tasks));
            }
            Event::Remarked { text } => self.remark(text.clone()),
            Event::Adopted { commit } => self.advance(commit, true),
            Event::Kept { commit } => self.advance(commit, false),
            Event::Reverted { commit, reopened } => self.revert(commit, reopened),
            Event::Decided { task, choice } => self.decide(task, choice),
            Event::Baseline { tests, excused } => {
                self.excused = excused.iter().cloned().collect();
                (self.baseline, self.tests) = (Some(tests.clone()), Some(tests.clone()));
            }
            Event::Verified { tests } => {
                (self.verified, self.tests) = (Some(tests.clone()), Some(tests.clone()));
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
            Event::Merged => self.ending = Ending::Merged,
            Event::Discarded { .. } => (self.ending, self.merge) = (Ending::Discarded, None),
            Event::Merging { proposal } => self.merge = Some((**proposal).clone().into()),
            Event::Retested { tests } => self.merging()?.retest = Some(tests.clone()),
            Event::Landing { .. } => self.merging()?.landing = true,
            Event::WrappedUp => self.merging()?.wrapped_up = true,
            Event::Withdrawn => self.merge = None,
            Event::SettingUp { .. } | Event::SetUp { .. } => {}
            Event::Dispatched { .. }
            | Event::Called { .. }
            | Event::Returned { .. }
            | Event::Waited { .. }
            | Event::Reported { .. }
            | Event::Failed { .. } => self.apply_to_dispatch(record)?,
            event => self.apply_to_unit(event)?,
        }
        self.apply_to_docket(&record.event);
        self.apply_to_staffing(&record.event);
        self.apply_to_team(&record.event, finished)
    }

    fn pass_time(&mut self, record: &Record) {
        let running = self.ending == Ending::Open
            && !matches!(
                record.event,
                Event::Started { .. } | Event::Opened { .. } | Event::Discarded { .. }
            );
        if running {
            let passed = record.at.saturating_sub(self.at).max(0);
            self.millis = self.millis.saturating_add(passed);
        }
        if matches!(record.event, Event::Ended { .. }) {
            let open = self.units.values().filter_map(|unit| unit.open);
            open.for_each(|open| self.dispatches[open as usize].catch_up(self.millis));
        }
        self.at = record.at;
    }

    fn remark(&mut self, text: String) {
        if !self.remarks.contains(&text) {
            self.remarks.push(text);
        }
    }

    pub(super) fn advance(&mut self, commit: &str, is_work: bool) {
        self.former_tip = Some(std::mem::replace(&mut self.tip, commit.into()));
        if is_work {
            self.head = commit.into();
        }
    }

    fn revert(&mut self, commit: &str, reopened: &[String]) {
        self.advance(commit, true);
        // Whatever was known of the tests was about work that is gone.
        self.tests = self.baseline.clone().filter(|tests| tests.commit == commit);
        self.owed.clear();
        self.finished.retain(|done| !reopened.contains(&done.task));
        let tasks = self.finished.iter().map(|done| done.task.clone());
        self.finished_at = tasks.zip(0..).collect();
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

    pub(super) fn finish(&mut self, finished: Finished) {
        self.dropped.remove(&finished.task);
        self.finished_at.insert(finished.task.clone(), self.finished.len());
        self.finished.push(finished);
    }

    fn merging(&mut self) -> Result<&mut Merge, String> {
        self.merge.as_mut().ok_or_else(|| "no merge has begun".into())
    }
}

impl Finished {
    pub(super) fn bare(task: &str, how: How) -> Self {
        Self {
            task: task.into(),
            how,
            commit: None,
            claim: None,
            verdicts: Vec::new(),
            reviewed: None,
            notes: Vec::new(),
            files: Vec::new(),
        }
    }
}
