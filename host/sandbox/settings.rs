//! The `[sandbox]` table of the configuration.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::request::Limits;
use crate::{
    error::{Error, Result},
    web::Network,
};

/// How commands are confined.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// bubblewrap where it works, else Landlock
    #[default]
    Auto,
    /// Namespaces, through the `bwrap` program
    Bubblewrap,
    /// Landlock and seccomp, built in
    Landlock,
}

/// What commands get beyond the defaults, and their limits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Sandbox")]
pub struct Settings {
    pub backend: Backend,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// `NAME` passes one of the user's variables on; `NAME=value` sets one.
    pub env: Vec<String>,
    /// What every command may reach: the hosts that it lists, or with `true` the whole network.
    pub network: Network,
    pub memory_mb: u64,
    /// What the commands of several jobs may use together. The default is four fifths of what is free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_memory_mb: Option<u64>,
    /// The cores that the commands of several jobs share. The default is all that this process may use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cores: Option<u64>,
    pub processes: u64,
    pub disk_mb: u64,
    pub output_kb: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            backend: Backend::Auto,
            read: Vec::new(),
            write: Vec::new(),
            env: Vec::new(),
            network: Network::None,
            memory_mb: 8192,
            total_memory_mb: None,
            cores: None,
            processes: 1024,
            disk_mb: 20_480,
            output_kb: 1024,
        }
    }
}

impl Settings {
    /// Checks the values and expands `~`.
    pub(super) fn resolve(mut self, home: Option<&Path>) -> Result<Self> {
        for (name, limit) in [
            ("memory_mb", self.memory_mb),
            ("total_memory_mb", self.total_memory_mb.unwrap_or(1)),
            ("cores", self.cores.unwrap_or(1)),
            ("processes", self.processes),
            ("disk_mb", self.disk_mb),
            ("output_kb", self.output_kb),
        ] {
            if limit == 0 {
                return Err(Error::input(
                    format!("sandbox.{name} is 0, and a limit cannot be turned off"),
                    "give it a positive value, or remove it to get the default",
                ));
            }
        }
        let malformed =
            |entry: &&String| entry.is_empty() || entry.starts_with('=') || entry.contains('\0');
        if let Some(entry) = self.env.iter().find(malformed) {
            return Err(Error::input(
                format!("sandbox.env holds {entry:?}, which is not a variable"),
                "write \"NAME\" or \"NAME=value\"",
            ));
        }
        for (name, paths) in [("read", &mut self.read), ("write", &mut self.write)] {
            for path in paths {
                if let (Ok(rest), Some(home)) = (path.strip_prefix("~"), home) {
                    *path = home.join(rest);
                }
                if !path.is_absolute() || !path.exists() {
                    return Err(Error::input(
                        format!("sandbox.{name} names {path:?}, which is relative or missing"),
                        "name an existing path that starts with / or ~/",
                    ));
                }
            }
        }
        Ok(self)
    }

    pub(super) fn limits(&self, time: Duration) -> Limits {
        let Self { memory_mb, processes, disk_mb, output_kb, .. } = *self;
        Limits { time, memory_mb, processes, disk_mb, output_kb }
    }
}
