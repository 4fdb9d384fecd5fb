//! Chooses among the agents of a post: what each one's record says of this task, and who is due a tryout.
//!
//! It only supplies the field's inputs. The arithmetic is in `field.rs`, and the ranking in `assign.rs`.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use super::assign::{Activity, Agent, Roster};
use crate::events::{Assignment, Candidate, Merit, Q16, Score, TrackRecord};

/// A larger post goes by its `Pool`, since this looks at every agent.
pub const MOST_CONTENDERS: usize = 64;

/// What a dispatch counts for, beside the agent's next one. A record so weighs ten dispatches at most.
const FADE: f64 = 0.9;
const MOST_WEIGHT: f64 = 1.0 / (1.0 - FADE);
const REMEMBERED: usize = 200;
/// What work in another area counts for, until there is some in this one.
const ELSEWHERE: f64 = 0.25;
/// What saving a task's whole cost is worth. Reliability and speed together span less than 2.
const MONEY: f64 = 16.0;
/// For the agent that did what this task builds on. It settles a close call, and no other.
const FOLLOW_UP: f64 = 0.25;
/// Differences in time that are small beside this are the machine's.
const NOISE_MILLIS: f64 = 100.0;
/// How many dispatches a rival sits out for each one in its record, at an equal cost.
const PATIENCE: f64 = 2.0;

/// How one dispatch went.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub dispatch: u32,
    /// Rises with each outcome of any agent.
    pub order: usize,
    pub area: Option<String>,
    pub record: TrackRecord,
}

pub struct Contender<'a> {
    pub candidate: &'a Candidate,
    /// In this iteration, oldest first.
    pub outcomes: &'a [Outcome],
    /// Its instances at work, and the most that there may be.
    pub busy: usize,
    pub most: usize,
}

/// What is known of the task.
#[derive(Default)]
pub struct Vacancy<'a> {
    pub area: Option<&'a str>,
    /// The tasks that it builds on, each with the agent that did it.
    pub follows: &'a [(String, String)],
    /// Those that have failed at it.
    pub barred: &'a [String],
    /// If this agent fails too, the run stops.
    pub is_last_try: bool,
    /// The post's last task was a tryout.
    pub follows_tryout: bool,
}

/// A record in which recent work, and work in the task's area, count for more.
#[derive(Default, Clone, Copy)]
struct Form {
    succeeded: f64,
    dispatches: f64,
    millis: f64,
    microdollars: f64,
}

impl Form {
    fn of(contender: &Contender, area: Option<&str>) -> Self {
        let Candidate { record, areas, .. } = contender.candidate;
        let past = area.map_or(*record, |area| areas.get(area).copied().unwrap_or_default());
        let recent = contender.outcomes.iter().rev().take(REMEMBERED);
        let is_here = |it: &&Outcome| area.is_none() || it.area.as_deref() == area;
        let mut form = Self::default();
        form.add_fading(recent.clone().filter(is_here), past, 1.0);
        let weight = ELSEWHERE / (1.0 + form.dispatches);
        form.add_fading(recent.filter(|it| !is_here(it)), record.without(past), weight);
        form
    }

    /// `recent` comes newest first, and `past` is of earlier iterations.
    fn add_fading<'a>(
        &mut self,
        recent: impl Iterator<Item = &'a Outcome>,
        past: TrackRecord,
        mut weight: f64,
    ) {
        for outcome in recent {
            self.add(outcome.record, weight);
            weight *= FADE;
        }
        self.add(past, weight * (MOST_WEIGHT / past.dispatches() as f64).min(1.0));
    }

    fn add(&mut self, record: TrackRecord, weight: f64) {
        self.succeeded += weight * f64::from(record.succeeded);
        self.dispatches += weight * record.dispatches() as f64;
        self.millis += weight * record.millis as f64;
        self.microdollars += weight * record.microdollars as f64;
    }

    fn reliability(self) -> f64 {
        (self.succeeded + 1.0) / (self.dispatches + 2.0)
    }

    fn efficiency(self, usual: f64) -> f64 {
        let own = (self.millis + usual) / (self.succeeded + 1.0);
        (usual + NOISE_MILLIS) / (usual + own + 2.0 * NOISE_MILLIS)
    }
}

struct Weighed<'a> {
    contender: &'a Contender<'a>,
    form: Form,
    /// Of one dispatch, unless its model has no price.
    cost: Option<f64>,
}

impl Weighed<'_> {
    fn name(&self) -> &String {
        &self.contender.candidate.agent
    }

    /// The share of a task's cost that is saved by starting here, and not with `fallback`. It is
    /// scaled by how far their costs differ, so that at one price the other terms decide.
    fn saving(&self, fallback: &Self) -> f64 {
        let Some(ratio) = self.cost_beside(fallback) else { return 0.0 };
        let saved = self.form.reliability() - fallback.form.reliability() * ratio;
        (1.0 - ratio).abs().min(1.0) * saved.max(-1.0)
    }

    /// Even a free try takes time, and even the dearest agent is tried some day.
    fn cost_beside(&self, other: &Self) -> Option<f64> {
        let (own, other) = self.cost.zip(other.cost)?;
        Some(if own == other { 1.0 } else { (own / other).clamp(0.1, 100.0) })
    }

    /// How long it has sat out, as a multiple of what it must before it is tried in `leader`'s place.
    /// That grows with its record and with its cost, so tryouts take a small share of the money.
    fn overdue(&self, leader: &Self, all: &[Weighed]) -> f64 {
        let Contender { candidate, outcomes, .. } = self.contender;
        let last = outcomes.last().map(|it| it.order);
        let is_new = last.is_none() && candidate.record.dispatches() == 0;
        let since = |other: &Weighed| {
            let Contender { candidate, outcomes, .. } = other.contender;
            let later = outcomes.len() - outcomes.partition_point(|it| Some(it.order) <= last);
            later as f64 + if is_new { candidate.record.dispatches() as f64 } else { 0.0 }
        };
        let dearness = self.cost_beside(leader).unwrap_or(1.0);
        all.iter().map(since).sum::<f64>()
            / (dearness * (1.0 + PATIENCE * self.form.dispatches)).max(1.0)
    }
}

/// An agent that has spent nothing yet is taken to use as many tokens as the others.
fn weigh<'a>(contenders: &'a [Contender<'a>], area: Option<&str>) -> Vec<Weighed<'a>> {
    let forms: Vec<_> = contenders.iter().map(|it| (it, Form::of(it, area))).collect();
    let (mut spent, mut listed) = (0.0, 0.0);
    for (contender, form) in forms.iter().filter(|it| it.1.microdollars > 0.0) {
        if let Some(price @ 1..) = contender.candidate.price {
            (spent, listed) = (spent + form.microdollars, listed + price as f64 * form.dispatches);
        }
    }
    let scale = if listed > 0.0 { spent / listed } else { 1.0 };
    let weighed = |(contender, form): (&'a Contender, Form)| {
        let cost = contender.candidate.price.map(|price| match form.microdollars > 0.0 {
            true => form.microdollars / form.dispatches,
            false => price as f64 * scale,
        });
        Weighed { contender, form, cost }
    };
    forms.into_iter().map(weighed).collect()
}

/// Of those that have an instance free: the one with the greatest field, or one that is due a tryout.
pub fn choose(contenders: &[Contender], task: &Vacancy) -> Option<Assignment> {
    let all = weigh(contenders, task.area);
    let total = |part: fn(&Form) -> f64| all.iter().map(|it| part(&it.form)).sum::<f64>();
    let usual = total(|form| form.millis) / total(|form| form.succeeded).max(1.0);
    let priced = || all.iter().filter(|it| it.cost.is_some() && !task.barred.contains(it.name()));
    let surety =
        |it: &&Weighed| (Q16::from_decimal(it.form.reliability()), it.cost.map(f64::to_bits));
    let fallback = priced().max_by_key(surety);
    let dearest = priced().max_by_key(|it| it.cost.map(f64::to_bits));
    let followed = |agent: &String| task.follows.iter().find(|it| it.1 == *agent).map(|it| &it.0);

    let agent = |it: &Weighed| {
        let money = match task.is_last_try {
            // Nothing is left to save, and price is the best sign of strength that there is.
            true => dearest.and_then(|dearest| it.cost_beside(dearest)).map(|it| it.min(1.0) - 1.0),
            false => fallback.map(|fallback| it.saving(fallback)),
        };
        let known = if followed(it.name()).is_some() { FOLLOW_UP } else { 0.0 };
        let Contender { busy, most, .. } = *it.contender;
        Agent {
            id: it.name().clone(),
            role: String::new(),
            activity: if busy < most { Activity::Idle } else { Activity::Working },
            load: Q16::ratio(busy as u64, most as u64),
            merit: Merit {
                capability: Q16::from_decimal(1.0 + MONEY * money.unwrap_or(0.0) + known),
                efficiency: Q16::from_decimal(it.form.efficiency(usual)),
                reliability: Q16::from_decimal(it.form.reliability()),
            },
            task: None,
            finished: Vec::new(),
        }
    };
    let mut roster = Roster::default();
    all.iter().for_each(|it| roster.put(agent(it)));
    let mut choice = roster.choose("", task.barred)?;
    choice.area = task.area.map(Into::into);

    let leader = all.iter().find(|it| *it.name() == choice.chosen.agent)?;
    let may_try = task.barred.is_empty() && !task.follows_tryout;
    let rivals = all.iter().filter(|it| may_try && it.contender.busy == 0);
    let rivals = rivals.filter(|it| it.name() != leader.name());
    let waits = rivals.map(|it| (Q16::from_decimal(it.overdue(leader, &all)), it));
    match waits.filter(|it| it.0 >= Q16::ONE).min_by_key(|it| Reverse(it.0)) {
        Some((_, due)) => {
            let Agent { id, merit, load, .. } = agent(due);
            choice.runners_up.retain(|it| it.agent != id);
            let tried = Score { agent: id, field: merit.field(true, load), merit, load };
            choice.runners_up.insert(0, std::mem::replace(&mut choice.chosen, tried));
            choice.tryout = true;
        }
        None => choice.follows = followed(leader.name()).cloned(),
    }
    Some(choice)
}

/// Who would get a task in `area` as a run begins.
pub fn first(candidates: &[Candidate], area: Option<&str>) -> Option<Assignment> {
    let idle = |candidate| Contender { candidate, outcomes: &[], busy: 0, most: 1 };
    choose(&Vec::from_iter(candidates.iter().map(idle)), &Vacancy { area, ..Vacancy::default() })
}
