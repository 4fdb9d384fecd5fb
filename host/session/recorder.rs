//! The one way in which an iteration changes: an event is logged, and the state follows.

use std::{collections::HashMap, fs::File, future::poll_fn, path::Path, pin::pin, task::Poll};

use parking_lot::Mutex;

use super::{holder::Holder, wakers::Wakers};
use crate::{
    context::Observer,
    error::{Doing, Error, Result},
    events::{Call, Event, Record},
    files::{self, aside},
    git::Repo,
    state::State,
    store::{Blobs, IterId, Log, QUICK_BYTES, Secrets, Store, Tape},
};

/// The variable that has the process kill itself after so many events.
pub const KILL_AFTER_EVENT: &str = "TRIUMVIR_KILL_AFTER_EVENT";

pub struct Recorder {
    inner: Mutex<Inner>,
    /// Held from an event that gives the branch a new tip until the branch is there.
    moving: Mutex<()>,
    file: File,
    observer: Observer,
    /// Absent for work that is not kept.
    holder: Option<Holder>,
    /// How many bytes of noted events may wait for the next write.
    pub may_wait: usize,
    pub wakers: Wakers,
    pub blobs: Blobs,
    pub secrets: Secrets,
}

struct Inner {
    log: Log,
    state: State,
    tapes: HashMap<u32, Tape>,
}

impl Recorder {
    /// The caller must own the iteration in `folder`.
    pub fn open(folder: &Path, secrets: Secrets, observer: Observer) -> Result<Self> {
        let (log, state, tapes) = Log::open(folder, secrets.clone())?;
        let (file, blobs) = (log.handle()?, Blobs::new(folder, secrets.clone()));
        Ok(Self {
            inner: Mutex::new(Inner { log, state, tapes }),
            moving: Mutex::default(),
            file,
            observer,
            holder: None,
            may_wait: QUICK_BYTES,
            wakers: Wakers::default(),
            blobs,
            secrets,
        })
    }

    /// For an iteration of the repository, which the caller must own.
    pub fn of(repo: &Repo, id: &IterId, secrets: Secrets, observer: Observer) -> Result<Self> {
        let folder = Store::new(repo.common_dir()).folder(id);
        let is_new = !folder.exists();
        let recorder = Self::open(&folder, secrets, observer)?;
        // The log, its folder, `iters` and the store may all be new.
        folder.ancestors().take(if is_new { 4 } else { 0 }).try_for_each(files::sync_folder)?;
        Ok(Self { holder: Some(Holder::new(repo, id)), ..recorder })
    }

    /// For work whose events would only alarm the user.
    pub fn mute(&mut self) {
        self.observer = std::sync::Arc::new(|_, _| {});
    }

    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.inner.lock().state)
    }

    pub fn record(&self, event: Event) -> Result<()> {
        self.holder.iter().try_for_each(|holder| holder.hold(self, &event))?;
        self.write(&mut self.inner.lock(), &[stamped(event)], 0)
    }

    /// Records an event that has no effect outside this process. It reaches the disk with the next
    /// write, which comes before any effect, and when a guest has to wait.
    pub fn note(&self, event: Event) -> Result<()> {
        self.write(&mut self.inner.lock(), &[stamped(event)], self.may_wait)
    }

    /// Runs `work`, and writes what has been noted whenever it has to wait.
    pub async fn flushing<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = pin!(work);
        poll_fn(|context| {
            let polled = work.as_mut().poll(context);
            match polled.is_pending().then(|| self.inner.lock().log.flush()) {
                Some(Err(error)) => Poll::Ready(Err(error)),
                _ => polled.map(Ok),
            }
        })
        .await
    }

    /// Records events that a crash must not part.
    pub fn record_together(&self, events: Vec<Event>) -> Result<()> {
        let records: Vec<_> = events.into_iter().map(stamped).collect();
        self.write(&mut self.inner.lock(), &records, 0)
    }

    /// Notes the `dispatched` event for the next dispatch, and gives that number.
    pub fn number(&self, event: impl FnOnce(u32) -> Event) -> Result<u32> {
        let mut inner = self.inner.lock();
        let number = u32::try_from(inner.state.dispatches.len()).doing("number a dispatch")?;
        self.write(&mut inner, &[stamped(event(number))], self.may_wait).map(|()| number)
    }

    /// Records the event that `decide` gives, with no other between the look and the record.
    pub fn record_if<E>(
        &self,
        decide: impl FnOnce(&State) -> Result<Event, E>,
    ) -> Result<Result<(), E>> {
        let mut inner = self.inner.lock();
        match decide(&inner.state) {
            Ok(event) => self.write(&mut inner, &[stamped(event)], 0).map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// Adds a note to the journal, unless it is there already.
    pub fn remark(&self, text: impl Into<String>) -> Result<()> {
        let text = text.into();
        if self.read(|state| state.remarks.contains(&text)) {
            Ok(())
        } else {
            self.record(Event::Remarked { text })
        }
    }

    /// Up to `may_wait` bytes are left for a later write.
    fn write(&self, inner: &mut Inner, records: &[Record], may_wait: usize) -> Result<()> {
        let mut waiting = 0;
        for record in records {
            inner.state.apply(record).doing("record an event")?;
            self.wakers.wake(&inner.state.shared.stirred);
            waiting = inner.log.stage(record)?;
        }
        if waiting > may_wait {
            inner.log.flush()?;
        }
        records.iter().for_each(|record| (self.observer)(&record.event, &inner.state));
        Ok(())
    }

    pub fn sync(&self) -> Result<()> {
        self.inner.lock().log.flush()?;
        aside(|| self.file.sync_data().doing("sync the event log"))
    }

    /// The call that a dispatch was waiting for when an earlier session ended.
    pub fn unanswered(&self, dispatch: u32) -> Option<Call> {
        let last = self.inner.lock().tapes.get(&dispatch)?.calls.back()?.clone();
        self.blobs.get(&last.0).ok().filter(|_| last.1.is_none())
    }

    /// What a dispatch from an earlier session had done when that session ended.
    pub fn take_tape(&self, dispatch: u32) -> Option<Tape> {
        self.inner.lock().tapes.remove(&dispatch)
    }

    /// Records an event that gives the branch a new tip, and then moves the branch there.
    pub fn advance(&self, repo: &Repo, event: Event) -> Result<()> {
        aside(|| {
            let _moving = self.moving.lock();
            let (branch, from) = self.expect_branch(repo)?;
            refuse_checked_out(repo, &branch)?;
            self.record(event)?;
            self.sync()?;
            let tip = self.read(|state| state.tip.clone());
            repo.refs().update(&format!("refs/heads/{branch}"), &tip, Some(&from))
        })
    }

    /// Fails if anything but this process has moved the branch.
    pub fn check_branch(&self, repo: &Repo) -> Result<()> {
        let _moving = self.moving.try_lock().unwrap_or_else(|| aside(|| self.moving.lock()));
        self.expect_branch(repo).map(drop)
    }

    /// Gives the branch and its tip.
    fn expect_branch(&self, repo: &Repo) -> Result<(String, String)> {
        let (branch, tip) = self.read(|state| (state.branch(), state.tip.clone()));
        match repo.refs().read(&format!("refs/heads/{branch}"))? {
            Some(found) if found == tip => Ok((branch, tip)),
            found => Err(Error::refused(
                format!(
                    "{branch} should be at {tip}, and is at {}",
                    found.as_deref().unwrap_or("nothing")
                ),
                "something else moved the branch during the run; check that you meant it",
            )),
        }
    }
}

fn stamped(event: Event) -> Record {
    Record::new(jiff::Timestamp::now().as_millisecond(), event)
}

/// Moving a branch under a checkout would make that checkout look as if it undid the change.
pub fn refuse_checked_out(repo: &Repo, branch: &str) -> Result<()> {
    repo.refs().checked_out_at(branch)?.map_or(Ok(()), |folder| {
        Err(Error::input(
            format!("{branch} is checked out in {}", folder.display()),
            "commit your changes there and leave the branch (`git switch -`)",
        ))
    })
}
