//! Takes a task from an agent that cannot finish it, and tells the next what went wrong.

use crate::{
    agents::LoadedAgent,
    error::Result,
    events::{Cause, Document, Event, Reason, Status, Stop},
    session::{Session, Stopping},
    state::{State, Unit},
    text,
};

const DETAIL_CHARACTERS: usize = 4_000;

/// Whether an agent of the post other than `agent` may still try the unit.
fn has_next(session: &Session, name: &str, post: &str, agent: &str) -> bool {
    let barred = session.recorder.read(|state| state.staffing.barred(name).to_vec());
    let has_failed =
        |it: &&LoadedAgent| barred.contains(&it.identity.name) || it.identity.name == agent;
    let failed = session.staff(post).filter(has_failed).count();
    (failed as u64) < session.limits().agents_per_task && failed < session.staff(post).count()
}

fn tell(session: &Session, name: &str, agent: &str, says: &str) -> Result<()> {
    let says = text::short(says, 200);
    session.recorder.remark(format!("Task {name} went from {agent} to another agent. {says}"))
}

/// Takes a unit from the agent whose dispatch ended in `stop`, if another may still try.
/// What the agent left goes under a ref, and the next starts without it.
pub async fn hand_over(
    session: &Session,
    name: &str,
    beside: Option<usize>,
    post: &str,
    agent: &str,
    stop: Stop,
) -> Stopping<()> {
    if stop.reason != Reason::Infra || !has_next(session, name, post, agent) {
        return Err(stop);
    }
    let open = session.recorder.read(|state| {
        let mut open = state.units.get(name).into_iter().flat_map(Unit::open_dispatches);
        open.find(|&it| state.dispatches[it as usize].beside == beside)
    });
    let says = session.recorder.secrets.scrub(stop.says)?;
    if let Some(dispatch) = open {
        let error = format!("it could not go on: {says}");
        session.record(Event::Failed { dispatch, cause: Cause::Provider, error })?;
    }
    session.put_aside(name, false).await?;
    session.record(Event::HandedOver { unit: name.into(), post: post.into() })?;
    Ok(tell(session, name, agent, &says)?)
}

/// Has a unit whose review loop has stopped start afresh with another author. Says whether it does.
///
/// A stop by a reviewer, the Warden or the Judge stands: the host does not shop for a verdict.
pub async fn escalate(
    session: &Session,
    name: &str,
    unit: &Unit,
    post: &str,
    says: &str,
) -> Result<bool> {
    let is_authors = Status::Done.fits(unit.role) && !unit.review.is_stopped_by_reviewer;
    let author = session.recorder.read(|state| state.staffing.holder(name, post).cloned());
    let author = author.filter(|it| is_authors && has_next(session, name, post, it));
    let Some(author) = author else { return Ok(false) };
    session.put_aside(name, false).await?;
    let escalated = Event::Escalated { unit: name.into(), post: post.into() };
    session.recorder.record_together(vec![escalated, Event::Dropped { unit: name.into() }])?;
    tell(session, name, &author, says).map(|()| true)
}

/// For an author: how those before it failed at the unit's tasks.
pub fn earlier_agents(state: &State, unit: &Unit) -> Option<Document> {
    let failures = state.staffing.failures.iter();
    let own =
        failures.filter(|it| it.handed_over && it.phase == "work" && unit.tasks.contains(&it.task));
    let accounts = own.map(|it| {
        let attempt =
            it.commit.iter().map(|commit| format!(" `git show {commit}` has its attempt."));
        let detail = text::head_and_tail(&it.detail, DETAIL_CHARACTERS);
        let attempt: String = attempt.collect();
        format!("\n\n{} failed ({}).{attempt} It ended with:\n\n{detail}", it.agent, it.code)
    });
    let accounts = Some(accounts.collect::<String>()).filter(|text| !text.is_empty())?;
    let text = format!(
        "Another agent had this task before you, and could not finish it. Its failed changes are \
         not in the worktree. Do not repeat its mistakes.{accounts}"
    );
    Some(Document::new("earlier-agents.md", "context", "What went wrong before", text))
}
