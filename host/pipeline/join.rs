//! Puts accepted units on the branch: one alone, or several that have passed their checks together.

use std::collections::BTreeSet;

use super::{Ground, Pipeline};
use crate::{
    checks::Candidate,
    error::Result,
    events::{Commit, Event, Member},
    git::{Merged, Repo},
    session::{Stopping, Worktree},
    state::{Batch, State, Unit},
};

/// Takes the next step towards the branch, for the unit whose turn it is.
pub async fn join(
    pipeline: &Pipeline,
    name: &str,
    unit: &Unit,
    worktree: &mut Worktree,
) -> Stopping<()> {
    let (session, repo) = (&pipeline.session, pipeline.session.repo()?);
    let (tip, batch) = pipeline.read(|state| (Ground::tip(state), state.batch.clone()));
    if let Some(batch) = batch {
        return carry_batch(pipeline, name, &batch, worktree).await;
    }
    if tip.commit == unit.base {
        let files = repo.diffs().paths(&unit.base, unit.head())?;
        return Ok(session.recorder.advance(repo, Event::Joined { unit: name.into(), files })?);
    }
    let waiting = pipeline.queue.waiting();
    let company = pipeline.read(|state| company(state, name, &waiting));
    if company.is_empty() || !begin_batch(pipeline, name, company, &tip.commit).await? {
        rebase(pipeline, name, unit, tip).await?;
    }
    Ok(())
}

/// Moves a unit, for a retest or a repair.
pub async fn rebase(pipeline: &Pipeline, name: &str, unit: &Unit, onto: Ground) -> Result<()> {
    let Ground { commit: base, ahead_of } = onto;
    let (trees, Merged { tree, conflicts }) = transplant(pipeline, unit, &base)?;
    let (commits, unit) = (recommit(pipeline, unit, trees, &base).await?, name.into());
    pipeline.session.record(Event::Rebased { unit, base, commits, tree, conflicts, ahead_of })
}

/// The tree of each of a unit's commits on `base`, and what they come to.
fn transplant(pipeline: &Pipeline, unit: &Unit, base: &str) -> Result<(Vec<String>, Merged)> {
    let mut clean = pipeline.session.repo()?.trees().id(base)?;
    let (mut trees, mut tree, mut conflicts) = (Vec::new(), clean.clone(), BTreeSet::new());
    for (position, old) in unit.commits.iter().enumerate() {
        let merged = pipeline.ticks()?.transplant(unit.parent(position), old, &tree)?;
        conflicts.extend(merged.conflicts);
        tree = merged.tree;
        // The repair rewrites the last commit. Markers must not stay in the ones before it.
        if conflicts.is_empty() {
            clean.clone_from(&tree);
        }
        trees.push(clean.clone());
    }
    Ok((trees, Merged { tree, conflicts: conflicts.into_iter().collect() }))
}

/// A unit's commits with these trees, on `base`. The old ones stay under a ref.
async fn recommit(
    pipeline: &Pipeline,
    unit: &Unit,
    trees: Vec<String>,
    base: &str,
) -> Result<Vec<Commit>> {
    let (session, repo) = (&pipeline.session, pipeline.session.repo()?);
    let mut commits = Vec::<Commit>::new();
    for (old, tree) in unit.commits.iter().zip(trees) {
        let id = repo.recommit(&old.id, &tree, commits.last().map_or(base, |it| &it.id)).await?;
        commits.push(Commit { id, tree, ..old.clone() });
    }
    repo.refs().save(&session.id.saved_ref(unit.head()), unit.head())?;
    Ok(commits)
}

/// The unit whose turn it is, and those that go with it, or nothing if it goes alone.
/// Of a batch that has failed, half of what is left goes at a time.
fn company(state: &State, name: &str, waiting: &[String]) -> Vec<(String, Unit)> {
    let is_suspect = |name: &str| state.suspects.units.iter().any(|suspect| suspect == name);
    let names = [name].into_iter().chain(waiting.iter().map(String::as_str));
    let alike = names.filter(|other| is_suspect(other) == is_suspect(name));
    let mut units: Vec<_> = alike
        .filter_map(|name| {
            Some((name, state.units.get(name).filter(|it| Batch::admits(state, it))?))
        })
        .collect();
    if is_suspect(name) {
        units.truncate(state.suspects.units.len() / 2);
    }
    match &units[..] {
        [(first, _), _, ..] if *first == name => {
            units.into_iter().map(|(name, unit)| (name.into(), unit.clone())).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether there is a batch. A unit that conflicts is left for its own turn.
async fn begin_batch(
    pipeline: &Pipeline,
    leader: &str,
    units: Vec<(String, Unit)>,
    tip: &str,
) -> Result<bool> {
    let (mut fitting, mut top) = (Vec::new(), tip.to_owned());
    for (name, unit) in units {
        match transplant(pipeline, &unit, &top)? {
            (trees, merged) if merged.conflicts.is_empty() && !trees.is_empty() => {
                fitting.push((name, unit, trees));
                top = merged.tree;
            }
            _ if name == leader => return Ok(false),
            _ => {}
        }
    }
    if fitting.len() < 2 {
        return Ok(false);
    }
    let (session, mut members, mut head) = (&pipeline.session, Vec::new(), tip.to_owned());
    for (name, unit, trees) in fitting {
        let commits = recommit(pipeline, &unit, trees, &head).await?;
        head = commits.last().map_or(head, |last| last.id.clone());
        members.push(Member { unit: name, commits });
    }
    session.repo()?.refs().save(&session.id.saved_ref(&head), &head)?;
    session.record(Event::Batched { members }).map(|()| true)
}

/// One step of the batch. Its checks run in the worktree of unit `name`.
async fn carry_batch(
    pipeline: &Pipeline,
    name: &str,
    batch: &Batch,
    worktree: &mut Worktree,
) -> Stopping<()> {
    let (session, repo) = (&pipeline.session, pipeline.session.repo()?);
    if batch.has_failed {
        return Ok(session.record(Event::Unbatched { units: batch.units() })?);
    }
    let Some(wanted) = batch.next_check(&session.settings.rules) else {
        let tip = pipeline.read(|state| state.tip.clone());
        return Ok(session.recorder.advance(repo, batch_joined(repo, batch, &tip)?)?);
    };
    let candidate = pipeline.read(|state| Candidate::of_batch(batch, state, wanted));
    // What would pause a unit fails the batch, and then pauses one of its units.
    let tests = pipeline.check(name, wanted, worktree, &candidate).await?.run;
    Ok(session.record(Event::BatchTested { unit: name.into(), check: wanted.clone(), tests })?)
}

/// The event that puts a batch on the branch, which is at `tip`.
pub fn batch_joined(repo: &Repo, batch: &Batch, tip: &str) -> Result<Event> {
    let heads = batch.members.iter().filter_map(|member| Some(&*member.commits.last()?.id));
    let changes = [tip].into_iter().chain(heads.clone()).zip(heads);
    let files = changes.map(|(from, to)| repo.diffs().paths(from, to)).collect::<Result<_>>()?;
    Ok(Event::BatchJoined { units: batch.units(), files })
}
