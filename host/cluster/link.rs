//! The worker's side: draws a ticket, and keeps in touch with that job's coordinator.

use std::time::Duration;

use async_nats::{
    Subscriber,
    jetstream::{AckKind, Message},
};
use futures_util::StreamExt;
use serde::{Serialize, de::DeserializeOwned};
use tokio::{sync::watch, time::MissedTickBehavior};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Nats, Packed, Parcel, unique_name,
    wire::{self, BEATS, FromCoordinator, FromWorker, Holder, Ticket},
};
use crate::error::{Doing, Result};

/// One request for a ticket. It is also how long a request that a restart lost can hold a worker up.
const PULL_TIME: Duration = Duration::from_secs(5);
/// How long a ticket that this worker must pass stays out of the queue.
const PASS_TIME: Duration = Duration::from_millis(500);

pub struct DrawnTicket {
    message: Message,
    ticket: Ticket,
}

impl DrawnTicket {
    pub async fn wait(nats: &Nats) -> Result<Self> {
        let pull = || async {
            let request = nats.tickets.batch().max_messages(1).expires(PULL_TIME);
            request.messages().await?.next().await.transpose()
        };
        loop {
            let Some(message) = nats.persist("take a job", pull).await? else {
                continue;
            };
            match wire::unframe::<Ticket>(&message.payload) {
                Ok((ticket, _))
                    if wire::is_name(&ticket.run) && wire::is_name(&ticket.repository) =>
                {
                    return Ok(Self { message, ticket });
                }
                _ => _ = message.ack_with(AckKind::Term).await,
            }
        }
    }

    /// The same in each session of a run. Like the repository's, this name is safe in a path.
    pub fn run(&self) -> &str {
        &self.ticket.run
    }

    pub fn repository(&self) -> &str {
        &self.ticket.repository
    }
}

/// One job's connection to its coordinator.
pub struct Link {
    nats: Nats,
    subject: String,
    hail: FromWorker,
    inbox: String,
    request: watch::Sender<Option<Turn>>,
    answer: watch::Receiver<Option<Turn>>,
    /// Cancelled when the job is no longer this worker's.
    pub cut: CancellationToken,
    _heartbeat: AbortOnDropHandle<()>,
}

type Turn = (u64, Packed);

impl Link {
    /// The first request on the link claims the job.
    pub async fn open(nats: &Nats, drawn: DrawnTicket, worker: &str) -> Result<Self> {
        let DrawnTicket { message, ticket } = drawn;
        let inbox = nats.client.new_inbox();
        let words = nats.client.subscribe(inbox.clone()).await.doing("listen for a coordinator")?;
        let hail = FromWorker {
            version: wire::version(),
            job: ticket.job,
            holder: Holder { worker: worker.into(), lease: unique_name() },
            turn: None,
            stored: None,
            leaving: false,
        };
        let subject = format!("{}.{}", wire::RUNS, ticket.run);
        let ((request, requests), (answers, answer)) = (watch::channel(None), watch::channel(None));
        let heartbeat = Heartbeat {
            nats: nats.clone(),
            subject: subject.clone(),
            hail: hail.clone(),
            inbox: inbox.clone(),
            ticket: Some(message),
            requests,
            answers,
        };
        let beat = Duration::from_millis(ticket.beat_millis.clamp(100, 60_000));
        let cut = CancellationToken::new();
        let ends = cut.clone().drop_guard();
        let _heartbeat = AbortOnDropHandle::new(tokio::spawn(async move {
            heartbeat.run(words, beat).await;
            drop(ends);
        }));
        Ok(Self { nats: nats.clone(), subject, hail, inbox, request, answer, cut, _heartbeat })
    }

    /// Waits for the answer, for good if the link is cut.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        request: Parcel<impl Serialize>,
    ) -> Result<Parcel<T>> {
        let packed = self.nats.pack(request).await?;
        let turn = self.request.borrow().as_ref().map_or(0, |(last, _)| last + 1);
        if let Some((_, earlier)) = self.request.send_replace(Some((turn, packed))) {
            self.nats.discard(earlier.stored);
        }
        let mut answers = self.answer.clone();
        let answers_it = |answer: &Option<Turn>| answer.as_ref().is_some_and(|it| it.0 == turn);
        let answer = answers.wait_for(answers_it).await.ok().and_then(|answer| answer.clone());
        let Some((_, packed)) = answer else { return std::future::pending().await };
        let answer = self.nats.unpack(&packed).await;
        self.nats.discard(packed.stored);
        answer
    }

    /// Lets the coordinator offer the job again at once.
    pub async fn leave(&self) {
        let hail = wire::frame(&FromWorker { leaving: true, ..self.hail.clone() }, &[]);
        let (subject, inbox) = (self.subject.clone(), self.inbox.clone());
        _ = self.nats.client.publish_with_reply(subject, inbox, hail.into()).await;
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.nats.discard(self.request.borrow().as_ref().and_then(|(_, it)| it.stored.clone()));
    }
}

/// Has a task of its own, so that the beats go on while the job keeps its thread busy.
struct Heartbeat {
    nats: Nats,
    subject: String,
    hail: FromWorker,
    inbox: String,
    /// Until the coordinator has spoken, the queue still answers for the job.
    ticket: Option<Message>,
    requests: watch::Receiver<Option<Turn>>,
    answers: watch::Sender<Option<Turn>>,
}

impl Heartbeat {
    async fn run(mut self, mut words: Subscriber, beat: Duration) {
        let mut beats = tokio::time::interval_at(tokio::time::Instant::now() + beat, beat);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // Twice the coordinator's patience, so that it is the one to decide.
        let mut silence = 0;
        while silence <= 2 * BEATS {
            tokio::select! {
                biased;
                Ok(()) = self.requests.changed() => self.hail().await,
                Some(message) = words.next() => {
                    let word = wire::unframe::<FromCoordinator>(&message.payload).ok();
                    if let Some(ticket) = self.ticket.take() {
                        let is_passed = matches!(word, Some((FromCoordinator::Pass, _)));
                        let back = AckKind::Nak(Some(PASS_TIME));
                        _ = ticket.ack_with(if is_passed { back } else { AckKind::Ack }).await;
                        // Nobody listens, so the run is over. If not, it offers the job again.
                        if word.is_none() {
                            return;
                        }
                    }
                    match word {
                        Some((FromCoordinator::Pass | FromCoordinator::Gone, _)) => return,
                        Some((FromCoordinator::Heard, _)) => silence = 0,
                        Some((FromCoordinator::Answer { turn, stored }, inline)) => {
                            let packed = Packed { stored, inline: inline.into() };
                            self.answers.send_replace(Some((turn, packed)));
                            silence = 0;
                        }
                        None => {}
                    }
                }
                _ = beats.tick() => {
                    silence += u32::from(self.nats.is_connected());
                    self.hail().await;
                }
            }
        }
    }

    /// Sends the request that has no answer yet, or else a sign of life.
    async fn hail(&mut self) {
        let answered = self.answers.borrow().as_ref().map(|(turn, _)| *turn);
        let message = match &*self.requests.borrow_and_update() {
            Some((turn, packed)) if Some(*turn) > answered => {
                let (turn, stored) = (Some(*turn), packed.stored.clone());
                wire::frame(&FromWorker { turn, stored, ..self.hail.clone() }, &packed.inline)
            }
            _ => wire::frame(&self.hail, &[]),
        };
        if self.nats.is_connected() {
            let (subject, inbox) = (self.subject.clone(), self.inbox.clone());
            _ = self.nats.client.publish_with_reply(subject, inbox, message.into()).await;
        }
    }
}
