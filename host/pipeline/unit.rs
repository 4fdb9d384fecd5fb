//! Carries one unit through the review loop, a step at a time. Each step ends in an event, so a
//! new session starts at the step that the last one did not finish.

use crate::{
    capabilities::Place,
    error::{Error, Result},
    events::{Event, Finding, Light, Reason, Stop},
    review::Step,
    run::{Run, resume},
    session::{Desk, Stopping, Worktree},
    state::Unit,
};

/// Like a deleted test.
const FALLING_COUNT: u8 = 60;

impl Run {
    pub async fn carry(&self, name: &str, mut worktree: Option<&mut Worktree>) -> Stopping<()> {
        let mut turn = None;
        while let Some(unit) = self.read(|state| state.units.get(name).cloned()) {
            if self.read(|state| state.docket.holds_back(name, &unit)) {
                break;
            }
            if let Some(worktree) = worktree.as_deref_mut().filter(|_| !self.desk.has_workers()) {
                resume::restore(&self.desk, &unit, worktree).await?;
            }
            if *unit.review.step() == Step::Join && turn.is_none() {
                turn = Some(self.joining.lock().await);
            }
            let stepped = self.step(name, &unit, worktree.as_deref_mut()).await;
            stepped.map_err(|stop| Stop { task: Some(unit.task().into()), ..stop })?;
        }
        Ok(())
    }

    async fn step(&self, name: &str, unit: &Unit, worktree: Option<&mut Worktree>) -> Stopping<()> {
        match (unit.review.step(), worktree) {
            (_, Some(worktree)) if unit.unstaged => self.stage(name, unit, worktree).await,
            (Step::Write(_) | Step::Review(_), worktree) => {
                self.consult(name, unit, worktree).await
            }
            (&Step::Commit(position), Some(worktree)) => {
                self.commit(name, unit, position, worktree).await
            }
            (Step::Test, Some(worktree)) => self.test(name, unit, worktree).await,
            (Step::Join, _) => Ok(self.join(name, unit).await?),
            (Step::Stop(reason, says), _) => {
                self.desk.put_aside(name, true).await?;
                Err(Stop::new(*reason, says, advice(*reason, unit.task())))
            }
            (step, _) => {
                Err(Error::unexpected(format!("task {name} cannot take the step {step:?}")).into())
            }
        }
    }

    /// Whose turn it is: the author's, or a review stage's.
    fn post<'a>(&'a self, name: &str, unit: &'a Unit) -> &'a str {
        match *unit.review.step() {
            Step::Review(stage) => &unit.review.stages()[stage].agent,
            _ => self.task(name).map_or(unit.role.name(), |task| &task.agent),
        }
    }

    async fn consult(
        &self,
        name: &str,
        unit: &Unit,
        mut worktree: Option<&mut Worktree>,
    ) -> Stopping<()> {
        let post = self.post(name, unit);
        let seat = self.seat(name, post).await?;
        let dispatches = self.read(|state| state.dispatches.len());
        let Err(stop) = self.dispatch(name, unit, &seat.agent, worktree.as_deref_mut()).await
        else {
            return Ok(());
        };
        // What goes wrong before or after its dispatch is not the agent's failure.
        let failed = self.read(|state| {
            let new = state.dispatches[dispatches..].iter().find(|it| it.unit == name);
            let own = unit.open.map(|number| &state.dispatches[number as usize]).or(new);
            own.is_some_and(|dispatch| dispatch.status.is_none())
        });
        if !failed {
            return Err(stop);
        }
        self.hand_over(name, post, &seat.agent, stop).await?;
        // Saving the attempt staged it through another handle, so this one's memory is out of date.
        if let Some(worktree) = worktree {
            *worktree = self.desk.open_worktree(&worktree.name)?;
        }
        Ok(())
    }

    async fn dispatch(
        &self,
        name: &str,
        unit: &Unit,
        agent: &str,
        mut worktree: Option<&mut Worktree>,
    ) -> Stopping<()> {
        let desk = &self.desk;
        let member = desk.member(agent)?;
        // An author works on top of the task's parent; a reviewer sees exactly the candidate.
        let (rev, head, ticked_plan) = match *unit.review.step() {
            Step::Write(position) => {
                (unit.draft.as_deref().unwrap_or(unit.head()), unit.parent(position), None)
            }
            _ => (
                unit.head(),
                unit.head(),
                self.ticks()?.ticked_plan(&unit.base, unit.head(), &unit.tasks)?,
            ),
        };
        let started = match unit.open {
            Some(number) => desk.take_up(number, member)?,
            None => {
                let mut tree = None;
                if let Some(worktree) = worktree.as_deref_mut() {
                    desk.lay_out(worktree, rev, head).await?;
                    tree = Some(desk.repo()?.trees().id(rev)?);
                }
                let attempt = unit
                    .attempts
                    .get(&(agent.into(), unit.task().into()))
                    .map_or(1, |before| before + 1);
                Some(desk.start(
                    name,
                    member,
                    attempt,
                    self.brief(name, unit, member.identity.role),
                    tree,
                )?)
            }
        };
        let Some(started) = started else { return Ok(()) };
        let place = worktree.map(|worktree| Place { worktree, head: head.into(), ticked_plan });
        desk.dispatch_step(name, started, member, place).await?;
        if unit.slot.is_some() {
            desk.recorder.check_branch(desk.repo()?)?;
        }
        Ok(())
    }

    async fn test(&self, name: &str, unit: &Unit, worktree: &mut Worktree) -> Stopping<()> {
        let (excused, before) = self.read(|state| {
            (&state.excused | &state.owed, state.tests.as_ref().and_then(|tests| tests.ran()))
        });
        let tests = self.desk.test_step(name, worktree, unit.head(), excused).await?;
        // A red run may have stopped early, and a unit on an older tip lacks the newer tests.
        let comparable = tests.light != Light::Red && self.read(|state| state.tip == unit.base);
        let findings = fewer_tests(before, tests.ran()).filter(|_| comparable);
        Ok(self.desk.record(Event::Tested {
            unit: name.into(),
            tests,
            findings: Vec::from_iter(findings),
        })?)
    }
}

impl Desk {
    /// Saves a unit's latest work under a ref. With `drop`, its tasks then start afresh.
    pub async fn put_aside(&self, name: &str, drop: bool) -> Result<()> {
        let Some(unit) = self.recorder.read(|state| state.units.get(name).cloned()) else {
            return Ok(());
        };
        if let Some(slot) = &unit.slot {
            let (repo, worktree) = (self.repo()?, self.open_worktree(slot)?);
            let draft = match unit.is_in_worktree() && !worktree.slot.is_new() {
                true => Some(worktree.slot.snapshot().await?),
                false if unit.is_in_worktree() && unit.saved.is_some() => {
                    unit.saved.as_deref().map(|saved| repo.trees().id(saved)).transpose()?
                }
                false => unit.draft.clone(),
            };
            let candidate = repo.trees().id(unit.head())?;
            let commit = match draft.filter(|tree| *tree != candidate) {
                Some(tree) => {
                    let subject = format!(
                        "iter {}.{}: unfinished attempt",
                        self.id,
                        crate::text::line(unit.task())
                    );
                    self.keepsake(&tree, unit.head(), &subject)?
                }
                None => unit.head().into(),
            };
            if commit != unit.base {
                self.save(name, &commit)?;
            }
        }
        if drop { self.record(Event::Dropped { unit: name.into() }) } else { Ok(()) }
    }
}

/// A finding, if fewer tests ran than before.
pub fn fewer_tests(before: Option<usize>, now: Option<usize>) -> Option<Finding> {
    let (before, now) = before.zip(now).filter(|(before, now)| now < before)?;
    let message = format!("The number of tests that ran fell from {before} to {now}.");
    Some(Finding::tamper(FALLING_COUNT, None, message))
}

fn advice(reason: Reason, task: &str) -> String {
    let remedy = match reason {
        Reason::ReviewLoopExhausted => {
            "narrow or correct the task, or guide it with --answer, then run `triumvir resume ID`"
        }
        _ => "edit the task or answer the worker: `triumvir resume ID --answer TEXT`",
    };
    format!("{remedy}; `--skip {task}` passes the task over")
}
