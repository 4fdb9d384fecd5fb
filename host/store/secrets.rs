//! The keys that the host knows of, so that it can keep them from guests and records.

use std::{borrow::Cow, sync::Arc};

use parking_lot::RwLock;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    error::{Doing, Result},
    pattern::pattern,
};

/// Anything shorter would match ordinary text.
const SHORTEST: usize = 8;
const MARK: &str = "[redacted]";
/// The mark in text that can end up in a file, where no one would write it on purpose.
const WITHHELD: &str = concat!("[redacted", " secret]");

/// Clones share one list.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<String>>>);

impl Secrets {
    pub fn add(&self, secret: &str) {
        let secret = secret.trim();
        // These would be spelled differently in JSON.
        let escaped = secret.contains(|c: char| c.is_control() || matches!(c, '"' | '\\'));
        // A number, or a word such as `postgres`, is a placeholder that code and records hold too.
        let word = secret.len() < 20 && secret.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        if secret.len() < SHORTEST || escaped || word || secret.parse::<f64>().is_ok() {
            return;
        }
        let mut known = self.0.write();
        if !known.iter().any(|known| known == secret) {
            known.push(secret.into());
            // Redacting a key that is part of another would leave the rest of that one.
            known.sort_by_key(|known| std::cmp::Reverse(known.len()));
        }
    }

    /// Adds the values that a file such as `.env` gives to names like `API_KEY`.
    pub fn add_from(&self, file: &str) {
        let assignment = pattern!(
            r#"(?im)(?:key|token|secret|password|credential)\w*["']?[ \t]*[=:][ \t]*["']?([^\s"']+)"#
        );
        assignment.captures_iter(file).for_each(|found| self.add(&found[1]));
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.replace(text, MARK)
    }

    /// Redacts what an agent may act on, so that a commit of the mark can be refused.
    pub fn withhold<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.replace(text, WITHHELD)
    }

    /// Whether a change puts a secret into a file, or a mark where a secret was or was meant to be.
    pub fn bars(&self, added: &str, removes_a_secret: bool) -> bool {
        self.is_in(added) || added.contains(WITHHELD) || (removes_a_secret && added.contains(MARK))
    }

    fn replace<'a>(&self, text: &'a str, mark: &str) -> Cow<'a, str> {
        let known = self.0.read();
        known.iter().fold(text.into(), |text, secret| match text.contains(secret) {
            true => text.replace(secret, mark).into(),
            false => text,
        })
    }

    pub fn is_in(&self, text: &str) -> bool {
        matches!(self.redact(text), Cow::Owned(_))
    }

    /// `value` with every secret in any of its strings redacted.
    pub fn scrub<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<T> {
        if self.0.read().is_empty() {
            return Ok(value);
        }
        match self.redact(&serde_json::to_string(&value).doing("redact keys")?) {
            Cow::Borrowed(_) => Ok(value),
            Cow::Owned(redacted) => serde_json::from_str(&redacted).doing("redact keys"),
        }
    }
}
