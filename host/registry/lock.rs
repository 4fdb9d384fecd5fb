//! `triumvir.lock`: which build of each plugin a repository uses. It grants nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    manifest::{check_name, check_version},
    text::{from_versioned_toml, is_plain},
};
use crate::error::{Error, Result};

pub const LOCK_FILE: &str = "triumvir.lock";
const VERSION: u32 = 1;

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
        checked.map_err(|cause| {
            Error::input(
                format!("{LOCK_FILE} cannot be read: {cause}"),
                "restore it from git, or delete it and install its plugins again",
            )
        })
    }
}

impl Pin {
    pub(super) fn check(&self, name: &str) -> Result<(), String> {
        check_name(name)?;
        check_version(&self.version)?;
        let hexadecimal = self.sha256.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
        if self.sha256.len() != 64 || !hexadecimal {
            return Err(format!("the sha256 of `{name}` is not 64 lower-case hexadecimal digits"));
        }
        if !is_plain(&self.source) || !self.publisher.as_deref().is_none_or(is_plain) {
            return Err(format!("the source or publisher of `{name}` holds a control character"));
        }
        Ok(())
    }
}
