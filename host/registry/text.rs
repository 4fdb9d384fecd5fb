//! Text that a stranger wrote, on its way into a message.

use serde::de::DeserializeOwned;

use crate::text::{is_hidden, short};

/// The most characters of foreign text that a message quotes.
const MAX_QUOTED: usize = 400;

pub(super) fn is_plain(text: &str) -> bool {
    !text.contains(is_hidden)
}

/// `text` as one short line, with hidden characters spelled out.
pub(super) fn printable(text: &str) -> String {
    short(text, MAX_QUOTED)
}

/// Parses TOML. The error gives the line's number but not its text.
pub(super) fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = 1 + text.bytes().take(start).filter(|&byte| byte == b'\n').count();
        format!("line {line}: {}", printable(error.message()))
    })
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

/// The `version` of a stored file, whatever else it holds.
pub(super) fn format_version(text: &str) -> Result<u32, String> {
    #[derive(serde::Deserialize)]
    struct Header {
        version: u32,
    }
    from_toml(text).map(|Header { version }| version)
}
