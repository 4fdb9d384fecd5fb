//! Wakes the dispatches that wait for mail or a reply.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use tokio::sync::Notify;

/// One for each task that has ever waited.
#[derive(Default)]
pub struct Bells(Mutex<HashMap<String, Arc<Notify>>>);

impl Bells {
    /// Take it before looking for what to wait for: a ring in between is then kept.
    pub fn of(&self, task: &str) -> Arc<Notify> {
        let mut bells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(bells.entry(task.into()).or_default())
    }

    pub fn ring(&self, tasks: &[String]) {
        for task in tasks {
            let bells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            bells.get(task).inspect(|bell| bell.notify_one());
        }
    }
}
