//! Where an iteration stands, and the command that takes it further.

use std::fmt;

use serde::Serialize;

use super::{amounts, report::Blocked};
use crate::{
    events::{Resume, Source},
    state::{Ending, State},
    team::triage::Registers,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Phase {
    Running,
    /// Its log has no end, and no process owns it.
    Killed,
    Done,
    Partial,
    Blocked,
    Merged,
    Discarded,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Serialize)]
pub struct Standing {
    pub iter: String,
    pub title: String,
    pub status: Phase,
    pub branch: String,
    pub tasks_completed: usize,
    pub tasks_total: usize,
    /// The tasks that have begun and not finished.
    pub under_way: Vec<String>,
    pub tokens: u64,
    /// Absent if any model's price is unknown.
    pub dollars: Option<f64>,
    pub seconds: f64,
    pub updated: String,
    pub blocked: Option<Blocked>,
    pub next: Option<String>,
    pub registers: Registers,
}

impl Standing {
    pub fn is_running(&self) -> bool {
        self.status == Phase::Running
    }

    /// `owned`: a process is at work on the iteration.
    pub fn new(state: &State, owned: bool) -> Self {
        let status = match &state.ending {
            Ending::Merged => Phase::Merged,
            Ending::Discarded => Phase::Discarded,
            _ if owned => Phase::Running,
            Ending::Open => Phase::Killed,
            Ending::Done => Phase::Done,
            Ending::Stopped(stop) if stop.reason.is_pause() => Phase::Partial,
            Ending::Stopped(_) => Phase::Blocked,
        };
        let blocked = match &state.ending {
            Ending::Stopped(stop) if !owned => Some(stop),
            _ => None,
        };
        let (iter, unplanned) =
            (&state.iter, state.work.tasks.is_empty() && state.work.source == Source::Single);
        let next = match status {
            Phase::Running => Some(format!("triumvir show {iter}")),
            Phase::Done | Phase::Killed if state.published.pull.is_some() => {
                Some(format!("triumvir follow {iter}"))
            }
            Phase::Killed if unplanned => Some(format!("triumvir run FILE --iter {iter}")),
            Phase::Killed | Phase::Partial | Phase::Blocked => {
                let advised = blocked.and_then(|stop| stop.next.command.as_ref());
                Some(advised.unwrap_or(&Resume::Plain).command(&format!("resume {iter}")))
            }
            Phase::Done => Some(format!("triumvir merge {iter}")),
            Phase::Merged | Phase::Discarded => None,
        };
        Self {
            iter: iter.clone(),
            title: state.work.title.clone(),
            status,
            branch: state.branch(),
            tasks_completed: state.completed().count(),
            tasks_total: state.work.tasks.len(),
            under_way: state.units.values().map(|unit| unit.task().into()).collect(),
            tokens: state.spending.tokens.total(),
            dollars: state.spending.cost(),
            seconds: amounts::seconds(state.millis),
            updated: amounts::moment(state.at),
            blocked: blocked.map(|stop| Blocked::new(stop, state)),
            next,
            registers: state.docket.registers.clone(),
        }
    }
}
