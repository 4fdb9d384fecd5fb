//! What the caller tells the host of the process around it.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use tokio_util::sync::CancellationToken;

use crate::{
    error::Result,
    events::Event,
    registry::Registry,
    runtime::{Engine, Imports},
    state::State,
};

/// Triumvir's own folder under each of the XDG base directories.
#[derive(Debug, Clone)]
pub struct Dirs {
    pub config: PathBuf,
    pub data: PathBuf,
    pub cache: PathBuf,
    pub state: PathBuf,
}

/// Sees each event once it is recorded, with the state after it.
pub type Observer = Arc<dyn Fn(&Event, &State) + Send + Sync>;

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
    pub interrupt: CancellationToken,
    pub imports: Imports,
}

impl Environment {
    /// An engine for this many guests at once.
    pub fn engine(&self, guests: usize) -> Result<Engine> {
        Engine::new(self.imports, &self.dirs.cache, guests)
    }

    /// The plugins that the user has installed.
    pub fn registry(&self) -> Registry {
        Registry::new(self.imports.catalog, &self.dirs.data)
    }
}
