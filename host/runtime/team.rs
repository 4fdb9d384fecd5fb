//! The imports for working in a team. `field` is pure, so it is answered here and never logged.

use std::collections::BTreeMap;

use wasmtime::bail;

use super::{
    bindings::{broker, field, knowledge, scheduler, types},
    convert,
    guest::GuestState,
    imports::{Fallible, ask},
};
use crate::{
    events::{
        Answer, Call, Delegate, Envelope, Fact, Merit, Message, Priority, ProposedTask, Provenance,
        Q16, Query, TeamCall, Triple,
    },
    team::field::{Coordination, Member, team_field},
};

const LARGEST_TEAM: usize = 100_000;

impl field::Host for GuestState {
    async fn agent_field(&mut self, merit: field::Merit, fits: bool, load: i32) -> Fallible<i32> {
        let [capability, efficiency, reliability, load] =
            [merit.capability, merit.efficiency, merit.reliability, load].map(Q16::from_raw);
        if load != load.within_unit() || efficiency < Q16::ZERO {
            let why = "load lies between 0 and 1, and efficiency is not negative";
            return Ok(Err(types::Error::Invalid(why.into())));
        }
        Ok(Ok(Merit { capability, efficiency, reliability }.field(fits, load).raw()))
    }

    async fn coordination_field(&mut self, given: field::Coordination) -> wasmtime::Result<i32> {
        Ok(coordination(given).raw())
    }

    async fn team_field(
        &mut self,
        members: Vec<field::Member>,
        shared_goal: i32,
        ties: Vec<field::Tie>,
    ) -> Fallible<i32> {
        if members.len().max(ties.len()) > LARGEST_TEAM {
            let why = format!("a team has at most {LARGEST_TEAM} members and as many ties");
            return Ok(Err(types::Error::Limit(why)));
        }
        let mut rows = vec![BTreeMap::new(); members.len()];
        for tie in ties {
            let (first, second) = (tie.first as usize, tie.second as usize);
            if !(first < second && second < members.len())
                || rows[first].insert(second, coordination(tie.coordination)).is_some()
            {
                let why = "a tie names two members, the earlier first, and no pair has two ties";
                return Ok(Err(types::Error::Invalid(why.into())));
            }
        }
        let members: Vec<_> = members
            .iter()
            .map(|it| Member { field: Q16::from_raw(it.field), goal: it.goal.as_deref() })
            .collect();
        let ties = |first: usize| std::mem::take(&mut rows[first]);
        Ok(Ok(team_field(&members, Q16::from_raw(shared_goal), ties).raw()))
    }
}

fn coordination(given: field::Coordination) -> Q16 {
    let [dependency, conflict, synergy] =
        [given.dependency, given.conflict, given.synergy].map(Q16::from_raw);
    Coordination { dependency, conflict, synergy }.field()
}

impl broker::Host for GuestState {
    async fn send(
        &mut self,
        to: String,
        priority: broker::Priority,
        message: broker::Message,
    ) -> Fallible<()> {
        let priority = match priority {
            broker::Priority::High => Priority::High,
            broker::Priority::Normal => Priority::Normal,
            broker::Priority::Low => Priority::Low,
        };
        let call = TeamCall::Send { to, priority, message: from_guest(message) };
        ask!(self, Call::Team(call), Answer::Nothing => ())
    }

    async fn receive(&mut self, wait_millis: u32) -> Fallible<Option<broker::Envelope>> {
        let opened = |Envelope { from, seq, priority, message, call, .. }| broker::Envelope {
            sender: from,
            seq,
            priority: match priority {
                Priority::High => broker::Priority::High,
                Priority::Normal => broker::Priority::Normal,
                Priority::Low => broker::Priority::Low,
            },
            message: for_guest(message),
            call,
        };
        let call = TeamCall::Receive { wait_millis };
        ask!(self, Call::Team(call), Answer::Mail(mail) => mail.map(opened))
    }

    async fn call(
        &mut self,
        to: String,
        message: broker::Message,
        timeout_millis: u32,
    ) -> Fallible<broker::Message> {
        let call = TeamCall::Call { to, message: from_guest(message), timeout_millis };
        ask!(self, Call::Team(call), Answer::Message(reply) => for_guest(reply))
    }

    async fn reply(&mut self, call: u64, message: broker::Message) -> Fallible<()> {
        let call = TeamCall::Reply { call, message: from_guest(message) };
        ask!(self, Call::Team(call), Answer::Nothing => ())
    }
}

fn from_guest(message: broker::Message) -> Message {
    use broker::Message as Theirs;
    match message {
        Theirs::TaskRequest(broker::TaskRequest { task, description, role }) => {
            Message::TaskRequest { task, description, role }
        }
        Theirs::TaskComplete(broker::TaskComplete { task, results }) => {
            Message::TaskComplete { task, results }
        }
        Theirs::DependencyMet(broker::DependencyMet { task, dependency }) => {
            Message::DependencyMet { task, dependency }
        }
        Theirs::ResourceRequest(broker::Allocation { resource, amount }) => {
            Message::ResourceRequest { resource, amount: Q16::from_raw(amount) }
        }
        Theirs::ResourceGrant(broker::Allocation { resource, amount }) => {
            Message::ResourceGrant { resource, amount: Q16::from_raw(amount) }
        }
        Theirs::CoordinationUpdate(broker::CoordinationUpdate { target, field }) => {
            Message::CoordinationUpdate { target, field: Q16::from_raw(field) }
        }
        Theirs::Error(broker::Failure { code, description }) => {
            Message::Error { code, description }
        }
    }
}

fn for_guest(message: Message) -> broker::Message {
    use broker::Message as Theirs;
    match message {
        Message::TaskRequest { task, description, role } => {
            Theirs::TaskRequest(broker::TaskRequest { task, description, role })
        }
        Message::TaskComplete { task, results } => {
            Theirs::TaskComplete(broker::TaskComplete { task, results })
        }
        Message::DependencyMet { task, dependency } => {
            Theirs::DependencyMet(broker::DependencyMet { task, dependency })
        }
        Message::ResourceRequest { resource, amount } => {
            Theirs::ResourceRequest(broker::Allocation { resource, amount: amount.raw() })
        }
        Message::ResourceGrant { resource, amount } => {
            Theirs::ResourceGrant(broker::Allocation { resource, amount: amount.raw() })
        }
        Message::CoordinationUpdate { target, field } => {
            Theirs::CoordinationUpdate(broker::CoordinationUpdate { target, field: field.raw() })
        }
        Message::Error { code, description } => {
            Theirs::Error(broker::Failure { code, description })
        }
    }
}

impl knowledge::Host for GuestState {
    async fn state(&mut self, triple: knowledge::Triple) -> Fallible<u32> {
        let knowledge::Triple { subject, predicate, object } = triple;
        let call = TeamCall::State(Triple { subject, predicate, object });
        ask!(self, Call::Team(call), Answer::Fact(id) => id as u32)
    }

    async fn find(&mut self, query: knowledge::Query) -> Fallible<knowledge::Page> {
        let knowledge::Query { subject, predicate, object, start } = query;
        let call = TeamCall::Find(Query { subject, predicate, object, start: start as usize });
        let source =
            |Provenance { agent, task, dispatch }| knowledge::Provenance { agent, task, dispatch };
        let fact = |Fact { id, triple: Triple { subject, predicate, object }, sources }| {
            let triple = knowledge::Triple { subject, predicate, object };
            let sources = sources.into_iter().map(source).collect();
            knowledge::Fact { id: id as u32, triple, sources }
        };
        ask!(self, Call::Team(call), Answer::Facts { facts, next } => knowledge::Page {
            facts: facts.into_iter().map(fact).collect(),
            next: next.map(|id| id as u32),
        })
    }
}

impl scheduler::Host for GuestState {
    async fn team(&mut self) -> Fallible<Vec<scheduler::TeamMember>> {
        let member = |Delegate { agent, role, about }| scheduler::TeamMember { agent, role, about };
        ask!(self, Call::Team(TeamCall::Members), Answer::Members(team) => {
            team.into_iter().map(member).collect()
        })
    }

    async fn propose(&mut self, tasks: Vec<scheduler::Proposal>) -> Fallible<Vec<String>> {
        let task = |it: scheduler::Proposal| ProposedTask {
            id: it.id,
            agent: it.agent,
            text: it.text,
            needs: it.needs,
            priority: it.priority,
            files: it.files,
            impact: Q16::from_raw(it.impact),
            effort: Q16::from_raw(it.effort),
        };
        let call = TeamCall::Propose(tasks.into_iter().map(task).collect());
        ask!(self, Call::Team(call), Answer::Tasks(ids) => ids)
    }
}
