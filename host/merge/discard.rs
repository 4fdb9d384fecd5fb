//! `discard`, and what it shares with `merge`: taking an iteration up only to close it.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;

use super::drop_scratch;
use crate::{
    config::seconds,
    context::Host,
    error::{Error, Result},
    events::{Event, Session},
    git::Slot,
    sandbox,
    session::{Budget, Desk, Kit, Recorder, refuse_checked_out},
    state::{Ending, State},
    store::{IterId, Lock},
};

#[derive(Debug, Serialize)]
pub struct Discarded {
    version: u32,
    status: &'static str,
    pub iter: String,
    pub branch_saved_at: String,
    /// The refs that hold unfinished work.
    pub saved: Vec<String>,
}

impl Host {
    /// Deletes an iteration's branch and worktrees, once all their work is under a ref.
    pub async fn discard(&self, id: &IterId) -> Result<Discarded> {
        let _owner = self.own_idle(id).await?;
        let (repo, desk) = (self.repo()?, self.closing_desk(id)?);
        let state = desk.recorder.read(State::clone);
        if state.ending == Ending::Merged || self.landed(&state)?.is_some() {
            return Err(Error::refused(
                format!("iteration `{id}` is already merged"),
                format!("`triumvir merge {id} --delete-branch` removes its branch"),
            ));
        }
        refuse_checked_out(repo, &state.branch()).map_err(Error::into_refusal)?;
        sandbox::wait_until_idle(&desk.guard, seconds(desk.limits().git_seconds)).await?;

        let branch = repo.refs().read(&id.branch_ref())?;
        let tip = branch.as_ref().unwrap_or(&state.tip);
        let reference = id.saved_ref(tip);
        repo.refs().save(&reference, tip)?;
        // The user may have rewritten the branch, and the record names the commits as they were.
        if repo.refs().resolve(&state.tip)?.is_some()
            && !repo.history().is_ancestor(&state.tip, tip)?
        {
            desk.save("branch", &state.tip)?;
        }
        let saved = match state.ending {
            Ending::Discarded => desk.saved_refs(),
            _ => {
                let saved = desk.save_unfinished().await?;
                desk.record(Event::Discarded { reference: reference.clone() })?;
                saved
            }
        };
        desk.recorder.sync()?;
        repo.refs().delete(&id.branch_ref(), tip)?;
        drop_scratch(&desk)?;
        Slot::remove(&desk.slots)?;
        Ok(Discarded {
            version: 1,
            status: "DISCARDED",
            iter: state.iter,
            branch_saved_at: reference,
            saved,
        })
    }

    pub async fn own_idle(&self, id: &IterId) -> Result<Lock> {
        let owned = self.store()?.own(id).await;
        owned.map_err(|error| error.into_refusal().with_fix("wait for it, or stop it"))
    }

    /// A desk with no agents and no sandbox. The caller must own the iteration.
    pub fn closing_desk(&self, id: &IterId) -> Result<Desk> {
        let (store, observer) = (self.store()?, Arc::clone(&self.around.observer));
        let recorder = Recorder::open(&store.folder(id), self.secrets(), observer)?;
        let session = recorder.read(|state| (*state.session).clone());
        let limits = self.config.limits.with_flags(&session.limit_flags)?;
        Ok(Desk {
            id: id.clone(),
            recorder,
            session: Arc::new(Session { limits, ..session }),
            kit: Kit::new(self, BTreeMap::new())?,
            budget: Budget::default(),
            slots: self.slots(id)?,
            guard: store.guard(id),
        })
    }
}

impl Desk {
    /// Puts the work of unfinished tasks under refs, and gives the latest ref of each.
    pub async fn save_unfinished(&self) -> Result<Vec<String>> {
        let units: Vec<_> = self.recorder.read(|state| state.units.keys().cloned().collect());
        for unit in &units {
            self.put_aside(unit, true).await?;
        }
        Ok(self.saved_refs())
    }

    fn saved_refs(&self) -> Vec<String> {
        self.recorder.read(|state| {
            let open = state.saved.iter().filter(|(unit, _)| state.finished(unit).is_none());
            open.cloned().collect::<BTreeMap<_, _>>().into_values().collect()
        })
    }
}
