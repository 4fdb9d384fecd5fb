//! The review loop, as a state machine: it is told what happened and says what comes next.

#[cfg(test)]
mod tests;

use crate::events::{Finding, Reason, Report, Role, Rules, Stage, Status, TestResult};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// Dispatch the author on the group's task at this position.
    Write(usize),
    /// Commit what the author left, as that task's commit.
    Commit(usize),
    /// Run the check at this position.
    Check(usize),
    /// Dispatch the stage at this position.
    Review(usize),
    Join,
    Done,
    Stop(Reason, String),
}

#[derive(Debug, Clone)]
pub struct Verdict {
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
    /// What the agent of the current step has asked for.
    pub questions: Vec<String>,
    /// Why the last attempt was rejected.
    pub repair: Option<String>,
    /// The author's latest report on each task.
    pub claims: Vec<Report>,
    /// The verdicts on the current candidate.
    pub verdicts: Vec<Verdict>,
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
        let can_confirm = stages.iter().any(|stage| stage.role == Role::SpecReviewer);
        Self {
            step: Step::Write(0),
            rules,
            author,
            tasks,
            stages,
            test_first: test_first && can_confirm,
            declared_red: false,
            rejections: 0,
            questions: Vec::new(),
            repair: None,
            claims: Vec::new(),
            verdicts: Vec::new(),
            earlier_findings: Vec::new(),
        }
    }

    pub fn step(&self) -> &Step {
        &self.step
    }

    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    pub fn is_declared_red(&self) -> bool {
        self.declared_red
    }

    /// The agent of the current step answered.
    pub fn reported(&mut self, report: &Report) {
        match (report.status, self.step.clone()) {
            (Status::Blocked, _) => self.step = Step::Stop(Reason::WorkerBlocked, report.in_full()),
            (Status::NeedsContext, _) => {
                self.questions.push(report.in_full());
                if self.questions.len() >= usize::from(self.rules.strikes) {
                    self.step = Step::Stop(Reason::ContextExhausted, report.in_full());
                }
            }
            (_, Step::Write(task)) => {
                self.questions.clear();
                self.claims.truncate(task);
                self.claims.push(report.clone());
                let writes = self.author.may_write();
                self.step = if writes { Step::Commit(task) } else { Step::Done };
            }
            (_, Step::Review(position)) => {
                self.questions.clear();
                self.judge(position, report);
            }
            _ => {}
        }
    }

    fn judge(&mut self, position: usize, report: &Report) {
        let stage = self.stages[position].clone();
        if !report.status.accepts() {
            self.earlier_findings.extend(report.findings.iter().cloned());
            return self.reject(format!("{}: {}", stage.agent, report.in_full()));
        }
        if self.declared_red && stage.role == Role::SpecReviewer && !report.expects_red {
            let agent = &stage.agent;
            return self.reject(format!(
                "The tests fail, and {agent} did not confirm that the task is meant to end red."
            ));
        }
        self.verdicts.push(Verdict { stage, report: report.clone() });
        self.step = self.next_review();
    }

    fn next_review(&self) -> Step {
        let next = self.verdicts.len();
        if next < self.stages.len() { Step::Review(next) } else { Step::Join }
    }

    pub fn committed(&mut self) {
        if let Step::Commit(task) = self.step {
            self.repair = None;
            self.step =
                if task + 1 < self.tasks { Step::Write(task + 1) } else { self.check_at(0) };
        }
    }

    fn check_at(&self, position: usize) -> Step {
        if position < self.rules.checks.len() { Step::Check(position) } else { self.next_review() }
    }

    /// The check at `position` ran. `gist` describes the run, and is used if it was red.
    pub fn checked(&mut self, position: usize, result: TestResult, gist: &str) {
        let (name, red) = (&self.rules.checks[position], result == TestResult::Red);
        if name == Rules::SUITE {
            // After a rebase the verdicts stand, but they cannot cover a failure that nobody saw.
            let unseen = !self.verdicts.is_empty() && !self.declared_red;
            let declared = self.test_first && self.claims.last().is_some_and(|it| it.expects_red);
            if red && (unseen || !declared) {
                return self.reject(format!("The tests fail. {gist}"));
            }
            self.declared_red = red;
        } else if red {
            return self.reject(format!("The check `{name}` fails. {gist}"));
        }
        self.step = self.check_at(position + 1);
    }

    /// The candidate moved cleanly onto a newer tip: its verdicts stand, after a retest.
    pub fn rebased(&mut self) {
        self.step = self.check_at(0);
    }

    /// Sends the work back to its author, or stops if that has happened too often.
    pub fn reject(&mut self, brief: String) {
        self.rejections += 1;
        self.verdicts.clear();
        self.declared_red = false;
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
