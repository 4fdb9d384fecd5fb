//! Accepted units that are checked together, on their way to the branch.

use super::{Checked, State, Unit, footing};
use crate::{
    events::{Doubt, Event, Member, Rules, Tests},
    review::Step,
};

#[derive(Debug, Clone)]
pub struct Batch {
    /// Each builds on the one before, and the first on the tip.
    pub members: Vec<Member>,
    pub evidence: Vec<Checked>,
    /// A check failed or left a doubt, and only one unit alone can be blamed for that.
    pub has_failed: bool,
}

/// What is left of the last batch that failed.
#[derive(Debug, Clone, Default)]
pub struct Suspects {
    pub units: Vec<String>,
    /// The runs that failed on a batch, for when one of their trees passes after all.
    red: Vec<Checked>,
}

impl Batch {
    /// Whether a batch's evidence can stand for a unit's: it has nothing that must be put down to it.
    pub fn admits(state: &State, unit: &Unit) -> bool {
        *unit.review.step() == Step::Join
            && !unit.is_outdated
            && state.owed.is_empty()
            && !unit.review.is_declared_red()
            && !unit.evidence.iter().any(|run| run.tests.is_doubted())
    }

    pub fn units(&self) -> Vec<String> {
        self.members.iter().map(|member| member.unit.clone()).collect()
    }

    pub fn head(&self) -> &str {
        self.members.iter().flat_map(|it| &it.commits).next_back().map_or("", |it| &it.id)
    }

    pub fn next_check<'a>(&self, rules: &'a Rules) -> Option<&'a String> {
        rules.sequence().find(|check| footing::run_of(&self.evidence, check).is_none())
    }

    pub fn has_passed(&self, rules: &Rules) -> bool {
        !self.has_failed && self.next_check(rules).is_none()
    }
}

impl Suspects {
    /// The doubt, if this run has passed on a tree where a batch had failed.
    pub(super) fn flaky(&self, check: &str, tests: &Tests) -> Option<Doubt> {
        let same = |it: &Checked| it.check == check && it.tests.tree == tests.tree;
        let what = format!("The {}", Rules::label(check));
        (!tests.is_red() && self.red.iter().any(same)).then(|| Doubt::flaky(&what, "one tree"))
    }
}

pub(super) fn apply(state: &mut State, event: &Event) -> Result<(), String> {
    if let Event::Batched { members } = event {
        let fits = |member: &Member| {
            let unit = state.units.get(&member.unit).filter(|unit| Batch::admits(state, unit));
            unit.is_some_and(|unit| unit.commits.len() == member.commits.len())
        };
        if members.is_empty() || !members.iter().all(fits) {
            return Err("a batch holds a task that is not accepted".into());
        }
        let members = members.clone();
        state.batch = Some(Batch { members, evidence: Vec::new(), has_failed: false });
        return Ok(());
    }
    let mut batch = state.batch.take().ok_or("no batch has begun")?;
    match event {
        Event::BatchTested { check, tests, .. } => {
            state.note_flaky(None, check, tests);
            let is_red = tests.is_red() && state.settings.rules.checks.contains(check);
            let run = || Checked { check: check.clone(), tests: tests.clone() };
            state.suspects.red.extend(is_red.then(run));
            batch.has_failed |= is_red || tests.is_doubted();
            footing::enter(&mut batch.evidence, check, tests);
            state.batch = Some(batch);
        }
        Event::BatchJoined { files, .. } => {
            let rules = &state.settings.rules;
            if !batch.has_passed(rules) || files.len() != batch.members.len() {
                return Err("a batch joins that has not passed".into());
            }
            // A trial is about one change, so each unit keeps its own.
            batch.evidence.retain(|run| rules.checks.contains(&run.check));
            let before = state.tip.clone();
            for (Member { unit: name, commits }, files) in batch.members.into_iter().zip(files) {
                let base = state.tip.clone();
                let unit = state.unit(&name)?;
                (unit.base, unit.commits) = (base, commits);
                unit.evidence.retain(|it| footing::run_of(&batch.evidence, &it.check).is_none());
                unit.evidence.splice(..0, batch.evidence.iter().cloned());
                state.join(&name, files)?;
            }
            state.former_tip = Some(before);
        }
        _ => state.suspects.units = batch.units(),
    }
    Ok(())
}
