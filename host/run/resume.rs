//! Squares an iteration's record with what the user has done since: edits, commits and choices.

use std::collections::{HashMap, HashSet};

use crate::{
    checks::same_code,
    config::CommitType,
    context::Options,
    error::{Error, Result},
    events::{BRANCH_REVIEW, Choice, Event, Role, Source, Stage, TESTER_TASK, Task, Work},
    git::Repo,
    pipeline::{Ticks, batch_joined},
    review::Step,
    session::{Session, Worktree},
    state::{Ending, State, Unit},
    store::IterId,
    text,
    work::{Input, keep_ids, title_of},
};

/// Keeps finished and dispatched tasks in the work, and adds a new one. Gives notes for the journal.
pub fn carry_over(work: &mut Work, earlier: Option<&State>, input: &Input) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    if let Some(state) = earlier {
        keep_ids(work, &state.work, |id| state.finished(id).is_some());
        let now: HashMap<_, _> =
            work.tasks.iter().enumerate().map(|(at, task)| (task.id.clone(), at)).collect();
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for old in &state.work.tasks {
            let finished = state.finished(&old.id).is_some();
            match now.get(&old.id) {
                Some(&at) if finished => {
                    let new = &mut work.tasks[at];
                    if new.title != old.title {
                        notes.push(format!(
                            "Task {} was finished as \"{}\" and is not run again as \"{}\"; new work needs a new id.",
                            old.id, old.title, new.title
                        ));
                    }
                    *new = Task { needs: std::mem::take(&mut new.needs), ..old.clone() };
                }
                None if old.added => after.push(old.clone()),
                None if finished => before.push(Task { needs: Vec::new(), ..old.clone() }),
                _ => {}
            }
        }
        work.passed_over.retain(|id| state.finished(id).is_none());
        work.tasks.splice(..0, before);
        work.tasks.extend(after);
    }
    if let Input::Task { agent, text } = input {
        let is_open = |task: &&Task| earlier.is_some_and(|it| it.finished(&task.id).is_none());
        if let Some(open) = work.tasks.iter().find(is_open) {
            let message = format!("task {} of that iteration is unfinished", open.id);
            return Err(Error::input(
                message,
                "resume the iteration first, with --answer or --skip if need be",
            ));
        }
        let taken: HashSet<_> = work.tasks.iter().map(|task| task.id.as_str()).collect();
        let prefix = if work.source == Source::Single { "" } else { "extra-" };
        let id = (1..)
            .map(|number| format!("{prefix}{number}"))
            .find(|id| !taken.contains(id.as_str()))
            .unwrap_or_default();
        let task = Task::new(&id, &title_of(text), agent, Role::Worker, text.clone().into());
        if work.title.is_empty() {
            work.title.clone_from(&task.title);
        }
        work.tasks.push(Task { added: true, ..task });
    }
    if work.tasks.is_empty() {
        let message = format!(
            "every selected task is already finished: {}",
            text::short(&work.passed_over.join(", "), 200)
        );
        return Err(Error::input(message, "untick the tasks that should run"));
    }
    Ok(notes)
}

/// Whether a file now holds other work altogether, whose tasks would pass for finished ones.
pub fn is_another_plan(work: &Work, earlier: &State) -> bool {
    let titles: HashSet<_> = earlier.work.tasks.iter().map(|task| &task.title).collect();
    let clashes = work.tasks.iter().filter(|task| earlier.finished(&task.id).is_some()).count();
    // One task alone may only have been reworded.
    let is_far = clashes > 1 || clashes == 1 && work.title != earlier.work.title;
    matches!(work.source, Source::Plan { dialect, .. } if !dialect.ids_may_shift())
        && is_far
        && work.tasks.iter().all(|task| !titles.contains(&task.title))
}

pub fn is_complete(state: &State, work: &Work) -> bool {
    state.ending == Ending::Done && work.tasks.iter().all(|task| state.finished(&task.id).is_some())
}

/// The caller's `--done`, `--skip` and `--answer`, checked.
pub fn choices(
    options: &Options,
    work: &Work,
    earlier: Option<&State>,
    require_warden: bool,
) -> Result<Vec<(String, Choice)>> {
    let Some(state) = earlier else { return Ok(Vec::new()) };
    let done = options.done.iter().map(|task| (task.clone(), Choice::Done));
    let mut choices: Vec<_> =
        done.chain(options.skip.iter().map(|task| (task.clone(), Choice::Skip))).collect();
    let mut seen = HashSet::new();
    for (task, _) in &choices {
        let known = [TESTER_TASK, BRANCH_REVIEW].contains(&&**task)
            || state.docket.case(task).is_some()
            || work.tasks.iter().any(|known| known.id == *task);
        if !known || state.finished(task).is_some() || !seen.insert(task) {
            let open = work.tasks.iter().filter(|task| state.finished(&task.id).is_none());
            let open: Vec<_> = open.map(|task| task.id.as_str()).collect();
            return Err(Error::input(
                format!("`{task}` is not an unfinished task of this iteration, or is named twice"),
                format!("the unfinished tasks are: {}", text::short(&open.join(", "), 300)),
            ));
        }
    }
    for case in state.docket.open.iter().filter(|case| case.origin.is_final) {
        match choices.iter().any(|(task, _)| *task == case.id) {
            false if !require_warden => choices.push((case.id.clone(), Choice::Skip)),
            // It would only be asked for again.
            true if require_warden && case.is_last_check() => {
                return Err(Error::input(
                    format!("`{}` is the Warden's check, which this run requires", case.id),
                    "pass --no-require-warden to do without it",
                ));
            }
            _ => {}
        }
    }
    if let Some(answer) = &options.answer {
        let stop = match &state.ending {
            Ending::Stopped(stop) => Some(stop),
            _ => state.last_stop.as_ref(),
        };
        let task =
            stop.and_then(|stop| stop.task.clone()).filter(|task| state.finished(task).is_none());
        let task = task.ok_or_else(|| {
            Error::input("no task is waiting for an answer", "resume without --answer")
        })?;
        choices.insert(0, (task, Choice::Answer(answer.clone())));
    }
    Ok(choices)
}

pub async fn decide(session: &Session, choices: Vec<(String, Choice)>) -> Result<()> {
    for (task, choice) in choices {
        let holder = session.recorder.read(|state| {
            let (name, unit) = state.units.iter().find(|(_, unit)| unit.tasks.contains(&task))?;
            Some((name.clone(), unit.open.filter(|_| matches!(unit.review.step(), Step::Write(_)))))
        });
        match (holder, &choice) {
            (Some((unit, _)), Choice::Done | Choice::Skip) => {
                session.put_aside(&unit, true).await?
            }
            // An answer travels in a brief, and this dispatch has had its own. Its files stay.
            (Some((_, Some(dispatch))), Choice::Answer(_)) => {
                let why = "it was dispatched again, with the caller's answer";
                session.take_back(dispatch, why)?;
            }
            _ => {}
        }
        if choice == Choice::Done {
            tick(session, &task).await?;
        }
        session.record(Event::Decided { task, choice })?;
    }
    Ok(())
}

/// Ticks, in a tracked plan, a task that has no commit to carry the tick.
async fn tick(session: &Session, task: &str) -> Result<()> {
    let (repo, (work, tip)) =
        (session.repo()?, session.recorder.read(|state| (state.work.clone(), state.tip.clone())));
    let before = repo.trees().id(&tip)?;
    let tree = Ticks { repo, work: &work }.ticked(&before, &[task.into()])?;
    if tree == before {
        return Ok(());
    }
    let title = format!("tick task {task}, which the caller did");
    let subject = session.subject(None, CommitType::Chore, &title);
    let commit = repo.commit(&tree, &tip, &subject).await?;
    session.recorder.advance(repo, Event::Kept { commit })
}

/// A unit starts afresh if its tasks, checks or stages were edited, or its only copy is gone.
pub async fn drop_outdated(session: &Session, work: &Work, stages: &[Stage]) -> Result<()> {
    let (units, before) = session.recorder.read(|state| (state.units.clone(), state.work.clone()));
    let find = |work: &Work, id: &String| {
        let task = work.tasks.iter().find(|task| task.id == *id)?;
        Some((task.text.clone(), task.context.clone(), task.agent.clone(), task.role))
    };
    let more_to_do = session
        .recorder
        .read(|state| work.tasks.iter().any(|task| state.finished(&task.id).is_none()));
    for (name, unit) in units {
        let edited = unit.tasks.iter().any(|id| find(&before, id) != find(work, id))
            || unit.review.stages().iter().any(|stage| !stages.contains(stage))
            || unit
                .review
                .rules
                .checks
                .iter()
                .any(|it| !session.settings.rules.checks.contains(it))
            || ([TESTER_TASK, BRANCH_REVIEW].contains(&&*name) && more_to_do);
        let in_worktree =
            unit.slot.as_ref().filter(|_| unit.is_in_worktree() && unit.saved.is_none());
        let lost = in_worktree
            .map(|slot| Worktree::open(session, slot))
            .transpose()?
            .is_some_and(|worktree| worktree.slot.is_new());
        if lost {
            session.recorder.remark(format!(
                "The worktree of task {name} no longer has its work, as after a deletion or a move \
                 of the repository, so the task began again."
            ))?;
        }
        if edited || lost {
            session.put_aside(&name, true).await?;
        }
    }
    Ok(())
}

/// How the branch differs from the record.
#[derive(Default)]
pub enum Moved {
    /// It is still to be made.
    #[default]
    Missing,
    No,
    /// The last session recorded a move, and died or failed before it made it.
    Behind(String),
    ByUser(String),
}

pub fn inspect_branch(repo: &Repo, id: &IterId, state: &State) -> Result<Moved> {
    let Some(tip) = repo.refs().read(&id.branch_ref())? else {
        return match state.tip == state.start {
            true => Ok(Moved::Missing),
            false => Err(Error::input(
                format!("the branch iter/{id} is gone"),
                format!(
                    "bring it back with `git branch iter/{id} {}`, or `triumvir discard {id}`",
                    state.tip
                ),
            )),
        };
    };
    if tip == state.tip {
        return Ok(Moved::No);
    }
    if (state.ending == Ending::Open || !state.journalled)
        && state.former_tip.as_ref() == Some(&tip)
    {
        return Ok(Moved::Behind(tip));
    }
    // The user may amend or rebase, but a finished task must still have its commit.
    let commits = repo.history().range(&state.start, &tip)?;
    let kept: HashSet<_> = state.recognise(&commits).into_values().map(|it| &it.id).collect();
    for commit in state.finished.iter().filter_map(|done| done.commit.as_ref()) {
        if !kept.contains(&commit.id)
            && !repo.history().is_ancestor(&commit.id, &tip).unwrap_or(false)
        {
            return Err(Error::input(
                format!("iter/{id} has lost the commit of finished task {}", commit.task),
                format!(
                    "bring it back (`git branch -f iter/{id} {}`), or start again with another --iter",
                    state.tip
                ),
            ));
        }
    }
    Ok(Moved::ByUser(tip))
}

pub fn settle_branch(session: &Session, moved: Moved) -> Result<()> {
    let (repo, branch) = (session.repo()?, session.id.branch_ref());
    let tip = session.recorder.read(|state| state.tip.clone());
    session.recorder.sync()?;
    match moved {
        Moved::No => Ok(()),
        Moved::Missing => repo.refs().update(&branch, &tip, None),
        Moved::Behind(former) => repo.refs().update(&branch, &tip, Some(&former)),
        Moved::ByUser(commit) => {
            // The record names the accepted candidate, but lost the event that joined it.
            let own = session.recorder.read(|state| {
                let joins = |unit: &Unit| {
                    *unit.review.step() == Step::Join && unit.base == tip && unit.head() == commit
                };
                state.units.iter().find(|(_, unit)| joins(unit)).map(|(name, _)| name.clone())
            });
            if let Some(unit) = own {
                return session
                    .record(Event::Joined { unit, files: repo.diffs().paths(&tip, &commit)? });
            }
            let batch = session.recorder.read(|state| state.batch.clone());
            if let Some(batch) = batch.filter(|it| it.has_passed(&session.settings.rules))
                && batch.head() == commit
            {
                return session.record(batch_joined(repo, &batch, &tip)?);
            }
            if !repo.history().is_ancestor(&tip, &commit)? {
                repo.refs().save(&session.id.saved_ref(&tip), &tip)?;
            }
            if same_code(session, &tip, &commit)? {
                return session.record(Event::Kept { commit });
            }
            let range = format!("{}..{}", text::abbreviated(&tip), text::abbreviated(&commit));
            session.recorder.remark(format!(
                "The caller changed the branch ({range}); those commits had no review."
            ))?;
            session.record(Event::Adopted { commit })
        }
    }
}
