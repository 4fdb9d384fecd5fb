//! Puts the objects that an event names under a ref, before the event is written.

use parking_lot::Mutex;

use super::Recorder;
use crate::{error::Result, events::Event, files::aside, git::Repo, store::IterId};

/// The label of a commit that is on its way to the branch. No slot has this name.
const BRANCH: &str = "branch";

pub struct Holder {
    repo: Repo,
    prefix: String,
    turn: Mutex<()>,
}

impl Holder {
    pub fn new(repo: &Repo, id: &IterId) -> Self {
        Self { repo: repo.clone(), prefix: id.held_refs(), turn: Mutex::default() }
    }

    pub fn hold(&self, recorder: &Recorder, event: &Event) -> Result<()> {
        let held = self.repo.held(&self.prefix);
        let (unit, tree, commit) = match event {
            Event::Kept { commit } | Event::TookIn { commit, .. } => {
                return aside(|| held.commit(BRANCH, commit));
            }
            Event::Staged { unit, tree, .. } | Event::Hooked { unit, tree, .. } => {
                (unit, Some(tree), None)
            }
            Event::Committed { unit, commit, .. } => (unit, None, Some(commit)),
            Event::Rebased { unit, commits, tree, .. } => (unit, Some(tree), commits.last()),
            _ => return Ok(()),
        };
        let place = recorder.read(|state| {
            let unit = state.units.get(unit)?;
            Some((unit.slot.clone()?, unit.head().to_owned()))
        });
        let Some((slot, head)) = place else { return Ok(()) };
        aside(|| {
            if let Some(tree) = tree {
                // A mirror would publish it.
                let changes = self.repo.diffs().lines(&head, tree)?;
                let mut added = changes.iter().flat_map(|change| &change.added);
                if !added.any(|(_, line)| recorder.secrets.is_in(line)) {
                    let _turn = self.turn.lock();
                    held.tree(tree)?;
                }
            }
            commit.map_or(Ok(()), |commit| held.commit(&slot, &commit.id))
        })
    }
}
