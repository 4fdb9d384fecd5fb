//! Carries one unit through the review loop, a step at a time. Each step ends in an event, so a
//! new session starts at the step that the last one did not finish.

use super::{
    Pipeline,
    ahead::{self, Next},
    candidate,
    consult::{consult, consult_together, post, restore},
    handover::escalate,
    join::{join, rebase},
};
use crate::{
    checks::{self, Candidate, Evidence, scope::Change},
    error::{Error, Result},
    events::{Advice, Denial, Event, Reason, Resume, Rules, Stop},
    review::Step,
    session::{Stopping, Worktree},
    state::Unit,
};

/// Ends when the unit is finished or dropped, or must wait for something that is not under way.
pub async fn carry(
    pipeline: &Pipeline,
    name: &str,
    mut worktree: Option<&mut Worktree>,
) -> Stopping<()> {
    let (queue, mut turn) = (&pipeline.queue, None);
    let _carrying = pipeline.session.carrying(name);
    // Before each look at the state, so that no news is missed.
    let mut news = queue.listen();
    while let Some(unit) = pipeline.read(|state| state.units.get(name).cloned()) {
        if pipeline.read(|state| state.docket.holds_back(name, &unit)) {
            break;
        }
        let stepped = match ahead::next(pipeline, &unit) {
            Next::Park => break,
            Next::Wait => {
                _ = news.changed().await;
                continue;
            }
            Next::Step if *unit.review.step() == Step::Join && turn.is_none() => {
                let is_gone = || pipeline.read(|state| !state.units.contains_key(name));
                turn = queue.turn_of(name, is_gone).await;
                continue;
            }
            Next::Step => step(pipeline, name, &unit, worktree.as_deref_mut()).await,
            Next::Rebase(onto) => {
                Box::pin(rebase(pipeline, name, &unit, onto)).await.map_err(Stop::from)
            }
            Next::Redo => {
                Box::pin(pipeline.session.put_aside(name, true)).await.map_err(Stop::from)
            }
        };
        stepped.map_err(|stop| Stop { task: Some(unit.task().into()), ..stop })?;
        if unit.role.may_write() {
            queue.tell();
        }
    }
    Ok(())
}

async fn step(
    pipeline: &Pipeline,
    name: &str,
    unit: &Unit,
    mut worktree: Option<&mut Worktree>,
) -> Stopping<()> {
    if let Some(skipped) = skipped_stage(pipeline, name, unit)? {
        return Ok(pipeline.session.record(skipped)?);
    }
    // The steps with files are boxed, so that a task without any has a small future to move.
    if let Some(worktree) = worktree.as_deref_mut() {
        if !matches!(unit.review.step(), Step::Commit(_) | Step::Check(_)) {
            worktree.expect_nothing();
        }
        Box::pin(restore(pipeline, unit, worktree)).await?;
    }
    match (unit.review.step(), worktree) {
        (_, Some(worktree)) if unit.unstaged => {
            let edits = Box::pin(candidate::stage(pipeline, name, unit, worktree)).await?;
            if matches!(unit.review.step(), Step::Commit(_)) && !edits.is_empty() {
                candidate::refuse_submodule_edits(&pipeline.session, name, &edits)?;
            }
            Ok(())
        }
        (Step::Review(_), worktree) if unit.review.rules.parallel_reviews => {
            Box::pin(consult_together(pipeline, name, unit, worktree)).await
        }
        (Step::Write(_) | Step::Review(_), worktree) => {
            consult(pipeline, name, unit, worktree).await
        }
        (&Step::Commit(position), Some(worktree)) => {
            Box::pin(candidate::commit(pipeline, name, unit, position, worktree)).await
        }
        (&Step::Check(position), Some(worktree)) => {
            Box::pin(check(pipeline, name, unit, position, worktree)).await
        }
        (Step::Join, Some(worktree)) => Box::pin(join(pipeline, name, unit, worktree)).await,
        (Step::Stop(reason, says), _) => {
            let (session, post) = (&pipeline.session, post(pipeline, name, unit));
            if Box::pin(escalate(session, name, unit, post, says)).await? {
                return Ok(());
            }
            Box::pin(session.put_aside(name, true)).await?;
            Err(Stop::new(*reason, says, advice(*reason, unit.task())))
        }
        (step, _) => {
            Err(Error::unexpected(format!("task {name} cannot take the step {step:?}")).into())
        }
    }
}

/// Each stage that is not for the candidate is passed over before any other begins.
pub fn skipped_stage(pipeline: &Pipeline, name: &str, unit: &Unit) -> Result<Option<Event>> {
    for stage in unit.review.waiting().filter(|_| unit.review.stage().is_some()) {
        let change = Change::new(&pipeline.session, &unit.base, unit.head())?;
        if let Some(why) = change.skips_stage(&unit.review.stages()[stage].agent)? {
            return Ok(Some(Event::Skipped { unit: name.into(), stage, why }));
        }
    }
    Ok(None)
}

fn advice(reason: Reason, task: &str) -> Advice {
    let skip = format!("; `--skip {task}` passes the task over");
    match reason {
        Reason::ReviewLoopExhausted => Resume::Plain
            .between("narrow or correct the task, or guide it with --answer, then run ", &skip),
        _ => Resume::Answer.between("edit the task or answer the worker: ", &skip),
    }
}

async fn check(
    pipeline: &Pipeline,
    name: &str,
    unit: &Unit,
    position: usize,
    worktree: &mut Worktree,
) -> Stopping<()> {
    let check = unit.review.rules.sequence().nth(position).cloned().unwrap_or_default();
    let candidate = pipeline.read(|state| Candidate::of(unit, state, &check));
    let known = pipeline.read(|state| state.denials.len());
    let Evidence { run, findings, pause } =
        pipeline.check(name, &check, worktree, &candidate).await?;
    let is_rejected =
        run.is_red() && !candidate.expects_red && unit.review.rules.checks.contains(&check);
    if is_rejected && let Some(stop) = pause.or_else(|| denied(pipeline, &check, known)) {
        return Err(stop);
    }
    Ok(pipeline.session.record(Event::Tested { unit: name.into(), check, tests: run, findings })?)
}

/// The user is asked once about each path that a check is denied, beyond the `known` denials.
fn denied(pipeline: &Pipeline, check: &str, known: usize) -> Option<Stop> {
    let is_own =
        |it: &&Denial| it.plugin == checks::setting_of(check) && it.resource.starts_with('/');
    let denial = pipeline.read(|state| state.denials.iter().skip(known).find(is_own).cloned())?;
    let next = Resume::Plain.between(
        "if it should have that, grant it in your own configuration. Then run ",
        ", which otherwise sends the task back",
    );
    Some(Stop::new(Reason::NeedsGrant, format!("The {}, and {denial}.", Rules::fails(check)), next))
}
