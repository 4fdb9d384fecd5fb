//! Finds the work that an author put where no commit will have it.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
    time::{Duration, SystemTime},
};

use crate::{
    ecosystems::{is_generated, is_source},
    error::Result,
    files::aside,
    session::{Session, Worktree},
};

const MOST_FILES: usize = 50;
/// A file's time comes from a clock that lags by a tick.
const LAG: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct LeftOut {
    pub all: Vec<String>,
    /// Those in submodules that no build would have made.
    pub in_submodules: Vec<String>,
}

/// The tree that the author left, and what is not in it: edits in submodules, and the ignored files
/// that it wrote by name or that look like its sources.
pub async fn snapshot(
    session: &Session,
    unit: &str,
    worktree: &Worktree,
) -> Result<(String, LeftOut)> {
    let began = session
        .recorder
        .read(|state| Some(state.dispatches.iter().rfind(|it| it.unit == unit)?.started));
    let began = SystemTime::UNIX_EPOCH
        + Duration::from_millis(began.unwrap_or(0).unsigned_abs()).saturating_sub(LAG);
    let (strays, written) = (worktree.slot.strays(), &worktree.written);
    let skipped =
        |folder: &str| is_generated(folder) && !written.iter().any(|it| it.starts_with(folder));
    let tree = worktree.slot.snapshot().await?;
    let mut ignored = aside(|| strays.ignored(&tree, began, skipped))?;
    ignored.retain(|path| written.contains(path) || (is_source(path) && !is_generated(path)));
    if ignored.iter().any(|path| !written.contains(path)) {
        // `lib/a.js` beside `src/a.ts` is what a compiler made of that.
        let tracked = session.repo()?.trees().files(&tree)?;
        let sources: HashSet<_> = tracked.iter().map(|path| name_of(path)).collect();
        let is_compiled = |path: &str| {
            let (stem, extension) = name_of(path);
            let kinds = ["ts", "tsx", "jsx", "coffee", "pyx", "proto", "y", "l"].into_iter();
            let stem = stem.trim_end_matches("_grpc").trim_end_matches("_pb2");
            kinds.filter(|kind| *kind != extension).any(|kind| sources.contains(&(stem, kind)))
        };
        ignored.retain(|path| written.contains(path) || !is_compiled(path));
    }
    let (edited, added) = strays.in_submodules(&tree, is_generated).await?;
    let by_hand = added.iter().filter(|path| written.contains(path) || is_source(path));
    let in_submodules = edited.iter().chain(by_hand).cloned().collect();
    let all = BTreeSet::from_iter([ignored, edited, added].concat());
    Ok((tree, LeftOut { all: all.into_iter().take(MOST_FILES).collect(), in_submodules }))
}

/// A file's name before and after its first dot.
fn name_of(path: &str) -> (&str, &str) {
    let name = Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path);
    name.split_once('.').unwrap_or((name, ""))
}
