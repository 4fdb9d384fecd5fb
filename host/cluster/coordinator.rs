//! The coordinator's side: offers jobs, and hears one worker for each.

use std::{
    collections::{HashMap, HashSet},
    error::Error as _,
    sync::Arc,
    time::Duration,
};

use async_nats::{
    Subject, Subscriber,
    jetstream::{self, ErrorCode},
};
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::{
    sync::mpsc,
    time::{Instant, Interval, MissedTickBehavior},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Nats, Packed, unique_name,
    wire::{self, BEATS, FromCoordinator, FromWorker, Holder, Ticket},
};
use crate::error::{Doing, Result};

/// Hails that may wait for one job. More are dropped, and their senders repeat them.
const BACKLOG: usize = 64;

pub struct JobBoard {
    pub nats: Nats,
    run: String,
    repository: String,
    beat: Duration,
    routes: Arc<Mutex<Routes>>,
    /// When it was last asked whether there is no worker.
    asked: tokio::sync::Mutex<Option<Instant>>,
    _listener: AbortOnDropHandle<()>,
}

/// The jobs that are open, by name.
type Routes = HashMap<String, mpsc::Sender<Received>>;

struct Received {
    hail: FromWorker,
    inline: Vec<u8>,
    inbox: Subject,
}

pub enum JobUpdate {
    /// Each comes once, however often it was sent.
    Request(Packed),
    /// The holder left, or fell silent, and the job is on offer again.
    Lost { worker: String, fell_silent: bool },
    /// A worker that runs another release wanted the job.
    OtherVersion { worker: String, version: String },
    /// Nobody has claimed the job. This comes at each beat.
    Unclaimed,
}

/// One job, from its offer to its end. Dropping it calls the worker off.
pub struct OpenJob<'b> {
    board: &'b JobBoard,
    job: String,
    hails: mpsc::Receiver<Received>,
    beats: Interval,
    lease: Option<Lease>,
    /// The leases that are over.
    former: HashSet<String>,
    /// The workers that may not have this job.
    barred: HashSet<String>,
}

struct Lease {
    holder: Holder,
    inbox: Subject,
    silent_beats: u32,
    /// The latest request, and its answer.
    turn: Option<u64>,
    answer: Option<Vec<u8>>,
}

impl JobBoard {
    /// `run` must be the same in each session. A worker may be silent for `patience`.
    pub async fn open(
        nats: Nats,
        run: String,
        repository: String,
        patience: Duration,
    ) -> Result<Self> {
        let hails = nats.client.subscribe(format!("{}.{run}", wire::RUNS)).await;
        let hails = hails.doing("listen for workers")?;
        let routes = Arc::default();
        let listener = tokio::spawn(route(nats.clone(), hails, Arc::clone(&routes)));
        Ok(Self {
            nats,
            run,
            repository,
            beat: patience / BEATS,
            routes,
            asked: Default::default(),
            _listener: AbortOnDropHandle::new(listener),
        })
    }

    /// A new job, which is offered once it is asked for updates.
    pub fn open_job(&self) -> OpenJob<'_> {
        let (job, (sender, hails)) = (unique_name(), mpsc::channel(BACKLOG));
        self.routes.lock().insert(job.clone(), sender);
        let mut beats = tokio::time::interval(self.beat);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (lease, former, barred) = Default::default();
        OpenJob { board: self, job, hails, beats, lease, former, barred }
    }

    /// Whether the server says, just now, that there is no worker. However many jobs wait, it is
    /// asked once a beat.
    pub async fn is_deserted(&self) -> bool {
        let is_due = |asked: &Option<Instant>| asked.is_none_or(|at| at.elapsed() >= self.beat);
        let Some(mut asked) = self.asked.try_lock().ok().filter(|it| is_due(it)) else {
            return false;
        };
        *asked = Some(Instant::now());
        self.nats.is_deserted().await
    }

    async fn offer(&self, job: &str) -> Result<()> {
        let (run, repository) = (self.run.clone(), self.repository.clone());
        let beat_millis = u64::try_from(self.beat.as_millis()).unwrap_or(u64::MAX);
        let ticket = wire::frame(&Ticket { run, job: job.into(), repository, beat_millis }, &[]);
        let publish = || async {
            let subject = format!("{}.{}.{job}", wire::JOBS, self.run);
            let sent = self.nats.jetstream.publish(subject, ticket.clone().into()).await?;
            let Err(refusal) = sent.await else { return Ok(()) };
            let cause = refusal.source().and_then(|it| it.downcast_ref::<jetstream::Error>());
            let is_on_offer = cause.is_some_and(|cause| {
                cause.error_code() == ErrorCode::STREAM_STORE_FAILED
                    && cause.to_string().contains("per subject")
            });
            if is_on_offer { Ok(()) } else { Err(refusal.into()) }
        };
        self.nats.persist("offer a job", publish).await
    }
}

async fn route(nats: Nats, mut hails: Subscriber, routes: Arc<Mutex<Routes>>) {
    while let Some(message) = hails.next().await {
        let (Ok((hail, inline)), Some(inbox)) =
            (wire::unframe::<FromWorker>(&message.payload), message.reply)
        else {
            continue;
        };
        let sender = routes.lock().get(&hail.job).cloned();
        match sender {
            Some(sender) => _ = sender.try_send(Received { hail, inline: inline.into(), inbox }),
            None => nats.say(inbox, &FromCoordinator::Gone).await,
        }
    }
}

impl OpenJob<'_> {
    /// The name of the worker that has the job.
    pub fn holder(&self) -> &str {
        self.lease.as_ref().map_or("", |lease| &lease.holder.worker)
    }

    /// Keeps the job on offer, or its holder answered, until there is an update.
    /// Dropping the future loses none.
    pub async fn next(&mut self) -> Result<JobUpdate> {
        loop {
            let news = tokio::select! {
                biased;
                Some(hailed) = self.hails.recv() => self.hear(hailed).await,
                _ = self.beats.tick() => self.beat().await?,
            };
            if let Some(news) = news {
                return Ok(news);
            }
        }
    }

    /// Silence is counted in beats, so it is not held against a worker that this process was
    /// itself suspended, busy or cut off.
    async fn beat(&mut self) -> Result<Option<JobUpdate>> {
        let is_connected = self.board.nats.is_connected();
        let Some(lease) = &mut self.lease else {
            if is_connected {
                self.board.offer(&self.job).await?;
            }
            return Ok(Some(JobUpdate::Unclaimed));
        };
        lease.silent_beats = if is_connected { lease.silent_beats + 1 } else { 0 };
        let is_over = lease.silent_beats > BEATS;
        Ok(is_over.then(|| JobUpdate::Lost { worker: self.release(), fell_silent: true }))
    }

    async fn hear(&mut self, Received { hail, inline, inbox }: Received) -> Option<JobUpdate> {
        let nats = &self.board.nats;
        let FromWorker { version, holder, turn, stored, leaving, .. } = hail;
        if self.lease.is_none() && turn == Some(0) && !self.former.contains(&holder.lease) {
            if version != wire::version() || self.barred.contains(&holder.worker) {
                nats.say(inbox, &FromCoordinator::Pass).await;
                let is_new = self.barred.insert(holder.worker.clone());
                return is_new
                    .then_some(JobUpdate::OtherVersion { worker: holder.worker, version });
            }
            let (holder, inbox) = (holder.clone(), inbox.clone());
            self.lease = Some(Lease { holder, inbox, silent_beats: 0, turn: None, answer: None });
        }
        let holds = |lease: &&mut Lease| lease.holder.lease == holder.lease;
        let Some(lease) = self.lease.as_mut().filter(holds) else {
            nats.say(inbox, &FromCoordinator::Gone).await;
            return None;
        };
        lease.silent_beats = 0;
        if leaving {
            return Some(JobUpdate::Lost { worker: self.release(), fell_silent: false });
        }
        if turn > lease.turn {
            (lease.turn, lease.answer) = (turn, None);
            return Some(JobUpdate::Request(Packed { stored, inline }));
        }
        match lease.answer.clone().filter(|_| turn == lease.turn) {
            Some(answer) => _ = nats.client.publish(inbox, answer.into()).await,
            None => nats.say(inbox, &FromCoordinator::Heard).await,
        }
        None
    }

    /// Answers the latest request.
    pub async fn answer(&mut self, Packed { stored, inline }: Packed) {
        if let Some(Lease { inbox, turn: Some(turn), answer, .. }) = &mut self.lease {
            let message = answer
                .insert(wire::frame(&FromCoordinator::Answer { turn: *turn, stored }, &inline));
            _ = self.board.nats.client.publish(inbox.clone(), message.clone().into()).await;
        }
    }

    /// Ends the lease, so that nothing more is heard under it. Gives its worker's name.
    fn release(&mut self) -> String {
        let Some(Lease { holder, .. }) = self.lease.take() else { return String::new() };
        self.former.insert(holder.lease);
        self.beats.reset_immediately();
        holder.worker
    }

    /// Takes the job from its holder, and does not give it to that worker again.
    pub fn bar_holder(&mut self) {
        let worker = self.release();
        self.barred.insert(worker);
    }

    /// Whether there are workers, and each of them is barred.
    pub async fn has_barred_all(&self) -> Result<bool> {
        if self.barred.is_empty() {
            return Ok(false);
        }
        let workers = self.board.nats.workers().await?;
        Ok(!workers.is_empty() && workers.iter().all(|it| self.barred.contains(&it.name)))
    }
}

impl Drop for OpenJob<'_> {
    fn drop(&mut self) {
        self.board.routes.lock().remove(&self.job);
        if let Some(Lease { inbox, .. }) = self.lease.take() {
            let nats = self.board.nats.clone();
            tokio::spawn(async move { nats.say(inbox, &FromCoordinator::Gone).await });
        }
    }
}
