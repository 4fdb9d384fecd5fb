//! Puts accepted units on the branch: one alone, or several that have passed their checks together.

use super::{Ground, Pipeline};
use crate::{
    checks::{self, Candidate},
    error::Result,
    events::{Commit, Event, Member, Tests},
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
    let (commits, Merged { tree, conflicts }) = restack(pipeline, unit, &base).await?;
    let unit = name.into();
    pipeline.session.record(Event::Rebased { unit, base, commits, tree, conflicts, ahead_of })
}

/// A unit's commits on `base`, and the tree that they come to. The old ones stay under a ref.
async fn restack(pipeline: &Pipeline, unit: &Unit, base: &str) -> Result<(Vec<Commit>, Merged)> {
    let (session, repo) = (&pipeline.session, pipeline.session.repo()?);
    let (mut commits, mut tree, mut conflicts) =
        (Vec::<Commit>::new(), base.to_owned(), Vec::new());
    for (position, old) in unit.commits.iter().enumerate() {
        let merged = pipeline.ticks()?.transplant(unit.parent(position), old, &tree)?;
        conflicts.extend(merged.conflicts);
        tree = merged.tree;
        let onto = commits.last().map_or(base, |commit| &commit.id).to_owned();
        // The repair rewrites the last commit. Markers must not stay in the ones before it.
        let clean = if conflicts.is_empty() { tree.clone() } else { repo.trees().id(&onto)? };
        let id = repo.recommit(&old.id, &clean, &onto).await?;
        commits.push(Commit { id, tree: clean, ..old.clone() });
    }
    repo.refs().save(&session.id.saved_ref(unit.head()), unit.head())?;
    conflicts.sort();
    conflicts.dedup();
    Ok((commits, Merged { tree, conflicts }))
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
    let (session, mut members, mut head) = (&pipeline.session, Vec::new(), tip.to_owned());
    for (name, unit) in units {
        let (commits, merged) = restack(pipeline, &unit, &head).await?;
        match commits.last().filter(|_| merged.conflicts.is_empty()) {
            Some(last) => head.clone_from(&last.id),
            None if name == leader => return Ok(false),
            None => continue,
        }
        members.push(Member { unit: name, commits });
    }
    if members.len() < 2 {
        return Ok(false);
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
    let check = checks::find(session, wanted)?;
    let candidate = pipeline.read(|state| Candidate::of_batch(batch, state, wanted));
    // What would pause a unit fails the batch, and then pauses one of its units.
    let tests = match check.applies(session, &candidate)? {
        true => pipeline.executor.check(session, name, check, worktree, &candidate).await?.run,
        false => Tests::not_run(&candidate.commit),
    };
    Ok(session.record(Event::BatchTested { unit: name.into(), check: wanted.clone(), tests })?)
}

/// The event that puts a batch on the branch, which is at `tip`.
pub fn batch_joined(repo: &Repo, batch: &Batch, tip: &str) -> Result<Event> {
    let heads = batch.members.iter().filter_map(|member| Some(&*member.commits.last()?.id));
    let changes = [tip].into_iter().chain(heads.clone()).zip(heads);
    let files = changes.map(|(from, to)| repo.diffs().paths(from, to)).collect::<Result<_>>()?;
    Ok(Event::BatchJoined { units: batch.units(), files })
}
