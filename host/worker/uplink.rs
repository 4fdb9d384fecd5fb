//! A worker's line to its coordinator. Each request carries what the step has done since the last.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use crate::{
    cluster::{Link, Parcel},
    context::Observer,
    error::Result,
    events::{Answer, Event, Steer, Usage},
    executors::workers::{Ask, Entry, Request, can_be_served_again},
    git::Slot,
    session::{Coordinator, Session},
};

pub struct Uplink {
    link: Arc<Link>,
    unsent: Arc<Mutex<Vec<Event>>>,
    /// An author's worktree, and the last commit of its files that the coordinator has.
    author: Option<(PathBuf, Mutex<String>)>,
    /// A request failed or met a deadline. It may be lost, so no more tape may follow it.
    is_in_doubt: AtomicBool,
    /// A coding CLI's model calls and its steers would otherwise ask at once.
    turn: tokio::sync::Mutex<()>,
}

/// A request that carries no tape.
pub async fn ask_only<T: DeserializeOwned>(link: &Link, ask: Ask) -> Result<Parcel<T>> {
    link.ask(Request { tape: Vec::new(), files: None, ask }.into()).await
}

impl Uplink {
    /// Also gives the observer that collects the step's events.
    pub fn new(link: Arc<Link>, author: Option<(PathBuf, String)>) -> (Self, Observer) {
        let unsent = Arc::<Mutex<Vec<Event>>>::default();
        let collected = Arc::clone(&unsent);
        let observer = Arc::new(move |event: &Event, _: &_| collected.lock().push(event.clone()));
        let author = author.map(|(folder, commit)| (folder, Mutex::new(commit)));
        let (is_in_doubt, turn) = Default::default();
        (Self { link, unsent, author, is_in_doubt, turn }, observer)
    }

    /// None of this worker's keys is in what it sends.
    pub async fn ask<T: DeserializeOwned>(&self, session: &Session, ask: Ask) -> Result<T> {
        let _turn = self.turn.lock().await;
        let was_in_doubt = self.is_in_doubt.swap(true, Relaxed);
        let tape = if was_in_doubt { Vec::new() } else { self.tape(session)? };
        let touches = |entry: &Entry| match entry {
            Entry::Called(call) => !can_be_served_again(call),
            other => matches!(other, Entry::SetUp { .. }),
        };
        let (mut files, mut bundle) = (None, Vec::new());
        if let Some((folder, sent)) = self.author.as_ref().filter(|_| tape.iter().any(touches)) {
            let (repo, parent) = (session.repo()?, sent.lock().clone());
            let tree = Slot::preview(repo, folder).await?;
            if tree != repo.trees().id(&parent)? {
                let commit = session.commit_redacted(&tree, &parent, "Work in progress")?;
                bundle = repo.transfer().bundle_since(&[&commit], &[&parent]).await?;
                sent.lock().clone_from(files.insert(commit));
            }
        }
        let value = session.recorder.secrets.scrub(Request { tape, files, ask })?;
        let answer = self.link.ask(Parcel { value, bundle }).await?;
        self.is_in_doubt.store(was_in_doubt, Relaxed);
        Ok(answer.value)
    }

    /// Takes the unsent events. If they end in the middle of a change, its calls wait for their end:
    /// the step can go on only from the files and the tape that the coordinator has.
    fn tape(&self, session: &Session) -> Result<Vec<Entry>> {
        let (blobs, mut unsent) = (&session.recorder.blobs, self.unsent.lock());
        let is_call = |it: &Event| matches!(it, Event::Called { .. } | Event::Returned { .. });
        let is_midway = match unsent.iter().rfind(|it| is_call(it)) {
            Some(Event::Called { call, .. }) => !can_be_served_again(&blobs.get(call)?),
            _ => false,
        };
        let is_of_files = |it: &Event| matches!(it, Event::SettingUp { .. } | Event::SetUp { .. });
        let mut tape = Vec::new();
        for event in unsent.extract_if(.., |it| !is_midway || !(is_call(it) || is_of_files(it))) {
            tape.push(match event {
                Event::Called { call, .. } => Entry::Called(blobs.get(&call)?),
                Event::Returned { answer, bill, .. } => {
                    Entry::Returned { answer: blobs.get(&answer)?, usage: bill.map(|it| it.usage) }
                }
                Event::Acted { act, .. } => Entry::Acted(act),
                Event::Billed { bill, .. } => Entry::Billed(bill.usage),
                Event::Denied { denial, .. } => Entry::Denied(denial),
                Event::Waited { millis, reason, rate_limit, .. } => {
                    Entry::Waited { millis, reason, rate_limit }
                }
                Event::Remarked { text } => Entry::Remarked(text),
                Event::SettingUp { tree, .. } => Entry::SettingUp { tree },
                Event::SetUp { status, output, .. } => {
                    Entry::SetUp { status, output: blobs.get(&output)? }
                }
                _ => continue,
            });
        }
        Ok(tape)
    }
}

impl Coordinator for Uplink {
    fn reserve<'a>(&'a self, session: &'a Session, worst: Usage) -> BoxFuture<'a, Result<u64>> {
        Box::pin(self.ask(session, Ask::Reserve { worst }))
    }

    fn steers<'a>(&'a self, session: &'a Session) -> BoxFuture<'a, Result<Vec<Steer>>> {
        Box::pin(self.ask(session, Ask::Steers))
    }

    fn serve<'a>(&'a self, session: &'a Session) -> BoxFuture<'a, Result<Answer>> {
        Box::pin(self.ask(session, Ask::Team))
    }

    fn record<'a>(&'a self, session: &'a Session) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.ask(session, Ask::Record))
    }
}
