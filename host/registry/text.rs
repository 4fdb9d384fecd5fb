//! Text that a stranger wrote, on its way into a message.

use serde::de::DeserializeOwned;

use crate::{
    error::Error,
    text::{is_hidden, short},
};

/// The most characters of foreign text that a message quotes.
const MAX_QUOTED: usize = 400;
/// The most entries in a manifest's list, and characters in its line.
const MAX_ENTRIES: usize = 32;
const MAX_LINE: usize = 300;

pub(super) fn is_plain(text: &str) -> bool {
    !text.contains(is_hidden)
}

/// `text` as one short line, with hidden characters spelled out.
pub(super) fn printable(text: &str) -> String {
    short(text, MAX_QUOTED)
}

pub(super) fn check_count(list: &str, count: usize) -> Result<(), String> {
    if count > MAX_ENTRIES {
        return Err(format!("`{list}` has more than {MAX_ENTRIES} entries"));
    }
    Ok(())
}

pub(super) fn check_line(what: &str, text: &str) -> Result<(), String> {
    if text.chars().count() > MAX_LINE || !is_plain(text) {
        return Err(format!("{what} must be one line of up to {MAX_LINE} printable characters"));
    }
    Ok(())
}

/// Parses TOML. The error gives the line's number but not its text.
pub fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text)
        .map_err(|error| on_line(text, error.span().map_or(0, |span| span.start), error.message()))
}

pub(super) fn on_line(text: &str, offset: usize, problem: &str) -> String {
    let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    format!("line {line}: {}", printable(problem))
}

/// Parses a stored file, first making sure that its `version` is `expected`.
pub(super) fn from_versioned_toml<T: DeserializeOwned>(
    text: &str,
    expected: u32,
) -> Result<T, String> {
    let version = format_version(text)?;
    if version != expected {
        return Err(format!("it has format version {version}, and this Triumvir reads {expected}"));
    }
    from_toml(text)
}

/// Why the stored `file` with this `text` was refused. `mend` is the fix if it is damaged.
pub(super) fn unreadable(file: &str, text: &str, expected: u32, cause: &str, mend: &str) -> Error {
    let message = format!("{file} cannot be read: {cause}");
    match format_version(text) {
        Ok(version) if version > expected => Error::newer(message),
        // Serde has no other way to say so.
        _ if cause.contains("unknown field") => Error::input(
            message,
            format!("upgrade Triumvir if a newer release wrote it; if not, {mend}"),
        ),
        _ => Error::input(message, mend),
    }
}

/// The `version` of a stored file, whatever else it holds.
fn format_version(text: &str) -> Result<u32, String> {
    #[derive(serde::Deserialize)]
    struct Header {
        version: u32,
    }
    from_toml(text).map(|Header { version }| version)
}
