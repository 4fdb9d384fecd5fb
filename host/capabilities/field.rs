//! `field`: the arithmetic that ranks agents. It is pure, so it is answered at once and never logged.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::capability::{Caller, Capability, Effect, Served};
use crate::{
    events::{Merit, Q16},
    registry::Descriptor,
    runtime::{
        Fallible, GuestState, Linker, Whole,
        wit::{field as wit, types},
    },
    session::Stopping,
    team::field::{Coordination, Member, team_field},
};

const LARGEST_TEAM: usize = 100_000;

#[derive(Default)]
pub struct Field;

#[derive(Serialize, Deserialize, JsonSchema)]
pub enum NoCall {}

impl Capability for Field {
    const ABOUT: Descriptor = Descriptor { interface: "field", requests: &[] };
    type Call = NoCall;

    fn link(linker: &mut Linker) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, Whole>(linker, |guest| guest)
    }

    fn effect(_: &NoCall) -> Effect {
        Effect::Internal
    }

    async fn serve(&mut self, _: &mut Caller<'_>, call: NoCall) -> Stopping<Served> {
        match call {}
    }
}

impl wit::Host for GuestState {
    async fn agent_field(&mut self, merit: wit::Merit, fits: bool, load: i32) -> Fallible<i32> {
        let [capability, efficiency, reliability, load] =
            [merit.capability, merit.efficiency, merit.reliability, load].map(Q16::from_raw);
        if load != load.within_unit() || efficiency < Q16::ZERO {
            let why = "load lies between 0 and 1, and efficiency is not negative";
            return Ok(Err(types::Error::Invalid(why.into())));
        }
        Ok(Ok(Merit { capability, efficiency, reliability }.field(fits, load).raw()))
    }

    async fn coordination_field(&mut self, given: wit::Coordination) -> wasmtime::Result<i32> {
        Ok(coordination(given).raw())
    }

    async fn team_field(
        &mut self,
        members: Vec<wit::Member>,
        shared_goal: i32,
        ties: Vec<wit::Tie>,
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

fn coordination(given: wit::Coordination) -> Q16 {
    let [dependency, conflict, synergy] =
        [given.dependency, given.conflict, given.synergy].map(Q16::from_raw);
    Coordination { dependency, conflict, synergy }.field()
}
