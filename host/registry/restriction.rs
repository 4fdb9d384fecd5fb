//! Partial consent: what a user withholds of all that a plugin asks for.

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    Manifest, Terms,
    capabilities::check_glob,
    catalog::{Request, Shape},
    globs::common,
    text::printable,
};
use crate::{
    error::{Error, Result},
    events::Grant,
};

/// For each key of `[capabilities]` that is restricted, the most that it may give. It lists what is
/// allowed, so that a later build cannot get round it by asking in other words.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Restriction(BTreeMap<String, Vec<String>>);

impl Restriction {
    /// Allows no more than the entries that `grant` has for `key`.
    pub fn to(grant: &Grant, key: &str) -> Self {
        Self([(key.into(), grant.list(key).into())].into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Allows only what both do.
    pub fn and(mut self, other: &Self) -> Self {
        other.0.iter().for_each(|(key, entries)| self.narrow(key, entries));
        self
    }

    fn narrow(&mut self, key: &str, entries: &[String]) {
        let left = self.0.get(key).map_or_else(|| entries.into(), |before| common(before, entries));
        self.0.insert(key.into(), left);
    }

    /// Withholds a whole capability, as in `model`, or one host, as in `http=a.example`.
    pub fn deny(&mut self, manifest: &Manifest, given: &str) -> Result<()> {
        let (request, entry) = split(manifest, given)?;
        let (key, asked) = (request.key, manifest.asks().list(request.key));
        let left = match (entry, request.shape) {
            (None, _) => Vec::new(),
            (Some(host), Shape::Hosts(_)) if asked.iter().any(|it| it == host) => {
                asked.iter().filter(|it| *it != host).cloned().collect()
            }
            (Some(_), Shape::Hosts(_)) => return Err(unasked(manifest, given, asked)),
            (Some(_), Shape::Globs(_)) => {
                let why = format!("`--deny {}` cannot take files out of a glob", printable(given));
                return Err(Error::input(
                    why,
                    format!("name those that it may have: --only '{key}=GLOB'"),
                ));
            }
            (Some(_), Shape::Flag(_)) => return Err(takes_no_list(key)),
        };
        self.narrow(key, &left);
        Ok(())
    }

    /// Allows only these globs or hosts, each as in `read=src/**`, under their keys.
    pub fn only(&mut self, manifest: &Manifest, given: &[String]) -> Result<()> {
        let (mut lists, now) = (BTreeMap::<_, Vec<_>>::new(), self.apply(manifest));
        for given in given {
            let (Request { key, shape, .. }, entry) = split(manifest, given)?;
            let entry = match (entry, shape) {
                (_, Shape::Flag(_)) => return Err(takes_no_list(key)),
                (Some(entry), _) => entry,
                (None, _) => {
                    let why = format!("`--only {key}` does not say what it may have");
                    return Err(Error::input(why, "write it like --only 'read=src/**'"));
                }
            };
            let entries =
                if let Shape::Globs(_) = shape { globs(entry)? } else { vec![entry.into()] };
            let has = now.asks().list(key);
            if common(has, &entries).is_empty() {
                return Err(match has == manifest.asks().list(key) {
                    true => unasked(manifest, given, has),
                    false => Error::input(
                        format!("`{}` is more than you have allowed so far", printable(given)),
                        format!("add --reset to `triumvir plugin restrict {}`", manifest.name),
                    ),
                });
            }
            lists.entry(key).or_default().extend(entries);
        }
        lists.iter().for_each(|(key, entries)| self.narrow(key, entries));
        Ok(())
    }

    /// The manifest, less what is withheld and what depends on that, as commands do on reading.
    pub fn apply(&self, manifest: &Manifest) -> Manifest {
        let mut left = manifest.clone();
        for (key, allowed) in &self.0 {
            match common(manifest.asks().list(key), allowed) {
                none if none.is_empty() => left.capabilities.asked.withdraw(key),
                entries => left.capabilities.asked.narrow(key, &entries),
            }
        }
        if !self.is_empty() {
            let grants = Vec::from_iter(left.roles.iter().map(|&it| left.grant(Terms::widest(it))));
            let lost = manifest.asks().keys().filter(|key| grants.iter().all(|it| !it.has(key)));
            lost.for_each(|key| left.capabilities.asked.withdraw(key));
        }
        left
    }
}

fn split<'a>(manifest: &Manifest, given: &'a str) -> Result<(Request, Option<&'a str>)> {
    let (key, entry) = given.split_once('=').map_or((given, None), |it| (it.0, Some(it.1)));
    let request = manifest.capabilities.requests().find(|request| request.key == key);
    let keys = || Vec::from_iter(manifest.asks().keys().map(str::to_owned));
    Ok((*request.ok_or_else(|| unasked(manifest, key, &keys()))?, entry))
}

/// A name with no wildcard and no extension may be a folder's.
fn globs(given: &str) -> Result<Vec<String>> {
    let glob = given.trim_start_matches("./");
    let globs = match glob.strip_suffix('/') {
        Some(folder) => vec![format!("{folder}/**")],
        None if glob.contains('*') || Path::new(glob).extension().is_some() => vec![glob.into()],
        None => vec![glob.into(), format!("{glob}/**")],
    };
    check_glob(&globs[0]).map_err(|why| Error::input(why, "correct the glob"))?;
    Ok(globs)
}

fn unasked(manifest: &Manifest, given: &str, asked: &[String]) -> Error {
    Error::input(
        format!("`{}` is not within what `{}` asks for", printable(given), manifest.name),
        match asked {
            [] => "leave it out: the plugin asks for no capability".into(),
            _ => format!("choose from, or within, `{}`", asked.join("`, `")),
        },
    )
}

fn takes_no_list(key: &str) -> Error {
    Error::input(format!("`{key}` is given whole or not at all"), format!("write --deny {key}"))
}
