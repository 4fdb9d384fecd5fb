//! How the events of a unit and of its dispatches change the state.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{Checked, Dispatch, Finished, How, Spending, State, Unit, footing, proofs};
use crate::{
    events::{Act, DoubtKind, Event, Finding, Record, Remote, Rules, Source, Tests},
    review::{Review, Step},
};

impl State {
    pub(super) fn unit(&mut self, name: &str) -> Result<&mut Unit, String> {
        self.units.get_mut(name).ok_or_else(|| format!("task `{name}` has not begun"))
    }

    fn dispatch(&mut self, number: u32) -> Result<&mut Dispatch, String> {
        let found = self.dispatches.get_mut(number as usize);
        let dispatch = found.ok_or_else(|| format!("no dispatch {number}"))?;
        dispatch.catch_up(self.millis);
        Ok(dispatch)
    }

    pub(super) fn apply_to_dispatch(&mut self, record: &Record) -> Result<(), String> {
        if let Event::Called { dispatch, .. } | Event::Returned { dispatch, .. } = record.event
            && let Some(dispatch) = self.dispatches.get(dispatch as usize)
            && dispatch.beside.is_none()
            && let Some(unit) = self.units.get_mut(&dispatch.unit)
        {
            unit.saved = None;
        }
        match &record.event {
            Event::Dispatched { dispatch, unit: name, agent, tree, beside, .. } => {
                if *dispatch as usize != self.dispatches.len() {
                    return Err(format!("dispatch {dispatch} is out of order"));
                }
                let unit = self.unit(name)?;
                let task = unit.task().to_owned();
                match *beside {
                    Some(stage) if stage >= unit.review.stages().len() => {
                        return Err(format!("there is no review stage {stage}"));
                    }
                    Some(stage) => drop(unit.open_beside.insert(stage, *dispatch)),
                    None => (unit.open, unit.saved) = (Some(*dispatch), tree.clone()),
                }
                *unit.attempts.entry((agent.name.clone(), task.clone())).or_default() += 1;
                let reviews = unit.review.stage().or(*beside).is_some();
                let commit = reviews.then(|| unit.head().to_owned());
                self.dispatches.push(Dispatch {
                    unit: name.clone(),
                    task,
                    agent: agent.clone(),
                    commit,
                    beside: *beside,
                    is_thrown_away: false,
                    started: record.at,
                    began: self.millis,
                    millis: 0,
                    status: None,
                    cause: None,
                    error: None,
                    calls: 0,
                    tool_calls: 0,
                    spending: Spending::default(),
                    retries: 0,
                    truncated_to: None,
                });
            }
            Event::Called { dispatch, seq, .. } => {
                self.dispatch(*dispatch)?.calls = seq.saturating_add(1)
            }
            Event::Acted { dispatch, act } => {
                self.dispatch(*dispatch)?.tool_calls += u64::from(matches!(act, Act::Used { .. }))
            }
            Event::Returned { dispatch, bill: Some(bill), .. }
            | Event::Billed { dispatch, bill } => {
                let dispatch = self.dispatch(*dispatch)?;
                dispatch.spending += (*bill).into();
                if bill.truncated {
                    dispatch.truncated_to = Some(bill.usage.prompt());
                }
                self.spending += (*bill).into();
            }
            Event::Waited { dispatch, .. } => self.dispatch(*dispatch)?.retries += 1,
            Event::Failed { dispatch, cause, error } => {
                let dispatch = self.dispatch(*dispatch)?;
                (dispatch.cause, dispatch.error) = (Some(*cause), Some(error.clone()));
                let (name, beside) = (dispatch.unit.clone(), dispatch.beside);
                self.unit(&name)?.end_dispatch(beside);
            }
            Event::Reported { dispatch, report } => {
                let dispatch = self.dispatch(*dispatch)?;
                dispatch.status = Some(report.status);
                let (name, commit) = (dispatch.unit.clone(), dispatch.commit.clone());
                let beside = dispatch.beside;
                let unit = self.unit(&name)?;
                unit.end_dispatch(beside);
                unit.reviewed = commit;
                if unit.review.rules.parallel_reviews {
                    unit.review.turn_to(beside.unwrap_or(0));
                }
                let redone = unit.review.redone;
                unit.review.reported(report);
                if *unit.review.step() == Step::Done {
                    self.close(&name, &[])?;
                } else if unit.review.redone > redone {
                    self.throw_away(&name, true);
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn apply_to_unit(&mut self, event: &Event) -> Result<(), String> {
        match event {
            Event::Begun { unit, tasks, role, stages, base, slot, ahead_of } => {
                if tasks.is_empty() {
                    return Err("a unit has no tasks".into());
                }
                let test_first = !matches!(self.work.source, Source::Mini { .. });
                let rules = self.settings.rules.clone();
                let mut review = Review::new(*role, tasks.len(), stages.clone(), test_first, rules);
                if let Some(dropped) = self.dropped.get(unit) {
                    review.earlier_findings.clone_from(&dropped.review.earlier_findings);
                }
                let begun = Unit {
                    tasks: tasks.clone(),
                    role: *role,
                    base: base.clone(),
                    // It may have joined since it was chosen.
                    ahead_of: ahead_of.clone().filter(|_| *base != self.tip),
                    is_outdated: false,
                    since: self.dispatches.len(),
                    slot: slot.clone(),
                    review,
                    commits: Vec::new(),
                    draft: None,
                    unstaged: false,
                    saved: None,
                    open: None,
                    open_beside: BTreeMap::new(),
                    beside: None,
                    findings: Vec::new(),
                    undone: Vec::new(),
                    left_out: Vec::new(),
                    footings: Arc::clone(&self.footings),
                    evidence: Vec::new(),
                    runs: Vec::new(),
                    attempts: HashMap::new(),
                    reviewed: None,
                };
                self.units.insert(unit.clone(), begun);
                ahead_of.iter().for_each(|below| self.pass_on_footings(below));
            }
            Event::Staged { unit: name, tree, undone, .. }
            | Event::Hooked { unit: name, tree, undone, .. } => {
                self.flag(name, undone);
                let unit = self.unit(name)?;
                (unit.draft, unit.unstaged) = (Some(tree.clone()), false);
                add_new(&mut unit.undone, undone);
                if let Event::Staged { left_out, .. } = event {
                    add_new(&mut unit.left_out, left_out);
                }
            }
            Event::Remote { unit, news: Remote::Mirrored { tree } } => {
                self.unit(unit)?.saved = Some(tree.clone());
            }
            Event::Refused { unit, brief } => self.unit(unit)?.review.reject(brief.clone()),
            Event::Committed { unit: name, commit, findings } => {
                self.flag(name, findings);
                let unit = self.unit(name)?;
                let is_same = unit.commits.last().is_some_and(|last| last.tree == commit.tree);
                unit.commits.retain(|earlier| earlier.task != commit.task);
                unit.commits.push(commit.clone());
                (unit.draft, unit.findings) = (None, findings.clone());
                unit.evidence.clear();
                unit.review.committed();
                if !is_same {
                    self.outdate_those_above(name);
                }
            }
            Event::Unchanged { unit } => self.close(unit, &[])?,
            Event::Tested { unit: name, check, tests, findings } => {
                self.flag(name, findings);
                self.note_flaky(Some(name), check, tests);
                let unit = self.unit(name)?;
                let redone = unit.review.redone;
                add_new(&mut unit.findings, findings);
                let position = unit.review.rules.sequence().position(|known| known == check);
                let position =
                    position.ok_or_else(|| format!("the rules name no check `{check}`"))?;
                unit.review.checked(position, tests);
                footing::enter(&mut unit.evidence, check, tests);
                if tests.tree.is_some() && !tests.reused {
                    unit.runs.push(Checked { check: check.clone(), tests: tests.clone() });
                }
                self.follow_check(name, redone)?;
                self.pass_on_footings(name);
            }
            Event::Skipped { unit: name, stage, why } => {
                let review = &mut self.unit(name)?.review;
                if review.stage().is_none() || review.waiting().all(|it| it != *stage) {
                    return Err(format!("review stage {stage} is not waiting"));
                }
                let redone = review.redone;
                review.skip(*stage, why.clone());
                self.follow_check(name, redone)?;
            }
            Event::Rebased { unit: name, base, commits, tree, conflicts, ahead_of } => {
                let footings = Arc::clone(&self.footings);
                let still_ahead = ahead_of.clone().filter(|_| *base != self.tip);
                if std::mem::take(&mut self.unit(name)?.is_outdated) {
                    self.unit(name)?.review.undermine();
                    self.throw_away(name, false);
                }
                let unit = self.unit(name)?;
                let redone = unit.review.redone;
                let was_ahead = std::mem::replace(&mut unit.ahead_of, still_ahead).is_some();
                (unit.base, unit.commits) = (base.clone(), commits.clone());
                (unit.footings, unit.evidence) = (footings, Vec::new());
                if conflicts.is_empty() {
                    unit.review.rebased();
                } else {
                    unit.draft = Some(tree.clone());
                    let other = match was_ahead {
                        true => "The work that comes before it now",
                        false => "Other work reached the branch first and",
                    };
                    unit.review.reject(format!(
                        "{other} conflicts with this change. \
                         Resolve the conflict markers, keeping the intent of both sides, in: {}. \
                         A file without markers is binary, or one side has deleted or moved it.",
                        conflicts.join(", ")
                    ));
                }
                self.follow_check(name, redone)?;
                ahead_of.iter().for_each(|below| self.pass_on_footings(below));
            }
            Event::Joined { unit, files } => self.join(unit, files)?,
            Event::HandedOver { unit, .. } => {
                self.units.get_mut(unit).into_iter().for_each(|unit| unit.unstaged = false);
            }
            // They are about work that the next author does not get.
            Event::Escalated { unit, .. } => self.unit(unit)?.review.earlier_findings.clear(),
            Event::Dropped { unit: name } => {
                if self.unit(name)?.ahead_of.is_some() {
                    self.throw_away(name, true);
                }
                self.outdate_those_above(name);
                self.batch.take_if(|batch| batch.members.iter().any(|it| it.unit == *name));
                let unit = self.end_attempt(name)?;
                self.dropped.insert(name.clone(), unit);
            }
            _ => {}
        }
        Ok(())
    }

    /// After a step that may have sent a unit back. It had been `redone` so often before.
    fn follow_check(&mut self, name: &str, redone: u8) -> Result<(), String> {
        let unit = self.unit(name)?;
        let is_sent_back = !unit.has_candidate();
        if unit.review.redone > redone {
            self.throw_away(name, true);
        }
        // That was the one which made its batch fail.
        if is_sent_back && self.suspects.units.iter().any(|unit| unit == name) {
            self.suspects.units.clear();
        }
        Ok(())
    }

    pub(super) fn join(&mut self, name: &str, files: &[String]) -> Result<(), String> {
        let unit = self.unit(name)?;
        let (head, evidence) = (unit.head().to_owned(), unit.evidence.clone());
        if let Some(tests) = unit.tests() {
            let (excused, is_red) = (unit.footing(Rules::SUITE).excused, tests.is_red());
            let mut failed = tests.named_failures().unwrap_or_default().to_vec();
            failed.retain(|it| !excused.contains(it) && (is_red || self.owed.contains(it)));
            self.owed = failed.into_iter().collect();
        }
        evidence.iter().for_each(|run| self.branch_checked(&run.check, &run.tests));
        self.advance(&head, true);
        for unit in self.units.values_mut().filter(|unit| unit.base == head) {
            (unit.ahead_of, unit.is_outdated) = (None, false);
        }
        self.close(name, files)
    }

    pub(super) fn begin_check(&mut self, check: &str, tests: &Tests, excused: &[String]) {
        self.note_flaky(None, check, tests);
        footing::enter(&mut self.baselines, check, tests);
        let footing = Arc::make_mut(&mut self.footings).entry(check.into()).or_default();
        footing.begin(check, tests, excused);
        // A check that comes late has its baseline before work that is already on the branch.
        footing.last.take_if(|_| self.head != self.start);
        for unit in self.units.values_mut() {
            Arc::make_mut(&mut unit.footings).insert(check.into(), footing.clone());
        }
        if check == Rules::SUITE {
            self.tests = Some(tests.clone());
        }
    }

    /// Takes in a run on the branch itself.
    pub(super) fn branch_checked(&mut self, check: &str, tests: &Tests) {
        if let Some(footing) = Arc::make_mut(&mut self.footings).get_mut(check) {
            footing.advance(tests);
        }
        if check == Rules::SUITE {
            self.tests = Some(tests.clone());
        }
    }

    pub(super) fn note_flaky(&mut self, unit: Option<&str>, check: &str, tests: &Tests) {
        let in_batch = self.suspects.flaky(check, tests);
        for doubt in tests.doubts.iter().chain(&in_batch).filter(|it| it.kind == DoubtKind::Flaky) {
            if self.flaky.iter().all(|known| known.text != doubt.text) {
                self.flaky.push(unit.into_iter().fold(doubt.clone(), |doubt, unit| doubt.on(unit)));
            }
        }
    }

    fn flag(&mut self, unit: &str, findings: &[Finding]) {
        let entries: Vec<_> =
            findings.iter().map(|found| (unit.to_owned(), found.clone())).collect();
        add_new(&mut self.flagged, &entries);
    }

    fn end_attempt(&mut self, name: &str) -> Result<Unit, String> {
        let unit = self.units.remove(name).ok_or_else(|| format!("task `{name}` has not begun"))?;
        self.suspects.units.retain(|suspect| suspect != name);
        if unit.review.rejections > 0 {
            *self.rejections.entry(name.into()).or_default() += u32::from(unit.review.rejections);
        }
        Ok(unit)
    }

    /// Moves a unit's tasks among the finished ones.
    fn close(&mut self, name: &str, files: &[String]) -> Result<(), String> {
        let unit = self.end_attempt(name)?;
        self.docket.route_findings(&self.work, name, &unit);
        proofs::doubt_those_in(&mut self.docket, files);
        let joined = *unit.review.step() == Step::Join;
        let verdicts = &unit.review.verdicts;
        for (position, task) in unit.tasks.iter().enumerate() {
            let mut finished = Finished {
                commit: unit.commits.iter().find(|commit| joined && commit.task == *task).cloned(),
                claim: unit.review.claim(position),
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
                finished.doubts = unit.doubts(files);
            }
            if joined {
                finished.evidence.clone_from(&unit.evidence);
                finished.skipped = unit.review.skipped().collect();
            }
            self.finish(finished);
            if self.provers.contains(task) || self.claimed_proofs(task).next().is_some() {
                self.docket.unchecked.push(task.clone());
            }
        }
        Ok(())
    }
}

fn add_new<T: PartialEq + Clone>(list: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}
