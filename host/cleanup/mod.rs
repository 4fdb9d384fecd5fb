//! `clean`: frees what closed iterations, and repositories that are gone, have left behind.

mod size;

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::Serialize;

use self::size::Sizes;
use crate::{
    context::{HostContext, remove_worktrees, work_name},
    error::Result,
    git::Slot,
    state::State,
    store::{self, IterId, Store},
};

/// A cache is of use for this long, and is made again in seconds.
const CACHE_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Transcripts,
    Refs,
    Worktrees,
    Caches,
}

#[derive(Debug, Serialize)]
pub struct Freed {
    pub kind: Kind,
    /// An iteration, a ref with its object, or a path.
    pub name: String,
    pub bytes: u64,
}

struct Cleaner<'a> {
    host: &'a HostContext,
    /// Only what was last used before this goes.
    before: SystemTime,
    is_dry: bool,
    sizes: Sizes,
    freed: Vec<Freed>,
}

/// Outside a repository, it frees only what belongs to none.
pub async fn clean(host: &HostContext, before: SystemTime, is_dry: bool) -> Result<Vec<Freed>> {
    let mut cleaner = Cleaner { host, before, is_dry, sizes: Sizes::default(), freed: Vec::new() };
    let mut caches: Vec<_> = inside(&host.env.dirs.cache).collect();
    caches.retain(|it| {
        it.file_name().is_some_and(|it| it.to_string_lossy().starts_with("components-"))
    });
    caches.push(host.env.dirs.cache.join(crate::proof::CACHE));
    if let Ok(store) = host.store() {
        for id in store.ids() {
            cleaner.iteration(&id).await?;
        }
        for (name, folder) in store.retired() {
            if store::fold(&folder).is_ok_and(|state| cleaner.is_old(&state)) {
                cleaner.transcripts(name, &folder)?;
            }
        }
        for component in inside(&store.components()) {
            // It counts for nothing while an iteration has a link to it.
            cleaner.remove(Kind::Caches, &component, true)?;
        }
        caches.push(store.calls());
    }
    for file in caches.iter().flat_map(|folder| inside(folder)) {
        if is_older(&file, before.min(SystemTime::now() - CACHE_AGE)) {
            cleaner.remove(Kind::Caches, &file, false)?;
        }
    }
    for iteration in
        worktree_roots(host).iter().flat_map(|it| inside(it)).flat_map(|it| inside(&it))
    {
        let is_old = inside(&iteration).flat_map(|it| inside(&it)).all(|it| is_older(&it, before));
        if is_old && is_orphan(host, &iteration) == Some(true) {
            cleaner.remove(Kind::Worktrees, &iteration, false)?;
            _ = iteration.parent().filter(|_| !is_dry).map(fs::remove_dir);
        }
    }
    Ok(cleaner.freed)
}

/// Whether the record that these worktrees belong to is gone, with its repository or without.
fn is_orphan(host: &HostContext, worktrees: &Path) -> Option<bool> {
    let (id, above) = (IterId::parse(worktrees.file_name()?.to_str()?).ok()?, worktrees.parent()?);
    let mut claimed = inside(worktrees).flat_map(|slot| Slot::claimed_repository(&slot));
    let git = claimed.find(|git| above.ends_with(work_name(git)))?;
    // An unfinished iteration that has no worktrees here may have had these before a move.
    let may_be_ours = host.state(&id).is_ok_and(|state| !state.is_closed())
        && host.slots(&id).is_ok_and(|own| !own.exists());
    Some(!may_be_ours && !Store::new(&git).folder(&id).try_exists().ok()?)
}

impl Cleaner<'_> {
    fn is_old(&self, state: &State) -> bool {
        SystemTime::UNIX_EPOCH + Duration::from_millis(state.at.unsigned_abs()) < self.before
    }

    async fn iteration(&mut self, id: &IterId) -> Result<()> {
        let (store, refs) = (self.host.store()?, self.host.repo()?.refs());
        let is_over =
            |it: &Self| it.host.state(id).is_ok_and(|state| state.is_closed() && it.is_old(&state));
        if store.is_owned(id) || !is_over(self) {
            return Ok(());
        }
        // A run may have taken up the id meanwhile.
        let owner = if self.is_dry { None } else { store.own(id).await.ok() };
        if !self.is_dry && (owner.is_none() || !is_over(self)) {
            return Ok(());
        }
        self.transcripts(id.to_string(), &store.folder(id))?;
        for (name, object) in [refs.list(&id.saved_refs())?, refs.list(&id.held_refs())?].concat() {
            if !self.is_dry {
                refs.delete(&name, &object)?;
            }
            self.freed.push(Freed { kind: Kind::Refs, name: format!("{name} {object}"), bytes: 0 });
        }
        self.remove(Kind::Worktrees, &self.host.slots(id)?, false)
    }

    fn transcripts(&mut self, name: String, folder: &Path) -> Result<()> {
        let Some(thinned) = store::Thinned::of(folder)? else { return Ok(()) };
        let bytes = thinned.saves + self.sizes.of(&thinned.blobs);
        if !self.is_dry {
            thinned.write()?;
        }
        self.freed.push(Freed { kind: Kind::Transcripts, name, bytes });
        Ok(())
    }

    /// What `is_shared` stays while anything else has a link to it.
    fn remove(&mut self, kind: Kind, path: &Path, is_shared: bool) -> Result<()> {
        let bytes = self.sizes.of(path);
        if path.symlink_metadata().is_err() || (is_shared && bytes == 0) {
            return Ok(());
        }
        if !self.is_dry && path.is_dir() {
            remove_worktrees(path)?;
        } else if !self.is_dry {
            _ = fs::remove_file(path);
        }
        self.freed.push(Freed { kind, name: path.to_string_lossy().into(), bytes });
        Ok(())
    }
}

/// The bytes in each place where Triumvir keeps something, by what that is.
pub fn usage(host: &HostContext) -> [(&'static str, u64); 3] {
    let size = |paths: &[PathBuf]| {
        let mut sizes = Sizes::default();
        paths.iter().map(|path| sizes.of(path)).sum()
    };
    let records = Vec::from_iter(host.store().map(|store| store.root().to_owned()));
    let caches = inside(&host.env.dirs.cache).collect::<Vec<_>>();
    [
        ("records", size(&records)),
        ("worktrees", size(&worktree_roots(host))),
        ("caches", size(&caches)),
    ]
}

fn worktree_roots(host: &HostContext) -> Vec<PathBuf> {
    let mut roots = [&host.env.dirs.work, &host.env.dirs.state].map(|it| it.join("work")).to_vec();
    roots.dedup();
    roots
}

fn inside(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_older(path: &Path, than: SystemTime) -> bool {
    path.symlink_metadata().and_then(|it| it.modified()).is_ok_and(|time| time < than)
}
