//! What a plugin says about itself, in TOML, in its component's `triumvir-manifest` section.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::text::{from_toml, is_plain, printable};
use crate::events::Role;

/// The most bytes in a manifest, so that a person can read all that they consent to.
const MAX_BYTES: usize = 16 << 10;
/// The most entries in any of its lists.
const MAX_ENTRIES: usize = 32;
const MAX_NAME: usize = 40;
const MAX_LINE: usize = 300;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub description: String,
    /// The roles that it can fill.
    pub roles: Vec<Role>,
    #[serde(default)]
    pub capabilities: Capabilities,
    #[serde(default)]
    pub settings: BTreeMap<String, Setting>,
}

/// What a plugin asks for, or is granted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Capabilities {
    /// Globs of the files that it may read.
    pub read: Vec<String>,
    /// Globs of the files that it may write.
    pub write: Vec<String>,
    pub history: bool,
    pub exec: bool,
    pub model: bool,
    /// Hosts that it may call, as `name` or `name:port`.
    pub http: Vec<String>,
    /// Messages to and from the iteration's other agents, and requests for a part of its budget.
    pub broker: bool,
    /// The iteration's shared facts.
    pub knowledge: bool,
    /// Adding tasks, which only `meta` may.
    pub scheduler: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    #[serde(default)]
    pub description: String,
    /// Without one, the user must give a value.
    pub default: Option<String>,
}

impl Manifest {
    /// Reads a manifest whose every field is then safe to print, and whose name is safe in a path.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("it is larger than {} KiB", MAX_BYTES >> 10));
        }
        let manifest: Self = from_toml(text)?;
        check_name(&manifest.name)?;
        check_version(&manifest.version)?;
        check_line("the description", &manifest.description)?;
        check_count("roles", manifest.roles.len())?;
        if manifest.roles.is_empty() {
            return Err("`roles` is empty".into());
        }
        manifest.capabilities.check()?;
        check_count("settings", manifest.settings.len())?;
        for (name, setting) in &manifest.settings {
            setting.check(name)?;
        }
        Ok(manifest)
    }
}

impl Capabilities {
    pub(super) fn check(&self) -> Result<(), String> {
        check_count("read", self.read.len())?;
        check_count("write", self.write.len())?;
        check_count("http", self.http.len())?;
        self.read.iter().chain(&self.write).try_for_each(|glob| check_glob(glob))?;
        self.http.iter().try_for_each(|host| check_host(host))
    }
}

impl Setting {
    fn check(&self, name: &str) -> Result<(), String> {
        if !is_word(name, &['-', '_']) {
            return Err(format!(
                "the setting `{}` must be named with up to {MAX_NAME} lower-case letters, digits, \
                 `-` and `_`, starting with a letter",
                printable(name)
            ));
        }
        check_line(&format!("the description of `{name}`"), &self.description)?;
        if !self.default.iter().flat_map(|text| text.split(['\n', '\t'])).all(is_plain) {
            return Err(format!("the default of `{name}` holds a control character"));
        }
        Ok(())
    }
}

/// Checks that a plugin may be called `name`.
pub fn check_name(name: &str) -> Result<(), String> {
    if is_word(name, &['-']) {
        return Ok(());
    }
    Err(format!(
        "the name `{}` must be up to {MAX_NAME} lower-case letters, digits and `-`, starting with \
         a letter",
        printable(name)
    ))
}

pub(super) fn check_version(version: &str) -> Result<(), String> {
    if version.len() <= MAX_NAME && semver::Version::parse(version).is_ok() {
        return Ok(());
    }
    Err(format!("the version `{}` is not a semantic version such as 1.2.0", printable(version)))
}

fn is_word(word: &str, joiners: &[char]) -> bool {
    word.len() <= MAX_NAME
        && word.starts_with(|c: char| c.is_ascii_lowercase())
        && word
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || joiners.contains(&c))
}

fn check_count(list: &str, count: usize) -> Result<(), String> {
    if count > MAX_ENTRIES {
        return Err(format!("`{list}` has more than {MAX_ENTRIES} entries"));
    }
    Ok(())
}

fn check_line(what: &str, text: &str) -> Result<(), String> {
    if text.chars().count() > MAX_LINE || !is_plain(text) {
        return Err(format!("{what} must be one line of up to {MAX_LINE} printable characters"));
    }
    Ok(())
}

fn check_glob(glob: &str) -> Result<(), String> {
    check_line("a glob", glob)?;
    if glob.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(format!(
            "the glob `{glob}` must name files below the repository's root, as `src/**` does"
        ));
    }
    globset::Glob::new(glob).map(drop).map_err(|cause| cause.to_string())
}

/// A host must be spelled as a URL parser would spell it, so the user reads what will be matched.
fn check_host(entry: &str) -> Result<(), String> {
    let usual = |c: char| c.is_ascii_alphanumeric() || "-._:[]".contains(c);
    let spelled = |scheme: &str| {
        let url = reqwest::Url::parse(&format!("{scheme}://{entry}/")).ok()?;
        Some(url.authority().to_owned())
    };
    // The parser drops a scheme's default port, so either scheme may vouch for the spelling.
    let canonical =
        ["http", "https"].iter().any(|scheme| spelled(scheme).as_deref() == Some(entry));
    if entry.len() <= MAX_LINE && entry.chars().all(usual) && canonical {
        return Ok(());
    }
    Err(format!(
        "the host `{}` must be a lower-case `name` or `name:port`, with no scheme, path or wildcard",
        printable(entry)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(name: &str, rest: &str) -> Result<Manifest, String> {
        Manifest::parse(&format!("name = '{name}'\nversion = '1.0.0'\nroles = ['worker']\n{rest}"))
    }

    #[test]
    fn usual_hosts_globs_and_settings_are_accepted() {
        let manifest = parse(
            "a-1",
            r#"description = "Prüft Änderungen"
            [capabilities]
            read = ["**", "src/*.{rs,py}"]
            http = ["example.com", "example.com:443", "example.com:80", "127.0.0.1:9", "[::1]:9"]
            [settings.max_lines]
            default = "one\ntwo"
            "#,
        );
        assert_eq!(manifest.unwrap().capabilities.http.len(), 5);
    }

    #[test]
    fn what_is_unsafe_to_print_or_to_use_is_named() {
        for (name, rest, expected) in [
            ("../x", "", "the name `../x`"),
            ("Upper", "", "the name `Upper`"),
            ("", "", "the name ``"),
            ("a", r#"description = "\u001b[2J""#, "the description must"),
            ("a", r#"description = "a\u202eb""#, "the description must"),
            ("a", r#""\u001b" = 1"#, r"line 4: unknown field `\u{1b}`"),
            ("a", "capabilities.read = ['/etc/**']", "below the repository's root"),
            ("a", "capabilities.write = ['a/../../b']", "below the repository's root"),
            ("a", "capabilities.read = ['[']", "unclosed character class"),
            ("a", "capabilities.http = ['*.example.com']", "no scheme, path or wildcard"),
            ("a", "capabilities.http = ['https://example.com']", "no scheme"),
            ("a", "capabilities.http = ['good.example@bad.example']", "the host"),
            ("a", "capabilities.http = ['0x7f.1']", "the host `0x7f.1`"),
            ("a", "capabilities.http = ['a:99999']", "the host"),
            ("a", "settings.'a b' = {}", "the setting `a b`"),
            ("a", r#"settings.a.default = "\r""#, "control character"),
        ] {
            let message = parse(name, rest).unwrap_err();
            assert!(message.contains(expected) && is_plain(&message), "{rest}: {message}");
        }
    }
}
