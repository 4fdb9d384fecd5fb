//! `[checks.NAME]`: the commands that every change must pass, beside `project.test`.

use serde::Deserialize;

use super::{Inside, Paths};
use crate::{
    events::{NamedCommand, Rules},
    pattern::pattern,
    web::Network,
};

#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// An empty one turns off the check that an earlier file set.
    pub(super) command: Option<String>,
    /// The SARIF file that it writes. Then only the findings that a change introduces fail it.
    sarif: Option<Inside>,
    /// It runs only on a change that touches one of these globs.
    #[schemars(with = "Option<Vec<String>>")]
    paths: Option<Paths>,
    /// The hosts that it may reach, or `true`. Only the user sets it.
    pub(super) network: Option<Network>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct CheckName(pub(super) String);

impl Check {
    pub(super) fn named(&self, CheckName(name): &CheckName) -> Option<NamedCommand> {
        let command = self.command.as_deref()?.trim();
        (!command.is_empty()).then(|| NamedCommand {
            name: name.clone(),
            command: command.into(),
            sarif: self.sarif.as_deref().map(Into::into),
            paths: self.paths.clone().map(|paths| paths.0).unwrap_or_default(),
        })
    }
}

impl TryFrom<String> for CheckName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if name == Rules::SUITE {
            Err("the check `test` is `project.test`; set that, or choose another name".into())
        } else if Rules::label(&name) != name || name.starts_with(Rules::OF_PLAN) {
            Err(format!("the host has a check of its own named like {name:?}; choose another name"))
        } else if !pattern!(r"^[A-Za-z0-9_.-]{1,40}$").is_match(&name) {
            Err(format!(
                "{name:?} cannot name a check; use up to 40 letters, digits, `-`, `_` or `.`"
            ))
        } else {
            Ok(Self(name))
        }
    }
}
