//! `triumvir.lock`: which build of each plugin a repository uses. It grants nothing.

use std::{collections::BTreeMap, io, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    manifest::{check_name, check_version},
    text::{from_versioned_toml, is_plain, unreadable},
};
use crate::error::{Doing, Error, Result};
use crate::files;

pub const LOCK_FILE: &str = "triumvir.lock";
const VERSION: u32 = 1;
const RESTORE: &str = "restore it from git, or delete it and install its plugins again";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    version: u32,
    #[serde(default)]
    pub plugins: BTreeMap<String, Pin>,
}

/// One build of a plugin, and where it came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub version: String,
    pub sha256: String,
    pub source: String,
    /// The public key that signed it.
    pub publisher: Option<String>,
}

impl Lock {
    /// Reads the file's text; a repository without the file pins nothing.
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let Some(text) = text else {
            return Ok(Self { version: VERSION, plugins: BTreeMap::new() });
        };
        let checked = from_versioned_toml(text, VERSION).and_then(|lock: Self| {
            lock.plugins.iter().try_for_each(|(name, pin)| pin.check(name))?;
            Ok(lock)
        });
        checked.map_err(|cause| unreadable(LOCK_FILE, text, VERSION, &cause, RESTORE))
    }

    /// The text of the lock file in a repository's root, if it has one.
    pub fn text(root: &Path) -> Result<Option<String>> {
        match files::read_short_text(&root.join(LOCK_FILE)) {
            Ok(text) => Ok(Some(text)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => {
                Err(Error::input(format!("{LOCK_FILE} cannot be read: {cause}"), RESTORE))
            }
        }
    }

    pub(super) fn read(root: Option<&Path>) -> Result<Self> {
        Self::parse(root.map(Self::text).transpose()?.flatten().as_deref())
    }

    pub(super) fn write(&self, root: &Path) -> Result<()> {
        let body = toml::to_string(self).doing("write the lock file")?;
        let text = format!("# Written by `triumvir plugin`. Commit it; it grants nothing.\n{body}");
        files::replace(&root.join(LOCK_FILE), text.as_bytes())
    }
}

impl Pin {
    pub(super) fn check(&self, name: &str) -> Result<(), String> {
        check_name(name)?;
        check_version(&self.version)?;
        if !is_sha256(&self.sha256) {
            return Err(format!("the sha256 of `{name}` is not 64 lower-case hexadecimal digits"));
        }
        if !is_plain(&self.source) || !self.publisher.as_deref().is_none_or(is_plain) {
            return Err(format!("the source or publisher of `{name}` holds a control character"));
        }
        Ok(())
    }
}

pub(super) fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_from_a_newer_release_says_to_upgrade_and_a_damaged_one_does_not() {
        let fix = |text| Lock::parse(Some(text)).unwrap_err().fix().unwrap().to_owned();
        for newer in ["version = 2", "novel = 1\nversion = 2\n[plugins.a]\nsha512 = 'x'"] {
            assert_eq!(fix(newer), "upgrade Triumvir");
        }
        for unknown in ["version = 1\nnovel = 1", "version = 1\n[plugins.a]\nnovel = 1"] {
            assert!(fix(unknown).starts_with("upgrade Triumvir if"), "{unknown}");
        }
        for damaged in ["", "version = 0", "<<<<<<< a", "version = 1\n[plugins.a]"] {
            assert_eq!(fix(damaged), RESTORE);
        }
    }
}
