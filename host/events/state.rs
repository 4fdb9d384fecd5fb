//! An iteration's state: the fold of its events.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    Choice, Commit, Denial, Dispatch, Event, Merge, Record, Remote, Session, Source, Spending,
    TESTER_TASK, Tests, Unit, Work,
};
use crate::{
    review::{Light, Review, Step, Stop},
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
            Event::Planned { work } => self.work = Arc::new((**work).clone()),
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

    fn advance(&mut self, commit: &str, is_work: bool) {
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

    fn unit(&mut self, name: &str) -> Result<&mut Unit, String> {
        self.units.get_mut(name).ok_or_else(|| format!("task `{name}` has not begun"))
    }

    fn merging(&mut self) -> Result<&mut Merge, String> {
        self.merge.as_mut().ok_or_else(|| "no merge has begun".into())
    }

    fn dispatch(&mut self, number: u32) -> Result<&mut Dispatch, String> {
        let found = self.dispatches.get_mut(number as usize);
        let dispatch = found.ok_or_else(|| format!("no dispatch {number}"))?;
        dispatch.catch_up(self.millis);
        Ok(dispatch)
    }

    fn apply_to_dispatch(&mut self, record: &Record) -> Result<(), String> {
        if let Event::Called { dispatch, .. } | Event::Returned { dispatch, .. } = record.event
            && let Some(dispatch) = self.dispatches.get(dispatch as usize)
            && let Some(unit) = self.units.get_mut(&dispatch.unit)
        {
            unit.saved = None;
        }
        match &record.event {
            Event::Dispatched { dispatch, unit: name, agent, tree, .. } => {
                if *dispatch as usize != self.dispatches.len() {
                    return Err(format!("dispatch {dispatch} is out of order"));
                }
                let unit = self.unit(name)?;
                let task = unit.task().to_owned();
                (unit.open, unit.saved) = (Some(*dispatch), tree.clone());
                *unit.attempts.entry((agent.name.clone(), task.clone())).or_default() += 1;
                let reviews = matches!(unit.review.step(), Step::Review(_));
                let commit = reviews.then(|| unit.head().to_owned());
                self.dispatches.push(Dispatch {
                    unit: name.clone(),
                    task,
                    agent: agent.clone(),
                    commit,
                    started: record.at,
                    began: self.millis,
                    millis: 0,
                    status: None,
                    error: None,
                    calls: 0,
                    spending: Spending::default(),
                    retries: 0,
                });
            }
            Event::Called { dispatch, seq, .. } => {
                self.dispatch(*dispatch)?.calls = seq.saturating_add(1)
            }
            Event::Returned { dispatch, bill: Some(bill), .. } => {
                self.dispatch(*dispatch)?.spending += (*bill).into();
                self.spending += (*bill).into();
            }
            Event::Waited { dispatch, .. } => self.dispatch(*dispatch)?.retries += 1,
            Event::Failed { dispatch, error } => {
                let dispatch = self.dispatch(*dispatch)?;
                dispatch.error = Some(error.clone());
                let name = dispatch.unit.clone();
                let unit = self.unit(&name)?;
                (unit.open, unit.unstaged) = (None, unit.is_writing());
            }
            Event::Reported { dispatch, report } => {
                let dispatch = self.dispatch(*dispatch)?;
                dispatch.status = Some(report.status);
                let (name, commit) = (dispatch.unit.clone(), dispatch.commit.clone());
                let unit = self.unit(&name)?;
                (unit.open, unit.unstaged, unit.reviewed) = (None, unit.is_writing(), commit);
                unit.review.reported(report);
                if *unit.review.step() == Step::Done {
                    self.close(&name, &[])?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn apply_to_unit(&mut self, event: &Event) -> Result<(), String> {
        match event {
            Event::Begun { unit, tasks, role, stages, base, slot } => {
                if tasks.is_empty() {
                    return Err("a unit has no tasks".into());
                }
                let test_first = !matches!(self.work.source, Source::Mini { .. });
                let mut review = Review::new(*role, tasks.len(), stages.clone(), test_first);
                if let Some(dropped) = self.dropped.get(unit) {
                    review.earlier_findings.clone_from(&dropped.review.earlier_findings);
                }
                let begun = Unit {
                    tasks: tasks.clone(),
                    role: *role,
                    base: base.clone(),
                    slot: slot.clone(),
                    review,
                    commits: Vec::new(),
                    draft: None,
                    unstaged: false,
                    saved: None,
                    open: None,
                    findings: Vec::new(),
                    undone: Vec::new(),
                    tests: None,
                    attempts: HashMap::new(),
                    reviewed: None,
                };
                self.units.insert(unit.clone(), begun);
            }
            Event::Staged { unit: name, tree, undone }
            | Event::Hooked { unit: name, tree, undone, .. } => {
                self.flag(name, undone);
                let unit = self.unit(name)?;
                (unit.draft, unit.unstaged) = (Some(tree.clone()), false);
                add_new(&mut unit.undone, undone);
            }
            Event::Remote { unit, news: Remote::Mirrored { tree } } => {
                self.unit(unit)?.saved = Some(tree.clone());
            }
            Event::Refused { unit, brief } => self.unit(unit)?.review.reject(brief.clone()),
            Event::Committed { unit: name, commit, findings } => {
                self.flag(name, findings);
                let unit = self.unit(name)?;
                unit.commits.retain(|earlier| earlier.task != commit.task);
                unit.commits.push(commit.clone());
                (unit.draft, unit.findings) = (None, findings.clone());
                unit.review.committed();
            }
            Event::Unchanged { unit } => self.close(unit, &[])?,
            Event::Tested { unit: name, tests, findings } => {
                self.flag(name, findings);
                let unit = self.unit(name)?;
                add_new(&mut unit.findings, findings);
                unit.review.tested(tests.light, format!("The tests fail. {}", tests.gist));
                unit.tests = Some(tests.clone());
            }
            Event::Rebased { unit, base, commits, tree, conflicts } => {
                let unit = self.unit(unit)?;
                (unit.base, unit.commits) = (base.clone(), commits.clone());
                if conflicts.is_empty() {
                    unit.review.rebased();
                } else {
                    unit.draft = Some(tree.clone());
                    unit.review.reject(format!(
                        "Other work reached the branch first and conflicts with this change. \
                         Resolve the conflict markers, keeping the intent of both sides, in: {}",
                        conflicts.join(", ")
                    ));
                }
            }
            Event::Joined { unit: name, files } => {
                let unit = self.unit(name)?;
                let (head, tests) = (unit.head().to_owned(), unit.tests.clone());
                if let Some(tests) = &tests {
                    let still_red = tests.light != Light::Green;
                    let failed = tests.named_failures().filter(|_| still_red).unwrap_or_default();
                    self.owed = failed
                        .iter()
                        .filter(|name| !self.excused.contains(*name))
                        .cloned()
                        .collect();
                }
                self.tests = tests;
                self.advance(&head, true);
                self.close(name, files)?;
            }
            Event::Dropped { unit: name } => {
                let unit = self.end_attempt(name)?;
                self.dropped.insert(name.clone(), unit);
            }
            _ => {}
        }
        Ok(())
    }

    fn flag(&mut self, unit: &str, findings: &[Finding]) {
        let entries: Vec<_> =
            findings.iter().map(|found| (unit.to_owned(), found.clone())).collect();
        add_new(&mut self.flagged, &entries);
    }

    fn end_attempt(&mut self, name: &str) -> Result<Unit, String> {
        let unit = self.units.remove(name).ok_or_else(|| format!("task `{name}` has not begun"))?;
        if unit.review.rejections > 0 {
            *self.rejections.entry(name.into()).or_default() += u32::from(unit.review.rejections);
        }
        Ok(unit)
    }

    /// Moves a unit's tasks among the finished ones.
    fn close(&mut self, name: &str, files: &[String]) -> Result<(), String> {
        let unit = self.end_attempt(name)?;
        self.route_findings(name, &unit);
        self.doubt_proofs_in(files);
        let joined = *unit.review.step() == Step::Join;
        let verdicts = &unit.review.verdicts;
        for (position, task) in unit.tasks.iter().enumerate() {
            let mut finished = Finished {
                commit: unit.commits.iter().find(|commit| joined && commit.task == *task).cloned(),
                claim: unit.review.claims.get(position).cloned(),
                verdicts: verdicts
                    .iter()
                    .map(|v| (v.stage.agent.clone(), v.report.status))
                    .collect(),
                reviewed: unit.reviewed.clone(),
                ..Finished::bare(task, How::Done)
            };
            if position + 1 == unit.tasks.len() {
                finished.notes = verdicts.iter().map(|verdict| verdict.report.clone()).collect();
                finished.files = files.to_vec();
            }
            self.finish(finished);
            self.await_proofs(task);
        }
        Ok(())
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

fn add_new<T: PartialEq + Clone>(list: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}
