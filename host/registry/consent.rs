//! A user's consent as a file, for a machine where nobody can be asked.

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    Capabilities, Catalog, Plugin, Restriction,
    capabilities::Unchecked,
    lock::{LOCK_FILE, Pin},
    permissions::{Permission, PermissionDiff},
    text::from_versioned_toml,
};
use crate::{
    error::{Doing, Error, Result},
    events::Role,
    files,
};

const VERSION: u32 = 1;
const RENEW: &str = "review it on your own machine with `triumvir plugin sync`, then renew the file \
                     with `triumvir plugin list --export-consent`";

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Consent<C = Capabilities> {
    version: u32,
    #[serde(default = "BTreeMap::new")]
    plugins: BTreeMap<String, Grant<C>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Grant<C> {
    sha256: String,
    roles: Vec<Role>,
    capabilities: C,
    #[serde(default, skip_serializing_if = "Restriction::is_empty")]
    restriction: Restriction,
}

impl Consent {
    pub(super) fn to(plugins: Vec<Plugin>) -> Self {
        let grants = plugins.into_iter().map(|Plugin { manifest, digest, restriction, .. }| {
            let (roles, capabilities) = (manifest.roles, manifest.capabilities);
            (manifest.name, Grant { sha256: digest, roles, capabilities, restriction })
        });
        Self { version: VERSION, plugins: grants.collect() }
    }

    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).doing("write the consent")
    }

    /// Reads the file, which the repository at `root` must not be able to supply.
    pub(super) fn read(catalog: Catalog, path: &Path, root: &Path) -> Result<Self> {
        let unusable = |cause: String| {
            Error::input(
                format!("the consent file {} cannot be used: {cause}", path.display()),
                "make it with `triumvir plugin list --export-consent`, and keep it outside the \
                 repository",
            )
        };
        // A link in the repository is the repository's too, wherever it points.
        let inside = |path: &Path| path.canonicalize().is_ok_and(|real| real.starts_with(root));
        if inside(path) || path.parent().is_some_and(inside) {
            return Err(unusable(
                "it is in the repository, where a pull request could edit it".into(),
            ));
        }
        let text = files::read_short_text(path).map_err(|cause| unusable(cause.to_string()))?;
        let given: Consent<Unchecked> = from_versioned_toml(&text, VERSION).map_err(unusable)?;
        let check = |(name, Grant { sha256, roles, capabilities, restriction })| {
            let capabilities =
                Capabilities::read(catalog, capabilities, &text).map_err(unusable)?;
            Ok((name, Grant { sha256, roles, capabilities, restriction }))
        };
        let plugins = given.plugins.into_iter().map(check).collect::<Result<_>>()?;
        Ok(Self { version: VERSION, plugins })
    }

    /// Checks a pin before anything is fetched from the address that the repository gave for it.
    pub(super) fn check_pin(&self, name: &str, pin: &Pin) -> Result<()> {
        if self.plugins.get(name).is_some_and(|grant| grant.sha256 == pin.sha256) {
            return Ok(());
        }
        Err(Error::refused(
            format!(
                "{LOCK_FILE} pins plugin `{name}` {} (sha256 {}), a build that the consent file \
                 does not cover",
                pin.version, pin.sha256
            ),
            RENEW,
        ))
    }

    /// Withholds from the plugin what the file does, and says whether that is news.
    pub(super) fn restrict(&self, plugin: &mut Plugin) -> bool {
        let Some(grant) = self.plugins.get(&plugin.manifest.name) else { return false };
        let both = plugin.restriction.clone().and(&grant.restriction);
        std::mem::replace(&mut plugin.restriction, both) != plugin.restriction
    }

    pub(super) fn check_permissions(&self, plugin: &Plugin) -> Result<()> {
        let name = &plugin.manifest.name;
        let granted =
            self.plugins.get(name).map(|it| Permission::list(&it.roles, &it.capabilities));
        let diff =
            PermissionDiff::between(&granted.unwrap_or_default(), &plugin.manifest.permissions());
        if diff.wider.is_empty() {
            return Ok(());
        }
        let wider: Vec<_> = diff.wider.iter().map(Permission::to_string).collect();
        Err(Error::refused(
            format!(
                "plugin `{name}` asks for more than the consent file gives: {}",
                wider.join("; ")
            ),
            RENEW,
        ))
    }
}
