//! Where a plugin comes from: a file, an HTTPS address or an OCI registry.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use reqwest::Url;

use super::text::{is_plain, printable};
use crate::{
    error::{Error, Result},
    pattern::pattern,
    web::is_loopback,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    File(PathBuf),
    Url(Url),
    Oci(Reference),
}

/// `oci://HOST/REPOSITORY`, then `:TAG`, `@sha256:DIGEST` or neither.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    pub(super) host: String,
    pub(super) repository: String,
    pub(super) tag: Option<String>,
    /// Of the OCI manifest, with its `sha256:`.
    pub(super) digest: Option<String>,
}

impl Source {
    /// A relative path is taken from `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self> {
        if text.starts_with("oci://") {
            return Reference::parse(text).map(Self::Oci);
        }
        if !text.contains("://") && is_plain(text) {
            let path = base.join(text);
            return Ok(Self::File(path.canonicalize().unwrap_or(path)));
        }
        let url = Url::parse(text).map_err(|cause| cause.to_string());
        url.and_then(|url| check_url(&url).map(|()| Self::Url(url))).map_err(|cause| {
            // The address is left out because it may hold a password.
            Error::input(
                format!("the plugin's address cannot be used: {cause}"),
                "give a .wasm file, an https:// address or an oci:// reference",
            )
        })
    }

    /// As the lock file spells it: a file inside the repository is relative to its root.
    pub(super) fn relative_to(&self, root: &Path) -> String {
        match self {
            Self::File(path) => Self::File(path.strip_prefix(root).unwrap_or(path).into()),
            remote => remote.clone(),
        }
        .to_string()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => f.write_str(&printable(&path.to_string_lossy())),
            Self::Url(url) => url.fmt(f),
            Self::Oci(reference) => reference.fmt(f),
        }
    }
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self> {
        const PART: &str = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
        const TAG: &str = "[A-Za-z0-9_][A-Za-z0-9._-]{0,127}";
        let reference = pattern!(&format!(
            r"^oci://([a-z0-9.:\[\]-]+)/({PART}(?:/{PART})*)(?::({TAG}))?(?:@(sha256:[0-9a-f]{{64}}))?$"
        ));
        let parts = reference.captures(text).ok_or_else(|| {
            Error::input(
                "that is not an OCI reference",
                "write it in lower case as oci://HOST/REPOSITORY[:TAG]",
            )
        })?;
        let optional = |index| parts.get(index).map(|part| part.as_str().to_owned());
        let (host, repository) = (parts[1].to_owned(), parts[2].to_owned());
        Ok(Self { host, repository, tag: optional(3), digest: optional(4) })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}/{}", self.host, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

/// Whether a request may go to `url`.
pub(super) fn check_url(url: &Url) -> Result<(), String> {
    if !url.username().is_empty() || url.password().is_some() {
        return Err("it holds a user name or password, which the lock file would publish".into());
    }
    match url.scheme() {
        "https" => Ok(()),
        "http" if is_loopback(url) => Ok(()),
        "http" => Err("plain http is allowed only on loopback".into()),
        other => Err(format!("the scheme `{other}` is not supported")),
    }
}

/// Whether the server at `from` may send a request on to `to`.
pub(super) fn check_hop(from: &Url, to: &Url) -> Result<(), String> {
    check_url(to)?;
    if is_loopback(to) && !is_loopback(from) {
        return Err("a remote server may not point at this machine".into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Source> {
        Source::parse(text, Path::new("/absent"))
    }

    #[test]
    fn sources_print_as_they_were_written() {
        let pinned = format!("oci://r.example/a/b:1.0@sha256:{}", "0".repeat(64));
        for text in [
            "https://r.example/a.wasm",
            "http://127.0.0.1:9/a.wasm",
            "http://[::1]:9/a.wasm",
            "oci://localhost:5000/a",
            &pinned,
        ] {
            assert_eq!(parse(text).unwrap().to_string(), text);
        }
        let file = parse("plugins/a.wasm").unwrap();
        assert_eq!(file.relative_to(Path::new("/absent")), "plugins/a.wasm");
        assert_eq!(file.relative_to(Path::new("/other")), "/absent/plugins/a.wasm");
    }

    #[test]
    fn unsafe_addresses_are_refused_without_being_repeated() {
        for (text, expected) in [
            ("http://r.example/a.wasm", "only on loopback"),
            ("http://localhost.example/a.wasm", "only on loopback"),
            ("https://me:hunter2@r.example/a.wasm", "user name or password"),
            ("ftp://r.example/a.wasm", "`ftp` is not supported"),
            ("oci://me:hunter2@r.example/a", "not an OCI reference"),
            ("oci://r.example/../a", "not an OCI reference"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn a_hop_neither_drops_tls_nor_comes_home() {
        let hop = |from: &str, to: &str| check_hop(&from.parse().unwrap(), &to.parse().unwrap());
        assert_eq!(hop("https://a.example", "https://b.example"), Ok(()));
        assert!(hop("https://a.example", "http://a.example").is_err());
        assert!(hop("https://a.example", "http://127.0.0.1:9").is_err());
    }
}
