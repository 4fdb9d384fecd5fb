//! What a manifest may ask for. The capabilities describe themselves in these terms.

use super::Manifest;
use crate::events::{Grant, Role};

/// Every capability of this host.
pub type Catalog = &'static [Descriptor];

#[derive(Debug, Clone, Copy)]
pub struct Descriptor {
    /// Its name in `triumvir:agent`.
    pub interface: &'static str,
    /// Any one of them opens the interface. With none, every agent has it.
    pub requests: &'static [Request],
}

impl Descriptor {
    pub fn is_open_to(&self, grant: &Grant) -> bool {
        self.requests.is_empty() || self.requests.iter().any(|request| grant.has(request.key))
    }
}

/// One key of `[capabilities]`.
#[derive(Debug, Clone, Copy)]
pub struct Request {
    pub key: &'static str,
    pub(super) shape: Shape,
    pub(super) shows: Shows,
    pub(super) ceiling: Ceiling,
}

/// What a key takes, with the words that follow "It may" when the user is asked.
#[derive(Debug, Clone, Copy)]
pub(super) enum Shape {
    Flag(&'static str),
    Globs(fn(&str) -> String),
    Hosts(fn(&str) -> String),
}

/// What a plugin gets to see, and so could send away.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shows {
    Tasks,
    Team,
    Code,
}

/// Says why a request is not granted on these terms, whatever the user agreed to.
pub type Ceiling = fn(&Manifest, Terms) -> Option<Barred>;

#[derive(Debug, Clone, Copy)]
pub struct Terms {
    pub role: Role,
    pub offline: bool,
    pub read_only: bool,
}

impl Terms {
    /// The most that the role ever gets.
    pub fn widest(role: Role) -> Self {
        Self { role, offline: false, read_only: false }
    }
}

/// For the author of a plugin that is barred in all of its roles.
pub struct Barred {
    /// Follows "it asks to".
    pub asks: String,
    /// Follows "its author must".
    pub fix: &'static str,
}

impl Request {
    pub const fn flag(key: &'static str, consent: &'static str) -> Self {
        Self::new(key, Shape::Flag(consent))
    }

    pub const fn globs(key: &'static str, consent: fn(&str) -> String) -> Self {
        Self::new(key, Shape::Globs(consent))
    }

    pub const fn hosts(key: &'static str, consent: fn(&str) -> String) -> Self {
        Self::new(key, Shape::Hosts(consent))
    }

    const fn new(key: &'static str, shape: Shape) -> Self {
        Self { key, shape, shows: Shows::Tasks, ceiling: |_, _| None }
    }

    pub const fn showing(self, shows: Shows) -> Self {
        Self { shows, ..self }
    }

    pub const fn under(self, ceiling: Ceiling) -> Self {
        Self { ceiling, ..self }
    }
}
