//! The user's installed plugins, and their consent to each build.
//!
//! Components are stored under their digest and never rewritten. One file lists them, so
//! replacing that file is the single step at which an installation happens.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    Catalog, Plugin, Restriction,
    lock::{LOCK_FILE, Lock, Pin},
    text::{from_versioned_toml, printable, unreadable},
};
use crate::{
    error::{Doing, Error, Result},
    files,
    hash::digest,
};

const VERSION: u32 = 1;

#[derive(Debug, Clone)]
pub struct Registry {
    pub(super) catalog: Catalog,
    folder: PathBuf,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Installed {
    version: u32,
    /// The builds that the user consented to, by name. The last is used where no lock says.
    #[serde(default)]
    pub plugins: BTreeMap<String, Vec<Pin>>,
    /// By name, so that they hold through updates.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    restrictions: BTreeMap<String, Restriction>,
}

impl Registry {
    pub fn new(catalog: Catalog, data_dir: &Path) -> Self {
        Self { catalog, folder: data_dir.join("plugins") }
    }

    /// The installed plugin `name`: the build that `lock` pins, else the one installed last.
    pub fn resolve(&self, name: &str, lock: Option<&str>) -> Result<Plugin> {
        let lock = Lock::parse(lock)?;
        let builds = self.builds(name)?;
        let Some(pin) = lock.plugins.get(name) else {
            let build = builds.last().ok_or_else(|| not_installed(name))?;
            return self.load(name, build);
        };
        let build = builds.iter().find(|build| build.sha256 == pin.sha256).ok_or_else(|| {
            Error::input(
                format!(
                    "{LOCK_FILE} pins plugin `{name}` {} (sha256 {}), a build that you have not \
                     installed and consented to",
                    pin.version, pin.sha256
                ),
                "run `triumvir plugin sync` to see what it asks for and install it",
            )
        })?;
        if build.publisher != pin.publisher {
            return Err(Error::input(
                format!("plugin `{name}` is not signed by the publisher that {LOCK_FILE} names"),
                format!("restore {LOCK_FILE} from git, or install the plugin again"),
            ));
        }
        self.load(name, build)
    }

    /// The build of `name` with this digest, if the user has consented to it.
    pub fn find(&self, name: &str, sha256: &str) -> Result<Option<Plugin>> {
        let build = self.builds(name)?.into_iter().find(|build| build.sha256 == sha256);
        build.map(|build| self.load(name, &build)).transpose()
    }

    /// The builds of `name` that the user consented to, the default one last.
    pub(super) fn builds(&self, name: &str) -> Result<Vec<Pin>> {
        Ok(self.installed()?.plugins.remove(name).unwrap_or_default())
    }

    /// Waits until no other process is changing the store.
    pub(super) fn edit(&self) -> Result<Edit<'_>> {
        let guard = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)
            .and_then(|()| File::create(self.folder.join(".lock")))
            .and_then(|file| file.lock().map(|()| file))
            .doing(format_args!("lock {}", self.folder.display()))?;
        Ok(Edit { registry: self, installed: self.installed()?, _guard: guard })
    }

    pub(super) fn load(&self, name: &str, build: &Pin) -> Result<Plugin> {
        let path = self.component_path(&build.sha256);
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::input(
                format!("plugin `{name}` cannot be loaded from {}: {cause}", path.display()),
                format!("run `triumvir plugin sync`, or install it again from {}", build.source),
            )
        };
        let bytes = fs::read(&path).map_err(|cause| damaged(&cause))?;
        if digest(&bytes) != build.sha256 {
            return Err(damaged(&"the file has changed since it was installed"));
        }
        let plugin = Plugin::parse(self.catalog, &format!("`{name}`"), bytes.into())?;
        Ok(Plugin { restriction: self.restriction(name)?, ..plugin })
    }

    pub(super) fn restriction(&self, name: &str) -> Result<Restriction> {
        Ok(self.installed()?.restrictions.remove(name).unwrap_or_default())
    }

    fn component_path(&self, digest: &str) -> PathBuf {
        self.folder.join(format!("{digest}.wasm"))
    }

    fn list_path(&self) -> PathBuf {
        self.folder.join("installed.toml")
    }

    pub(super) fn installed(&self) -> Result<Installed> {
        let path = self.list_path();
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let (plugins, restrictions) = Default::default();
                return Ok(Installed { version: VERSION, plugins, restrictions });
            }
            read => read.doing(format_args!("read {}", path.display()))?,
        };
        let checked = from_versioned_toml(&text, VERSION).and_then(|installed: Installed| {
            for (name, builds) in &installed.plugins {
                builds.iter().try_for_each(|build| build.check(name))?;
            }
            Ok(installed)
        });
        let mend = "move it aside and install your plugins again";
        checked.map_err(|cause| unreadable(&path.to_string_lossy(), &text, VERSION, &cause, mend))
    }
}

/// The right to change the store, held until it is dropped.
pub(super) struct Edit<'a> {
    registry: &'a Registry,
    installed: Installed,
    _guard: File,
}

impl Edit<'_> {
    /// Stores a build and records consent to it. As `default`, it serves where no lock says.
    pub fn add(&mut self, plugin: &Plugin, build: Pin, default: bool) -> Result<()> {
        files::replace(&self.registry.component_path(&plugin.digest), &plugin.bytes)?;
        let builds = self.installed.plugins.entry(plugin.manifest.name.clone()).or_default();
        if default {
            builds.retain(|known| known.sha256 != build.sha256);
            builds.push(build);
        } else if builds.iter().all(|known| known.sha256 != build.sha256) {
            builds.insert(0, build);
        }
        self.restrict(plugin)
    }

    /// Keeps the plugin's restriction, in place of any before.
    pub fn restrict(&mut self, plugin: &Plugin) -> Result<()> {
        let restrictions = &mut self.installed.restrictions;
        restrictions.insert(plugin.manifest.name.clone(), plugin.restriction.clone());
        restrictions.retain(|_, restriction| !restriction.is_empty());
        self.save()
    }

    /// Forgets and deletes every build of `name`, and returns them.
    pub fn remove(&mut self, name: &str) -> Result<Vec<Pin>> {
        let builds = self.installed.plugins.remove(name).unwrap_or_default();
        self.installed.restrictions.remove(name);
        self.save()?;
        for build in &builds {
            let path = self.registry.component_path(&build.sha256);
            match fs::remove_file(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                removed => removed.doing(format_args!("remove {}", path.display()))?,
            }
        }
        Ok(builds)
    }

    fn save(&self) -> Result<()> {
        let text = toml::to_string(&self.installed).doing("list the installed plugins")?;
        files::replace(&self.registry.list_path(), text.as_bytes())
    }
}

pub(super) fn not_installed(name: &str) -> Error {
    Error::input(
        format!("no plugin named `{}` is installed", printable(name)),
        "see `triumvir plugin list`, or add it with `triumvir plugin install SOURCE`",
    )
}
