//! The review loop, as a state machine: it is told what happened and says what comes next.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use crate::events::{DoubtKind, Finding, Reason, Report, Role, Rules, Skip, Stage, Status, Tests};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// Dispatch the author on the group's task at this position.
    Write(usize),
    /// Commit what the author left, as that task's commit.
    Commit(usize),
    /// Run the check at this position.
    Check(usize),
    /// Dispatch the stage at this position. With parallel reviews, it is the first of those that wait.
    Review(usize),
    Join,
    Done,
    Stop(Reason, String),
}

#[derive(Debug, Clone)]
pub struct Verdict {
    position: usize,
    pub stage: Stage,
    pub report: Report,
}

/// The loop over one group of tasks.
#[derive(Debug, Clone)]
pub struct Review {
    step: Step,
    pub rules: Rules,
    author: Role,
    tasks: usize,
    stages: Vec<Stage>,
    /// Whether a task may end red on purpose.
    test_first: bool,
    /// The candidate is red, and its author says that it should be.
    declared_red: bool,
    pub rejections: u8,
    /// What the candidate builds on was changed under it, and it has not been accepted since.
    is_undermined: bool,
    /// How often it was sent back for that. Those are no rejections.
    pub redone: u8,
    /// What each stage, or the author, has asked for since its last answer.
    questions: BTreeMap<Option<usize>, Vec<String>>,
    /// The loop stopped on a reviewer's word, and not on the author's work.
    pub is_stopped_by_reviewer: bool,
    /// Why the last attempt was rejected.
    pub repair: Option<String>,
    /// The author's latest report on each task.
    pub claims: Vec<Report>,
    /// What the author first said of each task, before any repair.
    first_summaries: Vec<String>,
    /// That the candidate fails the old tests, for a reviewer to rule on.
    pub changed_expectation: Option<String>,
    /// Who ruled that the task asks for that, and in which words it was put.
    ruling: Option<(String, String)>,
    /// The stages that have given a verdict on any attempt.
    have_looked: Vec<usize>,
    /// The verdicts on the current candidate.
    pub verdicts: Vec<Verdict>,
    /// What stages hold against the current candidate, while others have yet to answer.
    objections: BTreeMap<usize, String>,
    /// The stages that are not for the current candidate, by position.
    skipped: BTreeMap<usize, Skip>,
    pub earlier_findings: Vec<Finding>,
}

impl Review {
    pub fn new(
        author: Role,
        tasks: usize,
        stages: Vec<Stage>,
        test_first: bool,
        rules: Rules,
    ) -> Self {
        let can_confirm = stages.iter().any(|stage| stage.role.reviews_spec());
        Self {
            step: Step::Write(0),
            rules,
            author,
            tasks,
            stages,
            test_first: test_first && can_confirm,
            declared_red: false,
            rejections: 0,
            is_undermined: false,
            redone: 0,
            questions: BTreeMap::new(),
            is_stopped_by_reviewer: false,
            repair: None,
            claims: Vec::new(),
            first_summaries: Vec::new(),
            changed_expectation: None,
            ruling: None,
            have_looked: Vec::new(),
            verdicts: Vec::new(),
            objections: BTreeMap::new(),
            skipped: BTreeMap::new(),
            earlier_findings: Vec::new(),
        }
    }

    pub fn step(&self) -> &Step {
        &self.step
    }

    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// The stage whose turn it is, if it is not the author's or the host's.
    pub fn stage(&self) -> Option<usize> {
        if let Step::Review(stage) = self.step { Some(stage) } else { None }
    }

    /// The stages that have yet to answer on the candidate.
    pub fn waiting(&self) -> impl Iterator<Item = usize> {
        let accepts = |stage| self.verdicts.iter().any(|verdict| verdict.position == stage);
        self.due().filter(move |it| !accepts(*it) && !self.objections.contains_key(it))
    }

    /// The stages that are for the candidate.
    fn due(&self) -> impl Iterator<Item = usize> {
        (0..self.stages.len()).filter(|stage| !self.skipped.contains_key(stage))
    }

    /// Each stage that is not for the candidate, by name.
    pub fn skipped(&self) -> impl Iterator<Item = (String, Skip)> {
        self.skipped.iter().map(|(stage, why)| (self.stages[*stage].agent.clone(), why.clone()))
    }

    /// A stage that waits is not for the candidate. What only it could confirm stays unconfirmed.
    pub fn skip(&mut self, stage: usize, why: Skip) {
        let unconfirmed = format!(
            "The tests fail, and nobody can confirm that the task is meant to end red: {} is {why}.",
            self.stages[stage].agent
        );
        self.skipped.insert(stage, why);
        if self.declared_red && !self.due().any(|it| self.stages[it].role.reviews_spec()) {
            return self.reject(unconfirmed);
        }
        self.step = self.next_review();
        self.is_undermined &= self.step != Step::Join;
    }

    /// Makes it this stage's turn, among parallel reviews.
    pub fn turn_to(&mut self, stage: usize) {
        if self.stage().is_some() {
            self.step = Step::Review(stage);
        }
    }

    /// What the agent of the current step has asked for.
    pub fn questions(&self) -> &[String] {
        self.questions.get(&self.stage()).map_or(&[], Vec::as_slice)
    }

    pub fn is_declared_red(&self) -> bool {
        self.declared_red
    }

    pub fn has_looked(&self, stage: usize) -> bool {
        self.have_looked.contains(&stage)
    }

    /// Whether the author says that the work is meant to end red, and may say so.
    pub fn expects_red(&self) -> bool {
        self.test_first && self.claims.last().is_some_and(|claim| claim.expects_red)
    }

    /// Whether this stage has a changed expectation to rule on: the spec reviewer, or else the first.
    pub fn must_rule(&self, stage: usize) -> bool {
        let ruler = self.due().nth(ruler(self.due().map(|it| self.stages[it].role)));
        self.changed_expectation.is_some() && Some(stage) == ruler
    }

    /// Who ruled for the candidate's changed expectation. After a rebase, it may be another one.
    pub fn ruling(&self) -> Option<(&str, bool)> {
        let (agent, on) = self.ruling.as_ref()?;
        (self.changed_expectation.as_ref() == Some(on)).then_some((agent, true))
    }

    /// The author's last word on a task, with what it said of the work before any repair.
    pub fn claim(&self, task: usize) -> Option<Report> {
        let (mut claim, first) = (self.claims.get(task)?.clone(), self.first_summaries.get(task)?);
        if claim.not_done().is_none() && !claim.summary.contains(first) {
            claim.summary = format!("{first}\nRepair: {}", claim.summary);
        }
        Some(claim)
    }

    /// The agent of the current step answered.
    pub fn reported(&mut self, report: &Report) {
        let is_reviewers = self.stage().is_some() && !report.status.is_final();
        match (report.status, self.step.clone()) {
            (Status::Blocked, _) => self.step = Step::Stop(Reason::WorkerBlocked, report.in_full()),
            (Status::NeedsContext, _) => {
                self.questions.entry(self.stage()).or_default().push(report.in_full());
                if self.questions().len() >= usize::from(self.rules.strikes) {
                    self.step = Step::Stop(Reason::ContextExhausted, report.in_full());
                }
            }
            (_, Step::Write(task)) => self.claimed(task, report),
            (_, Step::Review(position)) => self.judge(position, report),
            _ => {}
        }
        self.is_stopped_by_reviewer |= is_reviewers && matches!(self.step, Step::Stop(..));
    }

    fn claimed(&mut self, task: usize, report: &Report) {
        self.questions.clear();
        let (mut claim, earlier) =
            (report.clone(), self.claims.drain(task.min(self.claims.len())..));
        // What the tester found in the product outlasts a repair of its own tests.
        let keeps = self.author == Role::Tester && self.rules.mends_late_findings;
        let found = earlier.filter(|_| keeps).flat_map(|earlier| earlier.findings);
        claim.findings.extend(found.filter(|it| !report.findings.contains(it)));
        self.claims.push(claim);
        if self.first_summaries.len() == task {
            let did_work = report.not_done().is_none();
            self.first_summaries.push(if did_work { &*report.summary } else { "" }.into());
        }
        let writes = self.author.may_write();
        self.step = if writes { Step::Commit(task) } else { Step::Done };
    }

    fn judge(&mut self, position: usize, report: &Report) {
        self.questions.remove(&Some(position));
        self.have_looked.push(position);
        let stage = self.stages[position].clone();
        match self.objection(position, &stage, report) {
            Some(says) => drop(self.objections.insert(position, says)),
            None => {
                self.verdicts.push(Verdict { position, stage, report: report.clone() });
                self.verdicts.sort_by_key(|verdict| verdict.position);
            }
        }
        self.step = self.next_review();
        self.is_undermined &= self.step != Step::Join || !self.objections.is_empty();
        if !self.objections.is_empty() && (self.step == Step::Join || !self.rules.parallel_reviews)
        {
            self.reject(Vec::from_iter(self.objections.values().cloned()).join("\n\n"));
        }
    }

    /// Why a stage's answer sends the candidate back, if it does.
    fn objection(&mut self, position: usize, stage: &Stage, report: &Report) -> Option<String> {
        let agent = &stage.agent;
        if !report.status.accepts() {
            self.earlier_findings.extend(report.findings.iter().cloned());
            return Some(format!("{agent}: {}", report.in_full()));
        }
        if self.declared_red && stage.role.reviews_spec() && !report.expects_red {
            return Some(format!(
                "The tests fail, and {agent} did not confirm that the task is meant to end red."
            ));
        }
        let changed = self.changed_expectation.clone().filter(|_| self.must_rule(position))?;
        if report.ruling()? {
            self.ruling = Some((agent.clone(), changed));
            return None;
        }
        let said = report.in_full();
        Some(format!("{changed} {agent} ruled that the task does not ask for that: {said}"))
    }

    fn next_review(&self) -> Step {
        self.waiting().next().map_or(Step::Join, Step::Review)
    }

    pub fn committed(&mut self) {
        if let Step::Commit(task) = self.step {
            self.repair = None;
            self.step =
                if task + 1 < self.tasks { Step::Write(task + 1) } else { self.check_at(0) };
        }
    }

    fn check_at(&self, position: usize) -> Step {
        self.rules.sequence().nth(position).map_or(self.next_review(), |_| Step::Check(position))
    }

    /// The check or trial at `position` ran.
    pub fn checked(&mut self, position: usize, run: &Tests) {
        let (red, gist) = (run.is_red(), &run.gist);
        let moved = match self.verdicts.is_empty() {
            true => "",
            false => "This was accepted, and has since been put on top of other tasks' work. ",
        };
        let failure = |name| format!("{moved}The {}. {gist}", Rules::fails(name));
        match self.rules.checks.get(position) {
            Some(name) if name == Rules::SUITE => {
                // After a rebase the verdicts stand, but they cannot cover a failure that nobody saw.
                let unseen = !self.verdicts.is_empty() && !self.declared_red;
                if red && (unseen || !self.expects_red()) {
                    return self.reject(failure(name));
                }
                (self.declared_red, self.changed_expectation) = (red, None);
            }
            // A plan's validation commands mostly run the same tests.
            Some(name) if self.declared_red && name.starts_with(Rules::OF_PLAN) => {}
            Some(name) if red => return self.reject(failure(name)),
            _ => {}
        }
        let changed = run.doubts.iter().filter(|it| it.kind == DoubtKind::ChangedExpectation);
        changed.for_each(|doubt| self.changed_expectation = Some(doubt.text.clone()));
        self.step = self.check_at(position + 1);
        self.is_undermined &= self.step != Step::Join;
    }

    /// What work ahead was written on has changed. It may have met its task only with the help of
    /// that, so no verdict stands.
    pub fn undermine(&mut self) {
        (self.is_undermined, self.ruling) = (true, None);
        self.verdicts.clear();
        self.objections.clear();
    }

    /// The candidate moved cleanly onto a newer tip: its verdicts stand, after a retest. It may
    /// have followed a file to a new name, so no stage stays skipped.
    pub fn rebased(&mut self) {
        self.skipped.clear();
        self.step = self.check_at(0);
    }

    /// Sends the work back to its author, or stops if that has happened too often.
    pub fn reject(&mut self, mut brief: String) {
        if std::mem::take(&mut self.is_undermined) {
            self.redone = self.redone.saturating_add(1);
            brief.insert_str(0, "The task before this one has changed since this was written. ");
        } else {
            self.rejections += 1;
        }
        self.send_back(brief);
    }

    /// As [`Self::reject`], through no fault of the author's.
    pub fn send_back(&mut self, brief: String) {
        self.verdicts.clear();
        self.objections.clear();
        self.skipped.clear();
        (self.declared_red, self.changed_expectation, self.ruling) = (false, None, None);
        self.step = match self.step {
            _ if self.rejections >= self.rules.strikes => {
                Step::Stop(Reason::ReviewLoopExhausted, brief.clone())
            }
            Step::Commit(task) => Step::Write(task),
            _ => Step::Write(self.tasks - 1),
        };
        self.repair = Some(brief);
    }
}

/// The position of the stage that rules on a changed expectation.
pub fn ruler(mut roles: impl Iterator<Item = Role>) -> usize {
    roles.position(Role::reviews_spec).unwrap_or(0)
}
