//! What a plugin says about itself, in TOML, in its component's `triumvir-manifest` section.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    capabilities::{Capabilities, Unchecked},
    catalog::{Catalog, Terms},
    text::{check_count, check_line, from_toml, is_plain, printable},
};
use crate::events::{Grant, Role};

/// The most bytes in a manifest, so that a person can read all that they consent to.
const MAX_BYTES: usize = 16 << 10;
const MAX_NAME: usize = 40;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest<C = Capabilities> {
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub description: String,
    /// The roles that it can fill.
    pub roles: Vec<Role>,
    #[serde(default)]
    pub capabilities: C,
    #[serde(default)]
    pub settings: BTreeMap<String, Setting>,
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
    pub fn parse(catalog: Catalog, text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("it is larger than {} KiB", MAX_BYTES >> 10));
        }
        let Manifest::<Unchecked> { name, version, description, roles, capabilities, settings } =
            from_toml(text)?;
        check_name(&name)?;
        check_version(&version)?;
        check_line("the description", &description)?;
        check_count("roles", roles.len())?;
        if roles.is_empty() {
            return Err("`roles` is empty".into());
        }
        let capabilities = Capabilities::read(catalog, capabilities, text)?;
        check_count("settings", settings.len())?;
        settings.iter().try_for_each(|(name, setting)| setting.check(name))?;
        Ok(Self { name, version, description, roles, capabilities, settings })
    }

    pub fn asks(&self) -> &Grant {
        &self.capabilities.asked
    }

    /// What it asks for, less all that a ceiling bars on these terms.
    pub fn grant(&self, terms: Terms) -> Grant {
        let mut grant = self.asks().clone();
        let barred = self.capabilities.requests().filter(|it| (it.ceiling)(self, terms).is_some());
        barred.for_each(|request| grant.withdraw(request.key));
        grant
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

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(name: &str, rest: &str) -> Result<Manifest, String> {
        let text = format!("name = '{name}'\nversion = '1.0.0'\nroles = ['worker']\n{rest}");
        Manifest::parse(crate::capabilities::imports().catalog, &text)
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
        assert_eq!(manifest.unwrap().asks().list(Grant::HTTP).len(), 5);
    }

    #[test]
    fn a_ceiling_takes_away_what_the_terms_rule_out() {
        let asks = "[capabilities]\nread = ['**']\nwrite = ['**']\nexec = true\ncoding_cli = true\n\
                    model = true\nscheduler = true";
        let granted = |asks: &str, terms| {
            parse("a", asks).unwrap().grant(terms).keys().collect::<Vec<_>>().join(" ")
        };
        let author = Terms::widest(Role::Implementer);
        assert_eq!(granted(asks, author), "read write exec coding_cli model");
        assert_eq!(
            granted(asks, Terms::widest(Role::Meta)),
            "read exec coding_cli model scheduler"
        );
        let least = Terms { offline: true, read_only: true, ..author };
        assert_eq!(granted(asks, least), "read exec coding_cli");
        assert_eq!(granted(&asks.replacen("**", "src/**", 1), author), "read write model");
        assert_eq!(granted(&asks.replace("exec = true", ""), author), "read write model");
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
            (
                "a",
                "[capabilities]\nexe = true",
                "line 5: unknown field `exe`, expected one of `read`",
            ),
            (
                "a",
                "[capabilities]\nexec = 'yes'",
                "line 5: invalid type: string \"yes\", expected a b",
            ),
            (
                "a",
                "capabilities.read = true",
                "line 4: invalid type: boolean `true`, expected a seq",
            ),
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
