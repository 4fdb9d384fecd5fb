//! A `network` setting: nothing, some hosts by name, or everything.

use std::{borrow::Cow, fmt, net::SocketAddr, time::Duration};

use futures_util::future::join_all;
use reqwest::Url;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::{guard::look_up, hosts};

/// Before a name, it lets that name lead to a private address.
const PRIVATE: &str = "private:";
const MOST_HOSTS: usize = 200;
const LOOK_UP: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub(crate) enum Network {
    #[default]
    None,
    /// Through the host's proxy.
    Hosts(Vec<String>),
    Whole,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`network` is true, false, or a list of hosts")]
enum Written {
    Whole(bool),
    Hosts(Vec<String>),
}

impl Network {
    pub(crate) fn of(mut hosts: Vec<String>) -> Result<Self, String> {
        hosts.sort();
        hosts.dedup();
        if hosts.len() > MOST_HOSTS {
            return Err(format!("`network` may list {MOST_HOSTS} hosts"));
        }
        hosts.iter().try_for_each(|entry| hosts::check_host(bare(entry)))?;
        Ok(Self::Hosts(hosts))
    }

    pub(crate) fn is_entry(entry: &str) -> bool {
        hosts::check_host(bare(entry)).is_ok()
    }

    pub(crate) fn hosts(&self) -> Option<&[String]> {
        if let Self::Hosts(hosts) = self { Some(hosts) } else { None }
    }

    /// All that either grants.
    pub(crate) fn with(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Hosts(own), Self::Hosts(more)) => {
                let new = more.iter().filter(|host| !own.contains(host));
                Self::Hosts(own.iter().chain(new).cloned().collect())
            }
            (Self::None, wider) | (_, wider @ Self::Whole) | (wider, _) => wider.clone(),
        }
    }

    /// What both grant.
    pub(crate) fn within(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Hosts(own), Self::Hosts(most)) => {
                Self::Hosts(own.iter().filter(|host| most.contains(host)).cloned().collect())
            }
            (Self::Whole, less) | (_, less @ Self::None) | (less, _) => less.clone(),
        }
    }

    /// The listed entries for this machine's own loopback, as addresses.
    pub(crate) fn on_loopback(&self) -> impl Iterator<Item = Url> {
        self.hosts().into_iter().flatten().filter_map(|it| url_of(it)).filter(super::is_loopback)
    }

    /// Whether an entry is, by its spelling, on this machine or a private network.
    pub(crate) fn is_private(entry: &str) -> bool {
        let is_special = |url: Url| {
            let address = url.host_str().unwrap_or_default().trim_matches(['[', ']']).parse();
            super::is_loopback(&url) || address.is_ok_and(|it| !hosts::is_public(it))
        };
        entry.starts_with(PRIVATE) || url_of(entry).is_none_or(is_special)
    }

    pub(super) fn names(&self, url: &Url) -> bool {
        self.hosts().into_iter().flatten().any(|entry| hosts::names(bare(entry), url))
    }

    /// Whether `url`, which is named, may be reached at an address that its name resolved to.
    pub(super) fn may_connect(&self, url: &Url, address: SocketAddr) -> bool {
        let listed = self.hosts().unwrap_or_default();
        let mut private = listed.iter().filter_map(|entry| entry.strip_prefix(PRIVATE));
        private.any(|entry| hosts::names(entry, url)) || hosts::may_connect(listed, url, address)
    }
}

/// The entry that would grant `url`.
pub(crate) fn entry_for(url: &Url, is_private: bool) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}{}{port}", if is_private { PRIVATE } else { "" }, url.host_str().unwrap_or_default())
}

/// Each entry once, and as it must be written where its name leads only to private addresses.
pub(crate) async fn as_needed(mut entries: Vec<String>) -> Vec<String> {
    entries.sort();
    entries.dedup();
    let mark = |entry: String| async move {
        let name = url_of(&entry).and_then(|url| url.domain().map(String::from));
        let Some(name) = name.filter(|_| !Network::is_private(&entry)) else { return entry };
        let found = tokio::time::timeout(LOOK_UP, look_up(name)).await.ok().and_then(Result::ok);
        match found.is_some_and(|found| !found.into_iter().any(hosts::is_public)) {
            true => format!("{PRIVATE}{entry}"),
            false => entry,
        }
    };
    join_all(entries.into_iter().take(MOST_HOSTS).map(mark)).await
}

fn bare(entry: &str) -> &str {
    entry.strip_prefix(PRIVATE).unwrap_or(entry)
}

fn url_of(entry: &str) -> Option<Url> {
    Url::parse(&format!("https://{}/", bare(entry))).ok()
}

/// Follows the word "reach".
impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole => f.write_str("any host, this machine and its network included"),
            Self::Hosts(hosts) if !hosts.is_empty() => write!(f, "only {}", hosts.join(", ")),
            _ => f.write_str("no host"),
        }
    }
}

impl From<bool> for Network {
    fn from(whole: bool) -> Self {
        if whole { Self::Whole } else { Self::None }
    }
}

impl TryFrom<Written> for Network {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::Whole(whole) => Ok(whole.into()),
            Written::Hosts(hosts) => Self::of(hosts),
        }
    }
}

impl From<Network> for Written {
    fn from(network: Network) -> Self {
        match network {
            Network::Hosts(hosts) => Self::Hosts(hosts),
            other => Self::Whole(other == Network::Whole),
        }
    }
}

impl JsonSchema for Network {
    fn schema_name() -> Cow<'static, str> {
        "Network".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Written::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(hosts: &str) -> Network {
        Network::of(hosts.split(' ').map(Into::into).collect()).unwrap()
    }

    #[test]
    fn two_grants_add_up_and_a_ceiling_only_takes_away() {
        let (none, whole) = (Network::None, Network::Whole);
        for (a, b, either, both) in [
            (&none, &list("a"), list("a"), &none),
            (&none, &whole, whole.clone(), &none),
            (&whole, &list("a"), whole.clone(), &list("a")),
            (&list("a b"), &list("b"), list("a b"), &list("b")),
        ] {
            assert_eq!((a.with(b), &a.within(b), &b.within(a)), (either, both, both));
            assert_eq!(b.with(a) == whole, a.with(b) == whole);
        }
    }

    #[test]
    fn an_entry_is_private_by_its_spelling() {
        for entry in ["private:a.example", "localhost:81", "10.0.0.1", "[::1]:9", "192.168.1.1"] {
            assert!(Network::is_private(entry), "{entry}");
        }
        assert!(!Network::is_private("a.example:8443") && !Network::is_private("1.1.1.1"));
    }
}
