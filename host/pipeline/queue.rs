//! Which units are being carried, and whose turn it is to join the branch.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{self, MutexGuard, watch};

use super::Pipeline;

#[derive(Default)]
pub struct Queue {
    /// The units that write, while a job carries them.
    carried: Mutex<HashSet<String>>,
    /// Held from a rebase to the join that follows it, over any repair: no task is overtaken twice.
    turn: sync::Mutex<()>,
    /// The units that wait for their turn, in the order in which they came.
    waiting: Mutex<Vec<String>>,
    news: watch::Sender<()>,
}

/// Lasts while a job carries a unit that others may wait for.
pub struct Carried(Arc<Pipeline>, String);

impl Queue {
    /// Hears of each step of a unit that writes, and of its end.
    pub fn listen(&self) -> watch::Receiver<()> {
        self.news.subscribe()
    }

    pub(super) fn tell(&self) {
        self.news.send_replace(());
    }

    pub fn carried(&self) -> Vec<String> {
        self.carried.lock().iter().cloned().collect()
    }

    pub(super) fn is_carried(&self, unit: &str) -> bool {
        self.carried.lock().contains(unit)
    }

    pub(super) fn waiting(&self) -> Vec<String> {
        self.waiting.lock().clone()
    }

    /// Gives nothing if the unit `is_gone` first, in another's batch.
    pub(super) async fn turn_of(
        &self,
        unit: &str,
        is_gone: impl Fn() -> bool,
    ) -> Option<MutexGuard<'_, ()>> {
        let mut news = self.listen();
        self.waiting.lock().push(unit.into());
        let turn = tokio::select! {
            turn = self.turn.lock() => Some(turn),
            _ = news.wait_for(|()| is_gone()) => None,
        };
        self.waiting.lock().retain(|other| other != unit);
        turn
    }
}

impl Carried {
    pub fn new(pipeline: &Arc<Pipeline>, unit: &str) -> Self {
        pipeline.queue.carried.lock().insert(unit.into());
        Self(Arc::clone(pipeline), unit.into())
    }
}

impl Drop for Carried {
    fn drop(&mut self) {
        self.0.queue.carried.lock().remove(&self.1);
        self.0.queue.tell();
    }
}
