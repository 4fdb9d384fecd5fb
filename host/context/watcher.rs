//! Follows an iteration's log as it grows. It changes nothing, and the run does not know of it.

use std::collections::BTreeMap;

use super::HostContext;
use crate::{
    error::{Error, Result},
    events::{Act, Answer, Blob, Call, Event, Record},
    records::{self, Moment, Standing, Teller, Transcript, amounts},
    state::Unit,
    store::{self, Blobs, IterId, Records, Store},
};

/// How much of what an agent has said and done is kept in view.
const PASSAGES: usize = 60;

pub struct Watcher {
    pub id: IterId,
    store: Store,
    records: Records,
    blobs: Blobs,
    pub teller: Teller,
    /// The open dispatches, by number.
    pub agents: BTreeMap<u32, AtWork>,
    /// Whether a process was at work on it just before the last read.
    pub is_running: bool,
}

#[derive(Default)]
pub struct AtWork {
    pub doing: String,
    pub transcript: Transcript,
    /// Blobs are read last, and so never for a dispatch that has ended.
    unread: Vec<Unread>,
}

enum Unread {
    Call(Blob<Call>),
    Answer(Blob<Answer>),
    Act(Act),
}

impl Watcher {
    /// Without a name, it takes an iteration that runs, or else the one that changed last.
    pub fn new(host: &HostContext, name: Option<&str>) -> Result<Self> {
        let store = host.store()?;
        let latest = || {
            let latest =
                store.ids().into_iter().max_by_key(|id| (store.is_busy(id), store.changed(id)));
            latest.ok_or_else(|| {
                Error::input("there are no iterations yet", "`triumvir run PLAN` starts one")
            })
        };
        let id = name.map_or_else(latest, |name| store.find(name))?;
        let folder = store.folder(&id);
        let (records, blobs) = (store::records(&folder)?, Blobs::new(&folder, host.secrets()));
        let (teller, agents) = Default::default();
        Ok(Self { id, store, records, blobs, teller, agents, is_running: false })
    }

    /// Reads what is new, and shows `each` every event. Whether anything has changed.
    pub fn catch_up(&mut self, mut each: impl FnMut(&Event, Moment) -> Result<()>) -> Result<bool> {
        // Before the log is read, or a run that ends in between would look killed.
        let was_running = std::mem::replace(&mut self.is_running, self.store.is_busy(&self.id));
        let mut has_changed = was_running != self.is_running;
        while let Some(record) = self.records.next().transpose()? {
            let moment = self.teller.moment(&record).map_err(|cause| {
                Error::input(
                    format!("the log of iteration {} is damaged: {cause}", self.id),
                    "restore it",
                )
            })?;
            each(&record.event, moment)?;
            self.take(record);
            has_changed = true;
        }
        let open: Vec<_> =
            self.teller.state.units.values().flat_map(Unit::open_dispatches).collect();
        self.agents.retain(|number, _| open.contains(number));
        self.agents.values_mut().for_each(|agent| agent.read(&self.blobs));
        Ok(has_changed)
    }

    fn take(&mut self, record: Record) {
        let (dispatch, unread) = match record.event {
            Event::Called { dispatch, call, .. } => (dispatch, Unread::Call(call)),
            Event::Returned { dispatch, answer, .. } => (dispatch, Unread::Answer(answer)),
            Event::Acted { dispatch, act } => (dispatch, Unread::Act(act)),
            Event::Reported { dispatch, .. } | Event::Failed { dispatch, .. } => {
                return drop(self.agents.remove(&dispatch));
            }
            _ => return,
        };
        self.agents.entry(dispatch).or_default().unread.push(unread);
    }

    /// With the time since the last event, while it runs.
    pub fn standing(&self) -> Standing {
        let state = &self.teller.state;
        let mut now = Standing::new(state, self.is_running && self.store.is_owned(&self.id));
        if now.is_running() {
            now.seconds +=
                amounts::seconds((jiff::Timestamp::now().as_millisecond() - state.at).max(0));
        }
        now
    }
}

impl AtWork {
    /// A blob that is gone only leaves a gap.
    fn read(&mut self, blobs: &Blobs) {
        for unread in self.unread.drain(..) {
            match unread {
                Unread::Call(call) => blobs.get(&call).into_iter().for_each(|call| {
                    self.doing = records::doing(&call);
                    self.transcript.call(call);
                }),
                Unread::Act(act) => {
                    self.doing = records::acting(&act);
                    self.transcript.act(act);
                }
                Unread::Answer(answer) => {
                    blobs.get(&answer).into_iter().for_each(|it| self.transcript.answer(it))
                }
            }
            let passages = &mut self.transcript.passages;
            passages.drain(..passages.len().saturating_sub(PASSAGES));
        }
    }
}
