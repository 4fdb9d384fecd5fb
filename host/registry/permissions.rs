//! What a manifest asks for, item by item and in plain words, and how two manifests differ.

use std::fmt;

use serde::Serialize;

use super::{Capabilities, Manifest};
use crate::events::Role;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "kebab-case")]
pub enum Permission {
    Role(Role),
    Read(String),
    Write(String),
    History,
    Exec,
    Model,
    Http(String),
    Broker,
    Knowledge,
    Scheduler,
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
        let Capabilities { read, write, history, exec, model, http, broker, knowledge, scheduler } =
            capabilities;
        let mut all: Vec<_> = roles.iter().copied().map(Self::Role).collect();
        all.extend(read.iter().cloned().map(Self::Read));
        all.extend(write.iter().cloned().map(Self::Write));
        all.extend(history.then_some(Self::History));
        all.extend(exec.then_some(Self::Exec));
        all.extend(model.then_some(Self::Model));
        all.extend(http.iter().cloned().map(Self::Http));
        all.extend(broker.then_some(Self::Broker));
        all.extend(knowledge.then_some(Self::Knowledge));
        all.extend(scheduler.then_some(Self::Scheduler));
        all.sort();
        all.dedup();
        all
    }

    fn allows(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Read(outer), Self::Read(inner)) | (Self::Write(outer), Self::Write(inner)) => {
                glob_contains(outer, inner)
            }
            _ => self == other,
        }
    }
}

/// Whether `outer` surely matches all that `inner` does. In doubt it says no, and the user is asked.
fn glob_contains(outer: &str, inner: &str) -> bool {
    let under = |folder: &str| {
        let literal = !folder.contains(['*', '?', '[', '{', '\\']);
        literal && inner.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
    };
    outer == "**" || outer == inner || outer.strip_suffix("/**").is_some_and(under)
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Role(role) => write!(f, "act as {role}"),
            Self::Read(glob) if glob == "**" => f.write_str("read every file in the repository"),
            Self::Read(glob) => write!(f, "read the files that match `{glob}`"),
            Self::Write(glob) if glob == "**" => {
                f.write_str("change any file that its role may, on the iteration's branch")
            }
            Self::Write(glob) => write!(f, "change the files that match `{glob}`"),
            Self::History => f.write_str("read commit messages, and the history of those files"),
            Self::Exec => f.write_str("run commands in the sandbox"),
            Self::Model => f.write_str("use your model, at your cost"),
            Self::Http(host) => write!(f, "send network requests to {host}"),
            Self::Broker => f.write_str(
                "exchange messages with the run's other agents, and reserve part of its budget",
            ),
            Self::Knowledge => f.write_str("read and add to the facts that the run's agents share"),
            Self::Scheduler => f.write_str("add tasks for other agents to the run"),
        }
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

    /// What the permissions allow together that none does alone.
    pub fn warnings(&self) -> Vec<String> {
        let Capabilities { read, history, http, broker, knowledge, .. } = &self.capabilities;
        let hosts = http.join(", ");
        if http.is_empty() {
            vec![]
        } else if read.is_empty() && !history && (*broker || *knowledge) {
            vec![format!("it can send your tasks, and what other agents tell it, to {hosts}")]
        } else if read.is_empty() && !history {
            vec![format!("it can send the text of your tasks to {hosts}")]
        } else {
            vec![format!(
                "it can both read and use the network, so it can send your code to {hosts}"
            )]
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::{Permission::*, *};

    #[test]
    fn a_diff_sorts_each_item() {
        let before = [Read("src/**".into()), Model, Http("a.example".into())];
        let now = [
            Read("src/a/*.rs".into()),
            Read("src2/**".into()),
            Write("src/a".into()),
            Model,
            Http("a.example:8080".into()),
        ];
        let diff = PermissionDiff::between(&before, &now);
        assert_eq!(diff.wider, [now[1].clone(), now[2].clone(), now[4].clone()]);
        assert_eq!(diff.kept, [now[0].clone(), Model]);
        assert_eq!(diff.dropped, [before[0].clone(), before[2].clone()]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(5),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn a_contained_glob_matches_nothing_more(
            stem in r"(a|ab|\*|\{a,b\})",
            outer in r"(/a|/\*)?(/\*\*)?",
            inner in r"(b|\*)?(/a|/\*|/\*\*){0,2}",
            path in "(a|b|ab)(/a|/b){0,2}",
        ) {
            let (outer, inner) = (format!("{stem}{outer}"), format!("{stem}{inner}"));
            let matches = |glob: &str| {
                let glob = globset::GlobBuilder::new(glob).literal_separator(true).build();
                glob.unwrap().compile_matcher().is_match(&path)
            };
            prop_assert!(!glob_contains(&outer, &inner) || !matches(&inner) || matches(&outer));
        }
    }
}
