//! Puts an accepted unit on the branch.

use super::Pipeline;
use crate::{
    error::Result,
    events::{Commit, Event},
    state::Unit,
};

/// Joins the branch if it has not moved, and otherwise rebases for a retest or a repair.
pub async fn join(pipeline: &Pipeline, name: &str, unit: &Unit) -> Result<()> {
    let (session, repo, tip) =
        (&pipeline.session, pipeline.session.repo()?, pipeline.read(|state| state.tip.clone()));
    if tip == unit.base {
        let files = repo.diffs().paths(&unit.base, unit.head())?;
        return session.recorder.advance(repo, Event::Joined { unit: name.into(), files });
    }

    let (mut commits, mut tree, mut conflicts) = (Vec::<Commit>::new(), tip.clone(), Vec::new());
    for (position, old) in unit.commits.iter().enumerate() {
        let merged = pipeline.ticks()?.transplant(unit.parent(position), old, &tree)?;
        conflicts.extend(merged.conflicts);
        tree = merged.tree;
        let onto = commits.last().map_or(&tip, |commit| &commit.id).clone();
        // The repair rewrites the last commit. Markers must not stay in the ones before it.
        let clean = if conflicts.is_empty() { tree.clone() } else { repo.trees().id(&onto)? };
        let id = repo.recommit(&old.id, &clean, &onto).await?;
        commits.push(Commit { id, tree: clean, ..old.clone() });
    }
    repo.refs().save(&session.id.saved_ref(unit.head()), unit.head())?;
    conflicts.sort();
    conflicts.dedup();
    session.record(Event::Rebased { unit: name.into(), base: tip, commits, tree, conflicts })
}
