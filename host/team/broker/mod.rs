//! Mailboxes and direct calls between agents. The same operations always give the same state.

mod refusal;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    mem,
};

use serde::{Deserialize, Serialize};

use crate::events::{Envelope, Message, Priority};
pub use refusal::{CallEnd, DeadLetter, Refusal, Undelivered};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capacity {
    /// In one inbox, counting those on their way to it, and in one outbox.
    pub messages: usize,
    /// Of one message and its recipient's name.
    pub bytes: usize,
    /// Older ones are only counted.
    pub dead_letters: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { messages: 1024, bytes: 64 * 1024, dead_letters: 100 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mailbox {
    /// How many registered before it.
    rank: u64,
    /// By priority, then by arrival.
    pub inbox: VecDeque<Envelope>,
    pub outbox: Vec<Envelope>,
    pub next_seq: u64,
}

impl Mailbox {
    fn accept(&mut self, envelope: Envelope) {
        let place = self.inbox.partition_point(|queued| queued.priority <= envelope.priority);
        self.inbox.insert(place, envelope);
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Wait {
    call: u64,
    callee: String,
    deadline: u64,
}

/// Times are milliseconds on any one clock.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Broker {
    capacity: Capacity,
    mailboxes: BTreeMap<String, Mailbox>,
    registrations: u64,
    /// The agents with something in their outbox, by rank.
    senders: BTreeSet<(u64, String)>,
    /// How much room each inbox has promised to mail that is still in an outbox.
    promised: BTreeMap<String, usize>,
    /// By caller. They never form a cycle.
    waits: BTreeMap<String, Wait>,
    calls: u64,
    dead_letters: VecDeque<DeadLetter>,
    dead_total: u64,
}

impl Broker {
    #[cfg(test)]
    pub fn new(capacity: Capacity) -> Self {
        Self { capacity, ..Self::default() }
    }

    pub fn register(&mut self, agent: &str) -> Result<(), Refusal> {
        if self.mailboxes.contains_key(agent) {
            return Err(Refusal::Duplicate(agent.into()));
        }
        let mailbox = Mailbox { rank: self.registrations, ..Mailbox::default() };
        self.mailboxes.insert(agent.into(), mailbox);
        self.registrations += 1;
        Ok(())
    }

    /// Closes a mailbox, after a delivery so that what the agent sent still arrives. Its unread
    /// mail becomes dead letters. Returns the calls, to it or by it, that this ends.
    pub fn leave(&mut self, agent: &str) -> Vec<CallEnd> {
        self.deliver();
        for envelope in self.mailboxes.remove(agent).into_iter().flat_map(|mailbox| mailbox.inbox) {
            self.bury(envelope, Undelivered::RecipientLeft);
        }
        let mut ended = self.end_calls(Undelivered::RecipientLeft, |_, wait| wait.callee == agent);
        ended.extend(self.end_calls(Undelivered::CallerLeft, |caller, _| caller == agent));
        ended
    }

    /// Puts a message in the sender's outbox. A full inbox refuses it now, so none is dropped later.
    pub fn send(
        &mut self,
        from: &str,
        to: &str,
        priority: Priority,
        message: Message,
    ) -> Result<(), Refusal> {
        if self.mailbox(from)?.outbox.len() >= self.capacity.messages {
            return Err(Refusal::Full(from.into()));
        }
        let envelope = self.stamp(from, to, priority, message)?;
        let sender = self.mailbox_mut(from)?;
        sender.outbox.push(envelope);
        let rank = sender.rank;
        self.senders.insert((rank, from.into()));
        *self.promised.entry(to.into()).or_default() += 1;
        Ok(())
    }

    /// Empties every outbox in sending order, the most recently registered agent's first.
    /// Returns the agents that got mail.
    pub fn deliver(&mut self) -> Vec<String> {
        for (_, sender) in mem::take(&mut self.senders).into_iter().rev() {
            let outbox = self.mailboxes.get_mut(&sender).map(|own| mem::take(&mut own.outbox));
            for envelope in outbox.into_iter().flatten() {
                match self.mailboxes.get_mut(&envelope.to) {
                    Some(mailbox) => mailbox.accept(envelope),
                    None => self.bury(envelope, Undelivered::UnknownRecipient),
                }
            }
        }
        let addressed = mem::take(&mut self.promised).into_keys();
        addressed.filter(|agent| self.mailboxes.contains_key(agent)).collect()
    }

    pub fn receive(&mut self, agent: &str) -> Result<Option<Envelope>, Refusal> {
        Ok(self.mailbox_mut(agent)?.inbox.pop_front())
    }

    /// Puts a message straight into an inbox, at high priority. The caller then waits, until
    /// [`Self::reply`], [`Self::expire`] or [`Self::leave`] returns its [`CallEnd`].
    pub fn call(
        &mut self,
        from: &str,
        to: &str,
        message: Message,
        deadline: u64,
    ) -> Result<(), Refusal> {
        self.mailbox(to)?;
        if self.waits.contains_key(from) {
            return Err(Refusal::AlreadyCalling(from.into()));
        }
        let awaited = |agent: &&str| self.waits.get(*agent).map(|wait| wait.callee.as_str());
        let chain = std::iter::successors(Some(to), awaited);
        if chain.clone().last() == Some(from) {
            let circle = [from].into_iter().chain(chain);
            return Err(Refusal::CircularWait(circle.map(Into::into).collect()));
        }
        let call = self.calls;
        let envelope = self.stamp(from, to, Priority::High, message)?;
        self.mailbox_mut(to)?.accept(Envelope { call: Some(call), ..envelope });
        self.waits.insert(from.into(), Wait { call, callee: to.into(), deadline });
        self.calls += 1;
        Ok(())
    }

    /// Only the agent that was called may reply, and only once.
    pub fn reply(&mut self, from: &str, call: u64, message: Message) -> Result<CallEnd, Refusal> {
        self.check_size(message.bytes())?;
        let mut waits =
            self.waits.extract_if(.., |_, wait| wait.call == call && wait.callee == from);
        let (caller, _) = waits.next().ok_or(Refusal::NoSuchCall(call))?;
        Ok(CallEnd { caller, reply: Ok(message) })
    }

    /// Ends the calls whose deadline has come.
    pub fn expire(&mut self, now: u64) -> Vec<CallEnd> {
        self.end_calls(Undelivered::TimedOut, |_, wait| wait.deadline <= now)
    }

    /// Ends an agent's open call, for which it no longer waits.
    pub fn hang_up(&mut self, agent: &str) {
        if self.waits.contains_key(agent) {
            self.end_calls(Undelivered::CallerLeft, |caller, _| caller == agent);
        }
    }

    /// Ends the calls to an agent that keeps its mailbox, but will answer no more.
    pub fn turn_away(&mut self, agent: &str) -> Vec<CallEnd> {
        self.end_calls(Undelivered::RecipientLeft, |_, wait| wait.callee == agent)
    }

    pub fn mailbox(&self, agent: &str) -> Result<&Mailbox, Refusal> {
        self.mailboxes.get(agent).ok_or_else(|| Refusal::Unknown(agent.into()))
    }

    /// How many messages lie unread in all inboxes.
    pub fn pending(&self) -> usize {
        self.mailboxes.values().map(|mailbox| mailbox.inbox.len()).sum()
    }

    /// The latest ones, and how many there have been.
    pub fn dead_letters(&self) -> (&VecDeque<DeadLetter>, u64) {
        (&self.dead_letters, self.dead_total)
    }

    fn mailbox_mut(&mut self, agent: &str) -> Result<&mut Mailbox, Refusal> {
        self.mailboxes.get_mut(agent).ok_or_else(|| Refusal::Unknown(agent.into()))
    }

    fn check_size(&self, bytes: usize) -> Result<(), Refusal> {
        let limit = self.capacity.bytes;
        if bytes > limit { Err(Refusal::TooLarge { bytes, limit }) } else { Ok(()) }
    }

    /// Numbers a message, if there is room for it.
    fn stamp(
        &mut self,
        from: &str,
        to: &str,
        priority: Priority,
        message: Message,
    ) -> Result<Envelope, Refusal> {
        self.check_size(message.bytes() + to.len())?;
        let unread = self.mailboxes.get(to).map_or(0, |mailbox| mailbox.inbox.len());
        if unread + self.promised.get(to).unwrap_or(&0) >= self.capacity.messages {
            return Err(Refusal::Full(to.into()));
        }
        let sender = self.mailbox_mut(from)?;
        let seq = sender.next_seq;
        sender.next_seq += 1;
        Ok(Envelope { from: from.into(), to: to.into(), seq, priority, message, call: None })
    }

    /// A request that is still unread is withdrawn, so that nobody works on it in vain.
    fn end_calls(
        &mut self,
        cause: Undelivered,
        ends: impl Fn(&str, &Wait) -> bool,
    ) -> Vec<CallEnd> {
        let over: Vec<_> = self.waits.extract_if(.., |caller, wait| ends(caller, wait)).collect();
        for (_, wait) in &over {
            if let Some(Mailbox { inbox, .. }) = self.mailboxes.get_mut(&wait.callee)
                && let Some(place) = inbox.iter().position(|queued| queued.call == Some(wait.call))
                && let Some(request) = inbox.remove(place)
            {
                self.bury(request, cause);
            }
        }
        over.into_iter().map(|(caller, _)| CallEnd { caller, reply: Err(cause) }).collect()
    }

    fn bury(&mut self, envelope: Envelope, cause: Undelivered) {
        self.dead_total += 1;
        self.dead_letters.push_back(DeadLetter { envelope, cause });
        if self.dead_letters.len() > self.capacity.dead_letters {
            self.dead_letters.pop_front();
        }
    }
}
