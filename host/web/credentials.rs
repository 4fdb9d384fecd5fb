//! Secrets that the host adds to a guest's requests, and removes from what comes back.

use std::borrow::Cow;

use regex::bytes::{NoExpand, Regex, RegexBuilder};
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use super::{Failure, check_host, hosts, is_loopback, message::CONNECTION_HEADERS};
use crate::error::{Error, Result};

const MAX_SECRET_BYTES: usize = 8 << 10;
const REDACTED: &[u8] = b"[redacted]";

/// One `[credentials."HOST"]` table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Credential {
    #[serde(default = "authorization")]
    pub header: String,
    /// A parameter of the URL's query that carries the secret, in place of the header.
    pub query: Option<String>,
    /// The environment variable that holds the secret.
    pub key_env: String,
    /// Goes before the secret, as `"Bearer "` does.
    #[serde(default)]
    pub prefix: String,
}

fn authorization() -> String {
    "Authorization".into()
}

pub(super) struct Credentials(Vec<Entry>);

struct Entry {
    host: String,
    header: HeaderName,
    query: Option<String>,
    key_env: String,
    /// An unset variable fails only the requests that need it.
    secret: Option<Secret>,
}

struct Secret {
    value: HeaderValue,
    spellings: Regex,
}

impl Credentials {
    pub(super) fn new(
        given: impl IntoIterator<Item = (String, Credential, Option<String>)>,
    ) -> Result<Self> {
        let entries = given.into_iter().map(|(host, table, key)| Entry::new(host, table, key));
        entries.collect::<Result<_>>().map(Self)
    }

    /// Adds the secret of the request's host, and says whether it has one.
    pub(super) fn add(&self, url: &mut Url, headers: &mut HeaderMap) -> Result<bool, Failure> {
        let Some(Entry { host, header, query, key_env, secret }) =
            self.0.iter().find(|entry| hosts::names(&entry.host, url))
        else {
            return Ok(false);
        };
        if url.scheme() != "https" && !is_loopback(url) {
            return Err(Failure::NotAllowed(format!("{host} has a credential, so it needs https")));
        }
        let secret = secret.as_ref().ok_or_else(|| {
            Failure::Failed(format!("the credential for {host} is missing; set {key_env}"))
        })?;
        if let Some(name) = query {
            let others = url.query_pairs().into_owned().filter(|(other, _)| other != name);
            let others: Vec<_> = others.collect();
            let value = String::from_utf8_lossy(secret.value.as_bytes());
            url.query_pairs_mut().clear().extend_pairs(others).append_pair(name, &value);
        } else {
            headers.insert(header.clone(), secret.value.clone());
        }
        Ok(true)
    }

    /// Whether `text` holds a secret that is not for the host of `url`.
    pub(super) fn would_leak(&self, text: &str, url: &Url) -> bool {
        let others = self.0.iter().filter(|entry| !hosts::names(&entry.host, url));
        let mut secrets = others.filter_map(|entry| entry.secret.as_ref());
        secrets.any(|secret| secret.spellings.is_match(text.as_bytes()))
    }

    pub(super) fn redact(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for secret in self.0.iter().filter_map(|entry| entry.secret.as_ref()) {
            if let Cow::Owned(clean) = secret.spellings.replace_all(&bytes, NoExpand(REDACTED)) {
                bytes = clean;
            }
        }
        bytes
    }

    pub(super) fn redact_text(&self, text: impl Into<Vec<u8>>) -> String {
        String::from_utf8_lossy(&self.redact(text.into())).into_owned()
    }
}

impl Entry {
    /// No message quotes a value, because a secret may have been pasted in the wrong place.
    fn new(host: String, table: Credential, key: Option<String>) -> Result<Self> {
        check_host(&host).map_err(|problem| {
            Error::input(
                format!("credentials: {problem}"),
                "write [credentials.\"api.example.com\"]",
            )
        })?;
        let bad = |problem: &str, fix: &str| {
            Error::input(format!("credentials for {host}: {problem}"), fix)
        };
        let Credential { header, query, key_env, prefix } = table;
        if !is_variable_name(&key_env) {
            return Err(bad(
                "`key_env` is not the name of an environment variable",
                "put the secret in a variable, and that variable's name in `key_env`",
            ));
        }
        let header = HeaderName::try_from(header).ok();
        let header = header.filter(|name| !CONNECTION_HEADERS.contains(&name.as_str()));
        let header = header.ok_or_else(|| {
            bad("`header` cannot carry a secret", "give a name such as \"Authorization\"")
        })?;
        let key = key.as_deref().map(str::trim).filter(|key| !key.is_empty());
        let secret = key.map(|key| {
            Secret::new(&prefix, key).ok_or_else(|| {
                bad(
                    &format!("`prefix` and {key_env} do not make a header"),
                    "use one line of ASCII, of at most 8 KiB",
                )
            })
        });
        let secret = secret.transpose()?;
        Ok(Self { host, header, query, key_env, secret })
    }
}

impl Secret {
    fn new(prefix: &str, key: &str) -> Option<Self> {
        if !key.is_ascii() || key.len() > MAX_SECRET_BYTES {
            return None;
        }
        let mut value = HeaderValue::try_from(format!("{prefix}{key}")).ok()?;
        value.set_sensitive(true);
        // Each character as itself, or as a URL, JSON or HTML escapes it.
        let spell = |c: u8| {
            let (plain, hex) = (format!(r"\x{c:02x}"), format!("{c:02x}"));
            let slash = if c.is_ascii_alphanumeric() { "" } else { r"\\?" };
            format!(r"(?:{slash}{plain}|%{hex}|\\u00{hex}|&#x{hex};|&#{c};)")
        };
        let spellings = RegexBuilder::new(&key.bytes().map(spell).collect::<String>())
            .unicode(false)
            .case_insensitive(true)
            .size_limit(64 << 20)
            .build();
        Some(Self { value, spellings: spellings.ok()? })
    }
}

/// Whether a `key_env` setting names a variable, and is not itself a key.
pub(crate) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
