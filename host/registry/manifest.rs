//! What a plugin says about itself, in TOML, in its component's `triumvir-manifest` section.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::team::Role;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub description: String,
    /// The roles that it can fill.
    pub roles: Vec<Role>,
    #[serde(default)]
    pub capabilities: Capabilities,
    #[serde(default)]
    pub settings: BTreeMap<String, Setting>,
}

/// What a plugin asks for, or is granted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Capabilities {
    /// Globs of the files that it may read.
    pub read: Vec<String>,
    /// Globs of the files that it may write.
    pub write: Vec<String>,
    pub history: bool,
    pub exec: bool,
    pub model: bool,
    /// Hosts that it may call, as `name` or `name:port`.
    pub http: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    #[serde(default)]
    pub description: String,
    /// Without one, the user must give a value.
    pub default: Option<String>,
}
