//! The host: a folder's repository and configuration, and what the caller provides.

use std::{
    collections::{BTreeMap, HashMap},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use tokio_util::sync::CancellationToken;

use crate::{
    cluster::SECRET_VARIABLES,
    config::{Config, Layer, REPOSITORY_FILE, seconds},
    error::{Error, Result},
    events::Event,
    files,
    git::Repo,
    registry::Plugin,
    state::State,
    store::{self, IterId, Secrets, Store},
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
pub struct Surroundings {
    /// Absolute. Relative paths start here.
    pub folder: PathBuf,
    pub env: BTreeMap<String, String>,
    pub dirs: Dirs,
    /// Absolute.
    pub config_file: Option<PathBuf>,
    pub observer: Observer,
    /// Puts a yes-or-no question to the user, if there is a terminal.
    pub ask: Option<fn(&str) -> bool>,
    pub interrupt: CancellationToken,
}

pub struct Host {
    pub around: Surroundings,
    pub config: Config,
    pub repo: Result<Repo>,
    /// The commit whose configuration and lock file count, in place of the checkout's.
    pub trusted: Option<String>,
    /// The plugins read so far, by name and by whether the user gave their agent grants.
    pub plugins: Mutex<HashMap<(String, bool), Plugin>>,
}

impl Host {
    /// Reads the configuration. A missing repository is only an error when one is needed.
    pub fn open(around: Surroundings) -> Result<Self> {
        let layer = |path: &Path, from_repository| -> Result<Layer> {
            let text = files::read_text("configuration", path)?;
            let name = path.strip_prefix(&around.folder).unwrap_or(path).display().to_string();
            Ok(Layer { name, text, from_repository })
        };
        let own = around.dirs.config.join("config.toml");
        let mut layers = Vec::from_iter(own.exists().then(|| layer(&own, false)).transpose()?);
        let repository_at = layers.len();
        layers.extend(around.config_file.as_deref().map(|path| layer(path, false)).transpose()?);

        let patience = seconds(Config::from_layers(&layers)?.limits.git_seconds);
        let repo = Repo::discover(&around.folder, &around.env, patience);
        let theirs = repo
            .as_ref()
            .ok()
            .and_then(|repo| repo.root().join(REPOSITORY_FILE).canonicalize().ok());
        // Naming the repository's file with --config is the user's way to trust it.
        let named = around.config_file.as_ref().and_then(|path| path.canonicalize().ok());
        if let Some(path) = theirs.filter(|path| Some(path) != named.as_ref()) {
            layers.insert(repository_at, layer(&path, true)?);
        }
        let (config, plugins) = (Config::from_layers(&layers)?, Mutex::default());
        Ok(Self { config, repo, around, trusted: None, plugins })
    }

    /// The host for an iteration that exists. It has that iteration's `--config`, unless given another.
    pub fn for_iteration(around: Surroundings, given: &str) -> Result<(Self, IterId)> {
        let host = Self::open(around)?;
        let id = host.store()?.find(given)?;
        let remembered = host.state(&id)?.session.config.as_ref().map(PathBuf::from);
        match remembered.filter(|path| host.around.config_file.is_none() && path.exists()) {
            None => Ok((host, id)),
            config_file => Ok((Self::open(Surroundings { config_file, ..host.around })?, id)),
        }
    }

    pub fn repo(&self) -> Result<&Repo> {
        self.repo.as_ref().map_err(Error::clone)
    }

    pub fn store(&self) -> Result<Store> {
        Ok(Store::new(self.repo()?.common_dir()))
    }

    pub fn state(&self, id: &IterId) -> Result<State> {
        store::fold(&self.store()?.folder(id))
    }

    /// The folder of an iteration's worktrees, outside the checkout.
    pub fn slots(&self, id: &IterId) -> Result<PathBuf> {
        let repository = store::digest(self.repo()?.common_dir().as_os_str().as_bytes());
        Ok(self.around.dirs.state.join("work").join(&repository[..12]).join(id.to_string()))
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.around.env.get(name).filter(|value| !value.trim().is_empty()).cloned()
    }

    /// Every key that the configuration names, and the providers' usual ones.
    pub fn secrets(&self) -> Secrets {
        let models = self.config.models.values().filter_map(|model| model.key_variable());
        let services =
            self.config.credentials.values().map(|credential| credential.key_env.as_str());
        let secrets = Secrets::default();
        let usual = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"].into_iter().chain(SECRET_VARIABLES);
        for name in models.chain(services).chain(usual) {
            self.variable(name).inspect(|secret| secrets.add(secret));
        }
        self.add_granted_secrets(&secrets);
        secrets
    }

    /// A file's path from the repository's root, or else its absolute path.
    pub fn locate(&self, path: &Path) -> String {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let root = self.repo.as_ref().ok().and_then(|repo| repo.root().canonicalize().ok());
        root.and_then(|root| path.strip_prefix(root).ok())
            .unwrap_or(&path)
            .to_string_lossy()
            .into_owned()
    }
}
