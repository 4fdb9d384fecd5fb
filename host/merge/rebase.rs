//! Puts an iteration's commits on its base, in memory.

use std::collections::{HashMap, HashSet};

use super::listed;
use crate::{
    checks::same_code,
    error::{Error, Result},
    events::LogEntry,
    git::Repo,
    pipeline::Ticks,
    session::Session,
    state::State,
};

/// The local branch that a merge moves.
pub struct Base {
    pub name: String,
    /// Absent if the branch exists only on the remote.
    pub at: Option<String>,
    /// The user's own commit that the iteration's commits will follow.
    pub onto: String,
}

impl Base {
    pub fn find(repo: &Repo, state: &State, name: String) -> Result<Self> {
        let at = repo.refs().read(&format!("refs/heads/{name}"))?;
        let mut published = false;
        for (reference, tip) in repo.refs().list("refs/remotes/")? {
            published |= reference.splitn(4, '/').nth(3) == Some(&name)
                && repo.history().is_ancestor(&state.start, &tip)?;
        }
        // A base that has only not been pulled catches up. One that the user has reset does not.
        let onto = match &at {
            Some(at) if published && repo.history().is_ancestor(at, &state.start)? => &state.start,
            Some(at) if name != state.branch() => at,
            None if published => &state.start,
            _ => {
                return Err(Error::refused(
                    format!("there is no branch `{name}` to merge {} into", state.branch()),
                    "name one with --into",
                ));
            }
        };
        Ok(Self { onto: onto.clone(), name, at })
    }
}

/// The iteration's commits as they will land.
pub struct Rebased {
    pub tip: String,
    /// The last commit that is not bookkeeping. Absent if the base has them all already.
    pub head: Option<String>,
    /// The ids in the records that have changed, each with its successor.
    pub renamed: HashMap<String, String>,
    pub moved: bool,
    /// The commits that are not bookkeeping, as they were, each with its task.
    pub work: Vec<(Option<String>, LogEntry)>,
}

/// With `no_journal`, the commits that hold only records are left out.
pub async fn rebase(
    session: &Session,
    state: &State,
    base: &Base,
    tip: &str,
    no_journal: bool,
) -> Result<Rebased> {
    let (repo, onto) = (session.repo()?, &base.onto);
    // The user may have rebased the branch, or merged it by hand.
    let lacking: HashSet<_> =
        repo.history().range(onto, tip)?.into_iter().map(|commit| commit.id).collect();
    let mut own = repo.history().range(&state.start, tip)?;
    let recorded = state.recognise(&own);
    let skips_commits = !repo.history().is_ancestor(&state.start, onto)?
        && repo.history().is_ancestor(&state.start, tip)?;
    own.retain(|commit| lacking.contains(&commit.id));
    let moved = skips_commits || !repo.history().is_ancestor(onto, tip)?;

    let mut result =
        Rebased { tip: onto.clone(), head: None, renamed: HashMap::new(), moved, work: Vec::new() };
    let mut has_gap = false;
    for commit in &own {
        let task = recorded.get(&commit.id);
        let is_work =
            task.is_some() || !same_code(session, &format!("{}^", commit.id), &commit.id)?;
        if no_journal && !is_work {
            has_gap = true;
            continue;
        }
        result.tip = match moved || has_gap {
            true => {
                let tasks = Vec::from_iter(task.map(|task| task.task.clone()));
                pick(session, base, commit, &tasks, &result.tip).await?
            }
            false => commit.id.clone(),
        };
        if is_work {
            result.work.push((task.map(|task| task.task.clone()), commit.clone()));
            result.head = Some(result.tip.clone());
        }
        result.renamed.extend(task.map(|task| (task.id.clone(), result.tip.clone())));
    }
    Ok(result)
}

async fn pick(
    session: &Session,
    base: &Base,
    old: &LogEntry,
    tasks: &[String],
    onto: &str,
) -> Result<String> {
    let (repo, parent) = (session.repo()?, format!("{}^", old.id));
    let work = session.recorder.read(|state| state.work.clone());
    let ticks = Ticks { repo, work: &work };
    // Another iteration may have ticked the neighbouring line of the same plan.
    let moved = repo.diffs().paths(&parent, onto)?;
    let ticked = match work.source.path().is_some_and(|plan| moved.iter().any(|it| it == plan)) {
        true => ticks.ticked_plan(&parent, &old.id, tasks)?,
        false => None,
    };
    let change = repo.trees().restore_paths(&old.id, &parent, ticked.as_slice())?;
    let merged = repo.trees().merge(&parent, onto, &change)?;
    if !merged.conflicts.is_empty() {
        let (id, base) = (&session.id, &base.name);
        return Err(Error::refused(
            format!(
                "`{}` conflicts with {base} in: {}",
                crate::text::short(old.subject(), 100),
                listed(&merged.conflicts)
            ),
            format!("resolve it with `git rebase {base} iter/{id}`, then merge again"),
        ));
    }
    let tree = if ticked.is_some() { ticks.ticked(&merged.tree, tasks)? } else { merged.tree };
    repo.recommit(&old.id, &tree, onto).await
}
