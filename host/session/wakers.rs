//! Wakes the dispatches that wait for mail or a reply.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// One for each task that has ever waited.
#[derive(Default)]
pub struct Wakers(Mutex<HashMap<String, Arc<Notify>>>);

impl Wakers {
    /// Take it before looking for what to wait for: a wake in between is then kept.
    pub fn of(&self, task: &str) -> Arc<Notify> {
        Arc::clone(self.0.lock().entry(task.into()).or_default())
    }

    pub fn wake(&self, tasks: &[String]) {
        for task in tasks {
            self.0.lock().get(task).inspect(|waker| waker.notify_one());
        }
    }
}
