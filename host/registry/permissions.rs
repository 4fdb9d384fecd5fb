//! What a manifest asks for, item by item and in plain words, and how two manifests differ.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;

use super::{
    Capabilities, Manifest,
    catalog::{Request, Shape, Shows},
    globs,
};
use crate::events::Role;

/// A role, a flag, or one entry of a list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Permission {
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(skip)]
    is_glob: bool,
    #[serde(skip)]
    words: String,
}

/// How one set of permissions differs from an earlier one.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct PermissionDiff {
    /// Asked for now, and not allowed by anything before.
    pub wider: Vec<Permission>,
    /// Asked for now, within what was allowed before.
    pub kept: Vec<Permission>,
    /// Allowed before, and no longer in full.
    pub dropped: Vec<Permission>,
}

impl Permission {
    pub(super) fn list(roles: &[Role], capabilities: &Capabilities) -> Vec<Self> {
        let role = |role: &Role| Self {
            kind: "role",
            value: Some(role.name().into()),
            is_glob: false,
            words: format!("act as {role}"),
        };
        let mut all: Vec<_> = BTreeSet::from_iter(roles).into_iter().map(role).collect();
        for &Request { key: kind, shape, .. } in capabilities.requests() {
            let is_glob = matches!(shape, Shape::Globs(_));
            let mut add = |value, words| all.push(Self { kind, value, is_glob, words });
            match shape {
                Shape::Flag(words) => add(None, words.into()),
                Shape::Globs(words) | Shape::Hosts(words) => {
                    let entries = BTreeSet::from_iter(capabilities.asked.list(kind));
                    entries.into_iter().for_each(|entry| add(Some(entry.clone()), words(entry)));
                }
            }
        }
        all
    }

    fn allows(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Some(outer), Some(inner)) if self.is_glob && self.kind == other.kind => {
                globs::contains(outer, inner)
            }
            _ => self == other,
        }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words)
    }
}

impl PermissionDiff {
    pub(super) fn between(before: &[Permission], now: &[Permission]) -> Self {
        let within = |set: &[Permission], one: &Permission| set.iter().any(|it| it.allows(one));
        let (kept, wider) = now.iter().cloned().partition(|one| within(before, one));
        let dropped = before.iter().filter(|one| !within(now, one)).cloned().collect();
        Self { wider, kept, dropped }
    }
}

impl Manifest {
    pub fn permissions(&self) -> Vec<Permission> {
        Permission::list(&self.roles, &self.capabilities)
    }

    pub fn exceeds(&self, other: &Self) -> bool {
        !PermissionDiff::between(&other.permissions(), &self.permissions()).wider.is_empty()
    }

    /// What the permissions allow together that none does alone.
    pub fn warnings(&self) -> Vec<String> {
        let requests = || self.capabilities.requests();
        let lists = requests().filter(|it| matches!(it.shape, Shape::Hosts(_)));
        let hosts: Vec<_> = lists.flat_map(|it| self.asks().list(it.key)).cloned().collect();
        let warning = match requests().map(|request| request.shows).max() {
            Some(Shows::Code) => "it can both read and use the network, so it can send your code",
            Some(Shows::Team) => "it can send your tasks, and what other agents tell it,",
            _ => "it can send the text of your tasks",
        };
        Vec::from_iter((!hosts.is_empty()).then(|| format!("{warning} to {}", hosts.join(", "))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asking(table: &str) -> Vec<Permission> {
        let text =
            format!("name = 'a'\nversion = '1.0.0'\nroles = ['worker']\n[capabilities]\n{table}");
        Manifest::parse(crate::capabilities::imports().catalog, &text).unwrap().permissions()
    }

    #[test]
    fn a_diff_sorts_each_item() {
        let before = asking("read = ['src/**']\nmodel = true\nhttp = ['a.example']");
        let now = asking(
            "read = ['src2/**', 'src/a/*.rs']\nwrite = ['src/a']\nmodel = true\nhttp = ['a.example:8080']",
        );
        let diff = PermissionDiff::between(&before, &now);
        let items = |list: &[Permission]| -> Vec<_> {
            list.iter()
                .map(|it| format!("{} {}", it.kind, it.value.as_deref().unwrap_or("-")))
                .collect()
        };
        assert_eq!(items(&diff.wider), ["read src2/**", "write src/a", "http a.example:8080"]);
        assert_eq!(items(&diff.kept), ["role worker", "read src/a/*.rs", "model -"]);
        assert_eq!(items(&diff.dropped), ["read src/**", "http a.example"]);
    }
}
