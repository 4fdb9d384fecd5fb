//! The one error type that reaches users: what failed, and what to do next.

use std::fmt;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

const UPGRADE: &str = "upgrade Triumvir";

/// What an [`Error`] means for the caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Something failed that should have worked. Exit status 1.
    Unexpected,
    /// The input was wrong, and nothing was changed. Exit status 2.
    Input,
    /// A check refused to go on, and nothing was lost. Exit status 3.
    Refused,
    /// A signal ended the work. Exit status 130.
    Interrupted,
}

/// A failure, with its cause and usually its fix.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    fix: Option<String>,
}

impl Error {
    pub(crate) fn input(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Input, message: message.into(), fix: Some(fix.into()) }
    }

    /// For something that a later release has stored.
    pub(crate) fn newer(message: impl Into<String>) -> Self {
        Self::input(message, UPGRADE)
    }

    pub(crate) fn is_newer(&self) -> bool {
        self.fix() == Some(UPGRADE)
    }

    pub(crate) fn refused(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Refused, message: message.into(), fix: Some(fix.into()) }
    }

    pub(crate) fn unexpected(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Unexpected, message: message.into(), fix: None }
    }

    pub(crate) fn interrupted() -> Self {
        Self { kind: ErrorKind::Interrupted, message: "interrupted".into(), fix: None }
    }

    pub(crate) fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// For a check that is bad input at the start of a run, and a refusal later on.
    pub(crate) fn into_refusal(self) -> Self {
        let kind = if self.kind == ErrorKind::Input { ErrorKind::Refused } else { self.kind };
        Self { kind, ..self }
    }

    /// The same error, saying where it arose.
    pub(crate) fn prefixed(self, place: &str) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// What the error means for the caller.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What to do next, if that is known.
    pub fn fix(&self) -> Option<&str> {
        self.fix.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Turns any failure into an unexpected [`Error`] that names the attempted action.
pub(crate) trait Doing<T> {
    /// `action` completes the words "could not".
    fn doing(self, action: impl fmt::Display) -> Result<T>;
}

impl<T, E: fmt::Display> Doing<T> for Result<T, E> {
    fn doing(self, action: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::unexpected(format!("could not {action}: {cause:#}")))
    }
}
