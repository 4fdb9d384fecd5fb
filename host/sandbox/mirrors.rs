//! Carries the user's mirrors, proxies, certificates and versions into the sandbox, without secrets.
//!
//! Only named settings pass, and addresses lose their user, password and query. Mirrors apply
//! offline too, because Cargo and uv file their caches under the mirror's address.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cap_std::fs::{Dir, OpenOptions};
use regex::Regex;
use toml::{Table, Value};

use crate::ecosystems::{Format, lists, needed, needs};
use crate::error::{Doing, Result};
use crate::pattern::pattern;

/// Matched in either letter case, like [`PROXY_VARIABLES`].
const VARIABLES: &str =
    "SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE GIT_SSL_CAINFO NIX_SSL_CERT_FILE";
const PROXY_VARIABLES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY";

#[derive(Debug, Clone, Default)]
pub struct Mirrors {
    variables: BTreeMap<String, String>,
    /// Contents by path in the private home.
    files: BTreeMap<&'static str, String>,
}

impl Mirrors {
    pub fn discover(env: &BTreeMap<String, String>) -> Self {
        let files = needs().flat_map(|it| it.mirror_files).filter_map(|file| {
            let texts = read(file.sources.split_whitespace().map(|source| locate(source, env)));
            let (header, text) = match file.format {
                Format::Assignments { header, is_wanted } => {
                    (header, assignments(&texts, is_wanted))
                }
                Format::Toml { wanted } => ("", tables(&texts, wanted)),
                Format::Own(keep) => ("", without_secrets(&keep(&texts.join("\n")))),
            };
            (!text.is_empty()).then(|| (file.path, format!("{header}{text}")))
        });
        Self {
            variables: (env.iter().filter(|(name, _)| is_mirror(name) || is_proxy(name)))
                .map(|(name, value)| (name.clone(), without_secrets(value)))
                .collect(),
            files: files.collect(),
        }
    }

    /// Without the network, a proxy would only divert tests from their own loopback servers.
    pub fn variables(&self, network: bool) -> impl Iterator<Item = (String, String)> {
        let variables = self.variables.clone().into_iter();
        variables.filter(move |(name, _)| network || !is_proxy(name))
    }

    /// The certificates and local mirrors that the settings name.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        (self.variables.values().chain(self.files.values()))
            .flat_map(|text| text.split(['=', '"', ',', ' ', '\n', '>']))
            .map(|word| PathBuf::from(word.trim_start_matches("file://")))
            .filter(|path| path.is_absolute())
    }

    /// Writes the files into a private home, where earlier commands may have left links or pipes.
    pub fn install(&self, home: &Path) -> Result<()> {
        let home = Dir::open_ambient_dir(home, cap_std::ambient_authority())
            .doing(format_args!("open {}", home.display()))?;
        for (path, text) in &self.files {
            // Replacing a file has the file system flush it.
            let fits =
                |file: cap_std::fs::Metadata| file.is_file() && file.len() == text.len() as u64;
            if home.symlink_metadata(path).is_ok_and(fits)
                && home.read(path).is_ok_and(|it| it == text.as_bytes())
            {
                continue;
            }
            let folder = Path::new(path).parent().unwrap_or(Path::new(""));
            // A command that spoils its own home loses only its mirror, so failures are ignored.
            let _ = home.create_dir_all(folder).and_then(|()| {
                let mut only_new = OpenOptions::new();
                let draft = format!("{path}.{:?}", std::thread::current().id());
                let _ = home.remove_file(&draft);
                let mut file = home.open_with(&draft, only_new.write(true).create_new(true))?;
                file.write_all(text.as_bytes())?;
                home.rename(&draft, &home, path)
            });
        }
        Ok(())
    }
}

/// The settings above the tree that tools insist on reading, where they hold no secret.
pub fn public_settings_above(tree: &Path) -> Vec<PathBuf> {
    let is_public = |text: String| {
        !pattern!(r"(?i)token|secret|password|\benv\b").is_match(&text)
            && without_secrets(&text) == text
    };
    (tree.ancestors().skip(1))
        .flat_map(|folder| needed(|it| it.read_above).map(|name| folder.join(name)))
        .filter(|path| path.is_file() && fs::read_to_string(path).is_ok_and(is_public))
        .collect()
}

fn is_mirror(name: &str) -> bool {
    let fits = |&(start, end): &(&str, &str)| name.starts_with(start) && name.ends_with(end);
    lists(VARIABLES, name)
        || needs()
            .any(|it| lists(it.mirror_variables, name) || it.mirror_variable_forms.iter().any(fits))
}

fn is_proxy(name: &str) -> bool {
    lists(PROXY_VARIABLES, name) || needs().any(|it| lists(it.proxy_variables, name))
}

/// Expands the variable that `source` may start with. Some have a usual place when unset.
pub fn locate(source: &str, env: &BTreeMap<String, String>) -> Option<PathBuf> {
    let Some(source) = source.strip_prefix('$') else { return Some(source.into()) };
    let Some((name, rest)) = source.split_once('/') else { return env.get(source).map(Into::into) };
    let standard = &[("XDG_CONFIG_HOME", ".config"), ("XDG_DATA_HOME", ".local/share")];
    let mut usual = needs().flat_map(|it| it.private).chain(standard);
    let in_home = || Some(Path::new(env.get("HOME")?).join(usual.find(|it| it.0 == name)?.1));
    Some(env.get(name).map(PathBuf::from).or_else(in_home)?.join(rest))
}

fn read(paths: impl IntoIterator<Item = Option<PathBuf>>) -> Vec<String> {
    let texts = paths.into_iter().filter_map(|path| fs::read_to_string(path?).ok());
    texts.map(|text| text.trim_start_matches('\u{feff}').to_owned()).collect()
}

fn without_secrets(text: &str) -> String {
    static SECRETS: LazyLock<Regex> = LazyLock::new(|| {
        let (user, bare_user, query) = (r"(://)[^/ \n]*@", r"^[^/: \n]+:[^/ \n]*@", r"\?[^,| \n]*");
        Regex::new(&[user, bare_user, query].join("|")).expect("the pattern is valid")
    });
    if text.contains(['@', '?']) { SECRETS.replace_all(text, "$1").into() } else { text.into() }
}

/// The wanted `key = value` lines of INI-like files, with their indented continuations.
fn assignments(texts: &[String], is_wanted: impl Fn(&str) -> bool) -> String {
    let mut values: BTreeMap<&str, String> = BTreeMap::new();
    let mut current = None;
    for line in texts.iter().flat_map(|text| text.lines()) {
        let assignment = line.split_once('=').filter(|(key, _)| !key.contains("://"));
        if let Some((key, value)) = assignment {
            current = Some(key.trim()).filter(|key| is_wanted(key) && !key.starts_with(['#', ';']));
            values.extend(current.map(|key| (key, without_secrets(value.trim()))));
        } else if !line.starts_with([' ', '\t']) || line.trim().starts_with(['#', ';']) {
            current = None;
        } else if let Some(value) = current.and_then(|key| values.get_mut(key)) {
            *value = format!("{value} {}", without_secrets(line.trim())).trim().into();
        }
    }
    values.iter().map(|(key, value)| format!("{key}={value}\n")).collect()
}

/// The wanted keys of TOML files. In `keys`, `*` stands for any one name.
fn tables(texts: &[String], keys: &str) -> String {
    let all: Table = texts.iter().filter_map(|text| text.parse::<Table>().ok()).flatten().collect();
    let patterns: Vec<Vec<&str>> =
        keys.split_whitespace().map(|key| key.split('.').collect()).collect();
    let patterns: Vec<&[&str]> = patterns.iter().map(Vec::as_slice).collect();
    match keep(Value::Table(all), &patterns) {
        Some(Value::Table(kept)) => kept.to_string(),
        _ => String::new(),
    }
}

fn keep(value: Value, patterns: &[&[&str]]) -> Option<Value> {
    match value {
        Value::Table(table) => {
            let kept = table.into_iter().filter_map(|(key, value)| {
                let below = patterns.iter().filter_map(|pattern| pattern.split_first());
                let below = below.filter(|(first, _)| **first == "*" || **first == key);
                let value = keep(value, &below.map(|(_, rest)| rest).collect::<Vec<_>>())?;
                Some((key, value))
            });
            Some(kept.collect::<Table>()).filter(|kept| !kept.is_empty()).map(Value::Table)
        }
        Value::Array(items) => {
            let kept: Vec<_> = items.into_iter().filter_map(|item| keep(item, patterns)).collect();
            (!kept.is_empty()).then_some(Value::Array(kept))
        }
        _ if !patterns.iter().any(|rest| rest.is_empty()) => None,
        Value::String(text) => Some(without_secrets(&text).into()),
        other => Some(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_lose_their_secrets() {
        for (given, kept) in [
            ("https://me:p@ss@mirror.test/simple", "https://mirror.test/simple"),
            ("https://me:a,b|c@mirror.test/", "https://mirror.test/"),
            ("https://me:pässe@mirror.test/", "https://mirror.test/"),
            ("me:pass@proxy.test:3128", "proxy.test:3128"),
            (
                "https://a.test/x?token=1,https://t@b.test|off",
                "https://a.test/x,https://b.test|off",
            ),
            ("https://mirror.test/@scope/", "https://mirror.test/@scope/"),
        ] {
            assert_eq!(without_secrets(given), kept);
        }
    }

    #[test]
    fn only_wanted_assignments_pass() {
        let text = "[global]\r\nindex-url =\r\n  https://t@a.test\r\n  https://b.test?k=v\r\n\
            password = x\r\n  y\r\n";
        let kept = assignments(&[text.into()], |key| key == "index-url");
        assert_eq!(kept, "index-url=https://a.test https://b.test\n");
    }

    #[test]
    fn only_wanted_toml_keys_pass() {
        let text = "[registries.a]\nindex = 'https://t@a.test'\ntoken = 'x'\n[env]\nKEY = 'y'";
        let cargo = needs().flat_map(|it| it.mirror_files).find(|it| it.path.contains("cargo"));
        let Format::Toml { wanted } = cargo.unwrap().format else {
            panic!("Cargo's settings are TOML")
        };
        let kept = tables(&[text.into()], wanted);
        assert_eq!(kept, "[registries.a]\nindex = \"https://a.test\"\n");
    }
}
