//! Holds the worktrees against the record before a run goes on, so that nobody else's change, and
//! no damage, passes for an agent's work.

use crate::{
    capabilities::{Effect, effect},
    error::Result,
    git::Slot,
    session::Session,
    state::{Ending, State, Unit},
    text,
};

/// How the last session ended.
#[derive(Clone, Copy)]
pub struct Last {
    was_killed: bool,
    /// The time of its last event.
    at: i64,
}

impl Last {
    pub fn of(state: &State) -> Self {
        Self { was_killed: state.ending == Ending::Open, at: state.at }
    }
}

/// Removes each worktree that cannot be trusted. The loop makes it anew from the record.
pub async fn check(session: &Session, last: Last) -> Result<()> {
    session.drop_lost().await?;
    let mut units = Vec::new();
    for (name, unit) in session.recorder.read(|state| state.units.clone()) {
        units.extend(unit.open_beside.keys().map(|&stage| (name.clone(), unit.at_stage(stage))));
        units.push((name, unit));
    }
    for name in session.used_slots() {
        let folder = session.slots.join(&name);
        let slot = Slot::open(session.repo()?, &folder)?;
        let mut is_sound = slot.is_sound(last.was_killed).await;
        let user = units.iter().find(|(_, unit)| unit.slot.as_ref() == Some(&name));
        if let Some((task, unit)) = user.filter(|(_, it)| it.unstaged || it.open.is_some()) {
            is_sound = is_sound && (slot.is_new() || is_as_left(session, &slot, unit, last).await);
            if !is_sound {
                let found = session.salvage(&name, unit.head()).await?;
                session.recorder.remark(format!(
                    "The worktree of task {} was changed or damaged while the run was stopped, so it \
                     was made anew. What it held is at {found}.",
                    text::line(task)
                ))?;
            }
        }
        if !is_sound {
            Slot::remove(&folder)?;
        }
    }
    Ok(())
}

async fn is_as_left(session: &Session, slot: &Slot, unit: &Unit, last: Last) -> bool {
    let Some(saved) = &unit.saved else {
        // Only a command that was cut off can have written after the last event.
        let call = unit.open.and_then(|dispatch| session.recorder.unanswered(dispatch));
        return call.is_none_or(|call| effect(&call) == Effect::Files)
            || !slot.has_changed_since(last.at);
    };
    let compare = async {
        let repo = session.repo()?;
        let (found, saved) = (Slot::preview(repo, slot.folder()).await?, repo.trees().id(saved)?);
        Result::<_>::Ok(match unit.is_in_worktree() {
            true => found == saved || session.redacted(&found, unit.head())? == saved,
            // What a reviewer's commands add is in no record, and goes into no commit.
            false => repo.diffs().paths(&saved, &found)? == repo.diffs().added(&saved, &found)?,
        })
    };
    compare.await.unwrap_or(false)
}
