//! What the caller tells the host of the process around it.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio_util::sync::CancellationToken;

use crate::{
    config::Limits,
    error::Result,
    events::Event,
    git::Slot,
    registry::Registry,
    runtime::{Engine, Imports},
    state::State,
    store::IterId,
};

/// Triumvir's own folder under each of the XDG base directories.
#[derive(Debug, Clone)]
pub struct Dirs {
    pub config: PathBuf,
    pub data: PathBuf,
    pub cache: PathBuf,
    pub state: PathBuf,
    /// Holds worktrees, in no hidden folder if that can be had: see [`work_folder`].
    pub work: PathBuf,
}

const IN_HOME: &str = "triumvir-worktrees";

/// Static servers, globs and linters pass over a file with a dot-folder anywhere in its path.
pub fn work_folder(state: &Path, home: &Path) -> PathBuf {
    let is_hidden = |path: &Path| path.iter().any(|name| name.as_bytes().starts_with(b"."));
    if is_hidden(state) && !is_hidden(home) { home.join(IN_HOME) } else { state.into() }
}

/// Removes worktrees, and then the folder that is in the user's sight if nothing else is in it.
pub fn remove_worktrees(folder: &Path) -> Result<()> {
    Slot::remove(folder)?;
    let is_ours = |above: &&Path| above.iter().any(|name| name == IN_HOME);
    _ = folder.ancestors().skip(1).take_while(is_ours).try_for_each(fs::remove_dir);
    Ok(())
}

/// Sees each event once it is recorded, with the state after it.
pub type Observer = Arc<dyn Fn(&Event, &State) + Send + Sync>;

/// Called whenever a run has passed its preflight, with the folder of its log.
pub type OnReady = Arc<dyn Fn(&IterId, &Path) + Send + Sync>;

/// All that the host knows of the process around it.
#[derive(Clone)]
pub struct Environment {
    /// Absolute. Relative paths start here.
    pub folder: PathBuf,
    pub vars: BTreeMap<String, String>,
    pub dirs: Dirs,
    /// Absolute.
    pub config_file: Option<PathBuf>,
    pub observer: Observer,
    /// Puts a yes-or-no question to the user, if there is a terminal.
    pub ask: Option<fn(&str) -> bool>,
    /// Tells the user what is going on, where no event does.
    pub note: fn(&str),
    pub on_ready: OnReady,
    pub interrupt: CancellationToken,
    pub imports: Imports,
}

impl Environment {
    /// An engine for this many guests at once.
    pub fn engine(&self, guests: usize, limits: &Limits) -> Result<Engine> {
        Engine::new(self.imports, &self.dirs.cache, guests, limits)
    }

    /// The plugins that the user has installed.
    pub fn registry(&self) -> Registry {
        Registry::new(self.imports.catalog, &self.dirs.data)
    }
}
