//! Has a unit's author or its reviewers dispatched, each with a seat, a brief and its files.

use futures_util::future::join_all;

use super::{Pipeline, brief::brief, candidate, guidance::add_guidance, handover::hand_over};
use crate::{
    capabilities::Place,
    events::BRANCH_REVIEW,
    executors::dispatch,
    review::Step,
    session::{Session, Stopping, Worktree, setup},
    state::Unit,
};

/// Consults each stage that has yet to answer, all at once. One that fails ends no other.
pub async fn consult_together(
    pipeline: &Pipeline,
    name: &str,
    unit: &Unit,
    mut worktree: Option<&mut Worktree>,
) -> Stopping<()> {
    let reviews = unit.review.waiting().map(|stage| {
        let (unit, first) = (unit.at_stage(stage), worktree.take_if(|_| stage == 0));
        async move {
            let slot = unit.slot.as_ref().filter(|_| first.is_none());
            let mut own = slot.map(|slot| Worktree::open(&pipeline.session, slot)).transpose()?;
            if let Some(own) = &mut own {
                restore(pipeline, &unit, own).await?;
            }
            consult(pipeline, name, &unit, first.or(own.as_mut())).await
        }
    });
    join_all(Vec::from_iter(reviews)).await.into_iter().collect()
}

/// Whose turn it is: the author's, or a review stage's.
pub fn post<'a>(pipeline: &'a Pipeline, name: &str, unit: &'a Unit) -> &'a str {
    match *unit.review.step() {
        Step::Review(stage) => &unit.review.stages()[stage].agent,
        _ if name == BRANCH_REVIEW => pipeline.quality_reviewer().unwrap_or(unit.role.name()),
        _ => pipeline.task(name).map_or(unit.role.name(), |task| &task.agent),
    }
}

pub async fn consult(
    pipeline: &Pipeline,
    name: &str,
    unit: &Unit,
    mut worktree: Option<&mut Worktree>,
) -> Stopping<()> {
    let post = post(pipeline, name, unit);
    let seat = pipeline.seats.take(pipeline, name, post).await?;
    let dispatches = pipeline.read(|state| state.dispatches.len());
    let Err(stop) = dispatch(pipeline, name, unit, &seat.agent, worktree.as_deref_mut()).await
    else {
        return Ok(());
    };
    // What goes wrong before or after its dispatch is not the agent's failure.
    let failed = pipeline.read(|state| {
        let mut new = state.dispatches[dispatches..].iter();
        let new = new.find(|it| it.unit == name && it.beside == unit.beside);
        let own = unit.open.map(|number| &state.dispatches[number as usize]).or(new);
        own.is_some_and(|dispatch| dispatch.status.is_none())
    });
    if !failed {
        return Err(stop);
    }
    Box::pin(hand_over(&pipeline.session, name, unit.beside, post, &seat.agent, stop)).await?;
    // Saving the attempt staged it through another handle, so this one's memory is out of date.
    if let Some(worktree) = worktree {
        *worktree = Worktree::open(&pipeline.session, &worktree.name)?;
    }
    Ok(())
}

/// The files that a unit's next dispatch starts from, and the commit that is HEAD for it.
pub fn checkout(unit: &Unit) -> (&str, &str) {
    // An author works on top of the task's parent; a reviewer sees exactly the candidate.
    match *unit.review.step() {
        Step::Write(position) => (candidate::draft(unit), unit.parent(position)),
        _ => (unit.head(), unit.head()),
    }
}

async fn dispatch(
    pipeline: &Pipeline,
    name: &str,
    unit: &Unit,
    chosen: &str,
    mut worktree: Option<&mut Worktree>,
) -> Stopping<()> {
    let session = &pipeline.session;
    let agent = session.agent(chosen)?;
    let (rev, head) = checkout(unit);
    let ticked_plan = match unit.review.step() {
        Step::Write(_) => None,
        _ => pipeline.ticks()?.ticked_plan(&unit.base, head, &unit.tasks)?,
    };
    let started = match unit.open {
        Some(number) => dispatch::take_up(session, number, agent)?,
        None => {
            let mut tree = None;
            if let Some(worktree) = worktree.as_deref_mut() {
                match pipeline.executor.is_local() {
                    true => Box::pin(furnish(session, unit, worktree)).await?,
                    false => worktree.vacate()?,
                }
                tree = Some(session.repo()?.trees().id(rev)?);
            }
            let earlier = unit.attempts.get(&(chosen.into(), unit.task().into()));
            let attempt = earlier.map_or(1, |before| before + 1);
            let mut brief = brief(pipeline, name, unit, agent.identity.role);
            add_guidance(pipeline, &mut brief, unit, agent)?;
            Some(dispatch::start(session, name, agent, attempt, brief, tree, unit.beside)?)
        }
    };
    let Some(started) = started else { return Ok(()) };
    let place = worktree.map(|worktree| Place { worktree, head: head.into(), ticked_plan });
    pipeline.executor.dispatch(session, name, started, agent, place).await?;
    if unit.slot.is_some() {
        session.recorder.check_branch(session.repo()?)?;
    }
    Ok(())
}

/// Gives a worktree the files that the unit's next dispatch starts from.
pub async fn furnish(session: &Session, unit: &Unit, worktree: &mut Worktree) -> Stopping<()> {
    let (rev, head) = checkout(unit);
    worktree.show(session, rev, head).await?;
    // Any other dispatch follows a step of this unit in this worktree.
    let is_first_here = unit.beside.is_some() || unit.attempts.is_empty();
    if is_first_here && unit.review.rules.shares_dependencies {
        // A setup that fails is for the checks to report.
        setup::refresh(session, worktree, None).await?;
        worktree.show(session, rev, head).await?;
    }
    Ok(())
}

/// Gives a step that is under way its files back, if its worktree was deleted.
pub async fn restore(pipeline: &Pipeline, unit: &Unit, worktree: &mut Worktree) -> Stopping<()> {
    let is_under_way = unit.unstaged || unit.open.is_some();
    if !(pipeline.executor.is_local() && is_under_way && worktree.slot.is_new()) {
        return Ok(());
    }
    let saved = unit.saved.as_deref().filter(|_| unit.is_in_worktree());
    let (_, head) = checkout(unit);
    worktree.show(&pipeline.session, saved.unwrap_or(unit.head()), head).await
}
