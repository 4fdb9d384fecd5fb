//! Install, update, sync and remove.
//!
//! A change is first a [`Proposal`]: fetched and checked, with nothing written. The caller shows
//! it, asks if it must, and only then commits it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{
    Fetcher, Manifest, Plugin, Registry, Source,
    consent::Consent,
    lock::{LOCK_FILE, Lock, Pin},
    permissions::{Permission, PermissionDiff},
    store::not_installed,
    text::printable,
};
use crate::error::{Error, Result};

pub struct Installer {
    pub registry: Registry,
    pub fetcher: Fetcher,
    /// The canonical root of the repository whose lock file applies, if any does.
    pub root: Option<PathBuf>,
}

/// What the user says that the plugin must be.
#[derive(Debug, Default)]
pub struct Expected {
    pub sha256: Option<String>,
    /// Stands in for the key that was trusted so far.
    pub publisher: Option<String>,
}

pub struct Proposal {
    pub plugin: Plugin,
    pub source: Source,
    pub publisher: Option<String>,
    /// The build that the user consented to before, if it still loads.
    pub previous: Option<Manifest>,
    /// Against `previous`.
    pub permissions: PermissionDiff,
    /// The user has consented to this very build already.
    pub known: bool,
    pub needs_consent: bool,
    /// The user chose it; otherwise the repository's lock file did.
    chosen: bool,
    pins: bool,
    /// What `previous` was allowed.
    before: Vec<Permission>,
}

impl Proposal {
    /// Withholds more than was withheld so far.
    pub fn restrict(&mut self, change: impl FnOnce(&mut Plugin) -> Result<()>) -> Result<()> {
        change(&mut self.plugin)?;
        self.permissions =
            PermissionDiff::between(&self.before, &self.plugin.allowed().permissions());
        Ok(())
    }
}

/// A plugin that is installed, pinned or both.
#[derive(Debug, Serialize)]
pub struct Entry {
    pub name: String,
    #[serde(flatten)]
    pub build: Pin,
    pub pinned: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restricted: bool,
    /// Why it cannot run.
    pub problem: Option<String>,
}

/// What is on record under one name.
struct Record {
    pin: Option<Pin>,
    builds: Vec<Pin>,
}

impl Record {
    fn build(&self, digest: &str) -> Option<&Pin> {
        self.builds.iter().find(|build| build.sha256 == digest)
    }

    /// The consented build that a new one is compared with.
    fn baseline(&self) -> Option<&Pin> {
        self.pin.as_ref().and_then(|pin| self.build(&pin.sha256)).or(self.builds.last())
    }

    /// The keys that a new build must be signed by: the repository's and the user's.
    fn keys(&self) -> impl Iterator<Item = &String> {
        let user = self.builds.iter().rev().find_map(|build| build.publisher.as_ref());
        self.pin.iter().filter_map(|pin| pin.publisher.as_ref()).chain(user)
    }
}

impl Installer {
    pub async fn install(&self, source: Source, expected: &Expected) -> Result<Proposal> {
        let plugin = self.fetcher.fetch(&source, None).await?;
        let name = plugin.manifest.name.clone();
        let record = self.record(&name)?;
        let proposal = self.propose(plugin, source, &record, expected)?;
        match &record.pin {
            Some(pin) if pin.sha256 != proposal.plugin.digest => {
                Err(changed(&name, pin, &proposal.plugin))
            }
            _ => Ok(proposal),
        }
    }

    /// Fetches `name` again, `from` a new source or its usual one. `None` if nothing is new.
    pub async fn update(
        &self,
        name: &str,
        from: Option<Source>,
        expected: &Expected,
    ) -> Result<Option<Proposal>> {
        let record = self.record(name)?;
        let current =
            record.pin.as_ref().or(record.builds.last()).ok_or_else(|| not_installed(name))?;
        let named = from.is_some();
        let source = from.map_or_else(|| self.source(current), Ok)?;
        let plugin = self.fetcher.fetch(&source, None).await?;
        check_name(name, &plugin, &source)?;
        let mut proposal = self.propose(plugin, source, &record, expected)?;
        if !named && proposal.plugin.digest == current.sha256 && self.resolve(name).is_ok() {
            return Ok(None);
        }
        if let (Some(baseline), Some(previous)) = (record.baseline(), &proposal.previous) {
            // A source that only the lock file names is the repository's word, not the user's.
            let same_origin = match &baseline.publisher {
                Some(_) => baseline.publisher == proposal.publisher,
                None => named || baseline.source == proposal.source.to_string(),
            };
            let version = |manifest: &Manifest| semver::Version::parse(&manifest.version).ok();
            let older = version(&proposal.plugin.manifest) < version(previous);
            proposal.needs_consent &=
                !same_origin || older || !proposal.permissions.wider.is_empty();
        }
        // An update is no reason to pin what the repository does not use.
        proposal.pins = record.pin.is_some();
        Ok(Some(proposal))
    }

    /// The pinned builds that are not ready to run. A consent file answers in the user's place.
    pub async fn sync(&self, consent: Option<&Path>) -> Result<Vec<Proposal>> {
        let root = self.root.as_deref().ok_or_else(|| {
            Error::input("this is not a git repository", format!("run it where {LOCK_FILE} is"))
        })?;
        let consent =
            consent.map(|path| Consent::read(self.registry.catalog, path, root)).transpose()?;
        let mut proposals = Vec::new();
        for (name, pin) in self.lock()?.plugins {
            consent.iter().try_for_each(|consent| consent.check_pin(&name, &pin))?;
            if let Ok(mut ready) = self.resolve(&name) {
                consent.iter().try_for_each(|consent| consent.check_permissions(&ready))?;
                if !consent.iter().any(|consent| consent.restrict(&mut ready)) {
                    continue;
                }
            }
            let source = self.source(&pin)?;
            let plugin = self.fetcher.fetch(&source, Some(&pin.sha256)).await?;
            if plugin.digest != pin.sha256 {
                return Err(changed(&name, &pin, &plugin));
            }
            check_name(&name, &plugin, &source)?;
            consent.iter().try_for_each(|consent| consent.check_permissions(&plugin))?;
            let mut proposal =
                self.propose(plugin, source, &self.record(&name)?, &Expected::default())?;
            if let Some(consent) = &consent {
                proposal.restrict(|plugin| Ok(_ = consent.restrict(plugin)))?;
            }
            if proposal.publisher != pin.publisher
                || proposal.plugin.manifest.version != pin.version
            {
                return Err(Error::refused(
                    format!(
                        "plugin `{name}` does not have the version and publisher in {LOCK_FILE}"
                    ),
                    format!("restore {LOCK_FILE} from git, or install the plugin again"),
                ));
            }
            let needs_consent = proposal.needs_consent && consent.is_none();
            proposals.push(Proposal { needs_consent, chosen: false, pins: false, ..proposal });
        }
        Ok(proposals)
    }

    /// Installs a proposal that has the user's consent.
    pub fn commit(&self, proposal: &Proposal) -> Result<()> {
        let Proposal { plugin, source, publisher, chosen, pins, .. } = proposal;
        let build = Pin {
            version: plugin.manifest.version.clone(),
            sha256: plugin.digest.clone(),
            source: source.to_string(),
            publisher: publisher.clone(),
        };
        let mut store = self.registry.edit()?;
        let mut lock = self.lock()?;
        store.add(plugin, build.clone(), *chosen)?;
        if let Some(root) = self.root.as_deref().filter(|_| *pins) {
            let pin = Pin { source: source.relative_to(root), ..build };
            lock.plugins.insert(plugin.manifest.name.clone(), pin);
            lock.write(root)?;
        }
        Ok(())
    }

    /// Changes what is withheld from an installed plugin.
    pub fn restrict(&self, plugin: &Plugin) -> Result<()> {
        self.registry.edit()?.restrict(plugin)
    }

    /// Withdraws consent to every build of `name`, and unpins it. Returns where they came from.
    pub fn remove(&self, name: &str) -> Result<Vec<Pin>> {
        let mut store = self.registry.edit()?;
        let mut lock = self.lock()?;
        let mut removed = store.remove(name)?;
        if let (Some(pin), Some(root)) = (lock.plugins.remove(name), &self.root) {
            lock.write(root)?;
            if removed.iter().all(|build| build.sha256 != pin.sha256) {
                removed.push(pin);
            }
        }
        if removed.is_empty() { Err(not_installed(name)) } else { Ok(removed) }
    }

    /// The build that each name stands for here.
    pub fn list(&self) -> Result<Vec<Entry>> {
        let pins = self.lock()?.plugins;
        let all = self.registry.installed()?.plugins.into_iter();
        let defaults = all.filter_map(|(name, mut builds)| Some((name, builds.pop()?)));
        let builds: BTreeMap<_, _> = defaults.chain(pins.clone()).collect();
        let entries = builds.into_iter().map(|(name, build)| {
            let found = self.resolve(&name);
            let restricted = found.as_ref().is_ok_and(|plugin| !plugin.restriction.is_empty());
            let problem = found.err().map(|error| error.to_string());
            Entry { pinned: pins.contains_key(&name), restricted, name, build, problem }
        });
        Ok(entries.collect())
    }

    /// The user's consent to the plugins that the lock file pins.
    pub fn export_consent(&self) -> Result<Consent> {
        let pins = self.lock()?.plugins;
        if pins.is_empty() {
            return Err(Error::input(
                format!("no {LOCK_FILE} pins a plugin here"),
                "run this in the repository, after `triumvir plugin install`",
            ));
        }
        pins.keys().map(|name| self.resolve(name)).collect::<Result<_>>().map(Consent::to)
    }

    pub fn resolve(&self, name: &str) -> Result<Plugin> {
        let lock = self.root.as_deref().map(Lock::text).transpose()?.flatten();
        self.registry.resolve(name, lock.as_deref())
    }

    fn propose(
        &self,
        plugin: Plugin,
        source: Source,
        record: &Record,
        expected: &Expected,
    ) -> Result<Proposal> {
        let name = &plugin.manifest.name;
        let digest = expected.sha256.as_deref().map(|it| it.trim_start_matches("sha256:"));
        if digest.is_some_and(|digest| !digest.eq_ignore_ascii_case(&plugin.digest)) {
            return Err(Error::refused(
                format!("{source} has sha256 {}, not the one that you gave", plugin.digest),
                "check the address and the digest with the plugin's publisher",
            ));
        }
        let publisher = plugin.publisher()?;
        let known = record.build(&plugin.digest).is_some();
        match &expected.publisher {
            Some(key) => check_key(name, key, publisher.as_deref())?,
            None if known && record.pin.as_ref().is_none_or(|it| it.sha256 == plugin.digest) => {}
            None => record.keys().try_for_each(|key| check_key(name, key, publisher.as_deref()))?,
        }
        plugin.vet()?;
        let previous = record.baseline().and_then(|build| self.registry.load(name, build).ok());
        let before = previous.as_ref().map(|it| it.allowed().permissions()).unwrap_or_default();
        let previous = previous.map(|plugin| plugin.manifest);
        let plugin = Plugin { restriction: self.registry.restriction(name)?, ..plugin };
        let permissions = PermissionDiff::between(&before, &plugin.allowed().permissions());
        let needs_consent = !known;
        Ok(Proposal {
            plugin,
            source,
            publisher,
            previous,
            permissions,
            known,
            needs_consent,
            chosen: true,
            pins: true,
            before,
        })
    }

    fn lock(&self) -> Result<Lock> {
        Lock::read(self.root.as_deref())
    }

    fn record(&self, name: &str) -> Result<Record> {
        Ok(Record { pin: self.lock()?.plugins.remove(name), builds: self.registry.builds(name)? })
    }

    fn source(&self, pin: &Pin) -> Result<Source> {
        // Only a lock file holds relative paths.
        Source::parse(&pin.source, self.root.as_deref().unwrap_or(Path::new("/")))
    }
}

fn check_name(name: &str, plugin: &Plugin, source: &Source) -> Result<()> {
    if plugin.manifest.name == name {
        return Ok(());
    }
    Err(Error::refused(
        format!("{source} holds the plugin `{}`, not `{name}`", plugin.manifest.name),
        "check the source, or add that plugin with `triumvir plugin install`",
    ))
}

fn check_key(name: &str, trusted: &str, found: Option<&str>) -> Result<()> {
    let trusted = printable(trusted);
    match found {
        Some(found) if found == trusted => Ok(()),
        Some(found) => Err(Error::refused(
            format!("plugin `{name}` is signed by the key {found}, not by {trusted}"),
            "if its publisher confirms the new key, give it to `triumvir plugin update` as --publisher",
        )),
        None => Err(Error::refused(
            format!("plugin `{name}` is unsigned, and should be signed by the key {trusted}"),
            format!("get a signed build, or run `triumvir plugin remove {name}` to forget the key"),
        )),
    }
}

fn changed(name: &str, pin: &Pin, found: &Plugin) -> Error {
    Error::refused(
        format!("plugin `{name}` has sha256 {}, but {LOCK_FILE} pins {}", found.digest, pin.sha256),
        format!("if you expect a new build, run `triumvir plugin update {name} [--from SOURCE]`"),
    )
}
