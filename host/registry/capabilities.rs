//! The `[capabilities]` table of a manifest or a consent file, read against the catalog.

use indexmap::IndexMap;
use serde::Serialize;
use toml::{Spanned, Value};

use super::{
    catalog::{Catalog, Request, Shape},
    text::{check_count, check_line, on_line},
};
use crate::{
    events::{Grant, Granted},
    web::check_host,
};

/// Listings and files have always held these keys, asked for or not. Others appear when asked for.
const ALWAYS_WRITTEN: [&str; 9] =
    ["read", "write", "history", "exec", "model", "http", "broker", "knowledge", "scheduler"];

/// The table as it was written.
pub(super) type Unchecked = IndexMap<Spanned<String>, Value>;

#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Capabilities {
    #[serde(skip)]
    pub(super) catalog: Catalog,
    pub(super) asked: Grant,
}

impl Capabilities {
    /// `text` is the file that `table` came from.
    pub(super) fn read(catalog: Catalog, mut table: Unchecked, text: &str) -> Result<Self, String> {
        let (mut asked, requests) = (IndexMap::new(), catalog.iter().flat_map(|it| it.requests));
        for request in requests.clone() {
            let given = match (table.shift_remove_entry(request.key), request.shape) {
                (Some((key, value)), shape) => {
                    let given = match shape {
                        Shape::Flag(_) => value.try_into().map(Granted::Flag),
                        _ => value.try_into().map(Granted::List),
                    };
                    given.map_err(|error| on_line(text, key.span().start, error.message()))?
                }
                (None, Shape::Flag(_)) => Granted::Flag(false),
                (None, _) => Granted::List(Vec::new()),
            };
            if let Granted::List(entries) = &given {
                check(request, entries)?;
            }
            if given.gives() || ALWAYS_WRITTEN.contains(&request.key) {
                asked.insert(request.key.into(), given);
            }
        }
        let Some(key) = table.keys().next() else {
            return Ok(Self { catalog, asked: asked.into() });
        };
        let known: Vec<_> = requests.map(|request| request.key).collect();
        let why = format!("unknown field `{key}`, expected one of `{}`", known.join("`, `"));
        Err(on_line(text, key.span().start, &why))
    }

    /// Those that are asked for, in the catalog's order.
    pub(super) fn requests(&self) -> impl Iterator<Item = &'static Request> {
        self.catalog.iter().flat_map(|it| it.requests).filter(|it| self.asked.has(it.key))
    }

    /// The interfaces of `triumvir:agent` that a plugin with these capabilities may import.
    pub fn interfaces(&self) -> Vec<&'static str> {
        let open = self.catalog.iter().filter(|it| it.is_open_to(&self.asked));
        ["types"].into_iter().chain(open.map(|it| it.interface)).collect()
    }
}

fn check(request: &Request, entries: &[String]) -> Result<(), String> {
    check_count(request.key, entries.len())?;
    let check = if matches!(request.shape, Shape::Hosts(_)) { check_host } else { check_glob };
    entries.iter().try_for_each(|entry| check(entry))
}

pub(super) fn check_glob(glob: &str) -> Result<(), String> {
    check_line("a glob", glob)?;
    if glob.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(format!(
            "the glob `{glob}` must name files below the repository's root, as `src/**` does"
        ));
    }
    globset::Glob::new(glob).map(drop).map_err(|cause| cause.to_string())
}
