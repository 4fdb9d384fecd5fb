//! Work ahead: units that build on another's candidate before that is accepted.

use std::sync::Arc;

use super::{State, Unit};

impl State {
    /// The units that this one is ahead of, nearest first, as far as they are under way.
    pub fn beneath<'a>(&'a self, unit: &'a Unit) -> impl Iterator<Item = &'a Unit> {
        let next = |unit: &Unit| self.units.get(unit.ahead_of.as_ref()?);
        // A log that was edited could hold a ring.
        std::iter::successors(next(unit), move |unit| next(unit)).take(self.units.len())
    }

    /// Whether the unit is on the current candidate of each one beneath it, down to the branch.
    pub fn is_stacked(&self, unit: &Unit) -> bool {
        let mut above = unit;
        let fit = self.beneath(unit).all(|below| {
            below.has_candidate() && below.head() == std::mem::replace(&mut above, below).base
        });
        fit && above.ahead_of.is_none()
    }

    /// Once a candidate has passed its checks, the work on it is judged against those runs.
    pub(super) fn pass_on_footings(&mut self, name: &str) {
        let Some(below) = self.units.get(name).filter(|unit| unit.is_checked()) else { return };
        let head = below.head().to_owned();
        let is_on_it = |unit: &Unit| unit.ahead_of.as_deref() == Some(name) && unit.base == head;
        if !self.units.values().any(is_on_it) {
            return;
        }
        let mut footings = (*below.footings).clone();
        for run in &below.evidence {
            footings.get_mut(&run.check).into_iter().for_each(|it| it.advance(&run.tests));
        }
        let footings = Arc::new(footings);
        for unit in self.units.values_mut().filter(|unit| is_on_it(unit)) {
            unit.footings = Arc::clone(&footings);
        }
    }

    /// The unit's change is no longer the one that others were written on.
    pub(super) fn outdate_those_above(&mut self, name: &str) {
        let is_on_it = |unit: &Unit| unit.ahead_of.as_deref() == Some(name);
        let above =
            self.units.iter().filter(|(_, it)| is_on_it(it) || self.beneath(it).any(is_on_it));
        for name in Vec::from_iter(above.map(|(name, _)| name.clone())) {
            self.units.entry(name).and_modify(|unit| unit.is_outdated = true);
        }
    }

    /// Marks the dispatches of a unit's attempt so far: its reviews, or `all`.
    pub(super) fn throw_away(&mut self, name: &str, all: bool) {
        let Some(unit) = self.units.get(name) else { return };
        let own = self.dispatches[unit.since..].iter_mut().filter(|it| it.unit == name);
        own.for_each(|dispatch| dispatch.is_thrown_away |= all || dispatch.commit.is_some());
    }
}
