//! The one way in which an iteration changes: an event is logged, and the state follows.

use std::{
    collections::HashMap,
    fs::File,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::{Observer, bells::Bells};
use crate::{
    error::{Doing, Error, Result},
    events::{Event, Record, State},
    git::Repo,
    store::{Blobs, Log, Secrets, Tape},
};

pub struct Recorder {
    inner: Mutex<Inner>,
    file: File,
    observer: Observer,
    pub bells: Bells,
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
            file,
            observer,
            bells: Bells::default(),
            blobs,
            secrets,
        })
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.lock().state)
    }

    pub fn record(&self, event: Event) -> Result<()> {
        self.append(&mut self.lock(), event)
    }

    /// Records events that a crash must not part.
    pub fn record_together(&self, events: Vec<Event>) -> Result<()> {
        let records: Vec<_> = events.into_iter().map(stamped).collect();
        self.write(&mut self.lock(), &records)
    }

    /// Records the `dispatched` event for the next dispatch, and gives that number.
    pub fn number(&self, event: impl FnOnce(u32) -> Event) -> Result<u32> {
        let mut inner = self.lock();
        let number = u32::try_from(inner.state.dispatches.len()).doing("number a dispatch")?;
        self.append(&mut inner, event(number)).map(|()| number)
    }

    /// Records the event that `decide` gives, with no other between the look and the record.
    pub fn record_if<E>(
        &self,
        decide: impl FnOnce(&State) -> Result<Event, E>,
    ) -> Result<Result<(), E>> {
        let mut inner = self.lock();
        match decide(&inner.state) {
            Ok(event) => self.append(&mut inner, event).map(Ok),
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

    fn append(&self, inner: &mut Inner, event: Event) -> Result<()> {
        self.write(inner, &[stamped(event)])
    }

    fn write(&self, inner: &mut Inner, records: &[Record]) -> Result<()> {
        for record in records {
            inner.state.apply(record).doing("record an event")?;
            self.bells.ring(&inner.state.shared.stirred);
        }
        inner.log.append(records)?;
        records.iter().for_each(|record| (self.observer)(&record.event, &inner.state));
        Ok(())
    }

    pub fn sync(&self) -> Result<()> {
        self.blobs.sync()?;
        self.file.sync_data().doing("sync the event log")
    }

    /// What a dispatch from an earlier session had done when that session ended.
    pub fn take_tape(&self, dispatch: u32) -> Option<Tape> {
        self.lock().tapes.remove(&dispatch)
    }

    /// Records an event that gives the branch a new tip, and then moves the branch there.
    pub fn advance(&self, repo: &Repo, event: Event) -> Result<()> {
        let mut inner = self.lock();
        let (branch, from) =
            (format!("refs/heads/{}", inner.state.branch()), inner.state.tip.clone());
        expect_branch(repo, &inner.state)?;
        refuse_checked_out(repo, &inner.state.branch())?;
        self.append(&mut inner, event)?;
        self.sync()?;
        repo.move_ref(&branch, &inner.state.tip, Some(&from))
    }

    /// Fails if anything but this process has moved the branch.
    pub fn check_branch(&self, repo: &Repo) -> Result<()> {
        expect_branch(repo, &self.lock().state)
    }
}

fn stamped(event: Event) -> Record {
    Record { at: jiff::Timestamp::now().as_millisecond(), event }
}

fn expect_branch(repo: &Repo, state: &State) -> Result<()> {
    let branch = state.branch();
    match repo.read_ref(&format!("refs/heads/{branch}"))? {
        Some(tip) if tip == state.tip => Ok(()),
        found => Err(Error::refused(
            format!(
                "{branch} should be at {}, and is at {}",
                state.tip,
                found.as_deref().unwrap_or("nothing")
            ),
            "something else moved the branch during the run; check that you meant it",
        )),
    }
}

/// Moving a branch under a checkout would make that checkout look as if it undid the change.
pub fn refuse_checked_out(repo: &Repo, branch: &str) -> Result<()> {
    repo.checked_out_at(branch)?.map_or(Ok(()), |folder| {
        Err(Error::input(
            format!("{branch} is checked out in {}", folder.display()),
            "commit your changes there and leave the branch (`git switch -`)",
        ))
    })
}
