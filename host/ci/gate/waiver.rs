//! Waivers, as they are written in the base's file and in a pull request's comments.

use std::fmt;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::fingerprint::DIGITS;
use crate::text::short;

pub const FILE: &str = "triumvir-waivers.toml";
const COMMAND: &str = "/triumvir waive";
/// Stands for the reason in what the user is told to paste.
const BLANK: &str = "REASON";
const REASON_CHARS: usize = 300;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Waiver {
    #[serde(skip)]
    pub(super) fingerprint: String,
    reason: String,
    /// The last day on which it holds.
    pub(super) until: Option<Date>,
    /// Who gave it in a comment. Absent if it is in the file.
    pub(super) by: Option<String>,
}

#[derive(Default)]
pub struct Waivers {
    pub(super) given: Vec<Waiver>,
    /// Such as why others do not count.
    pub notes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    waiver: Vec<toml::Table>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    fingerprint: String,
    reason: String,
    /// A date, with or without quotes.
    until: Option<toml::Value>,
}

impl Waiver {
    fn new(fingerprint: &str, reason: &str, until: Option<&str>) -> Result<Self, String> {
        if fingerprint.len() != DIGITS || !fingerprint.bytes().all(|it| it.is_ascii_hexdigit()) {
            return Err(format!("its fingerprint is not {DIGITS} hex digits"));
        }
        let reason = short(reason, REASON_CHARS);
        if reason.is_empty() || reason == BLANK {
            return Err("it gives no reason".into());
        }
        let until = until.map(str::parse).transpose();
        let until = until.map_err(|_| "`until` is not a date like 2030-01-31")?;
        Ok(Self { fingerprint: fingerprint.to_lowercase(), reason, until, by: None })
    }

    fn from_entry(entry: toml::Table) -> Result<Self, String> {
        let Entry { fingerprint, reason, until } =
            entry.try_into().map_err(|cause: toml::de::Error| cause.message().to_owned())?;
        let until = until.map(|it| it.as_str().map_or(it.to_string(), Into::into));
        Self::new(&fingerprint, &reason, until.as_deref())
    }

    /// From `FINGERPRINT [until DATE] REASON`.
    fn from_command(words: &str) -> Result<Self, String> {
        match Vec::from_iter(words.split_whitespace())[..] {
            [fingerprint, "until", date, ref reason @ ..] if date.starts_with(char::is_numeric) => {
                Self::new(fingerprint, &reason.join(" "), Some(date.trim_end_matches([':', ','])))
            }
            [fingerprint, ref reason @ ..] => Self::new(fingerprint, &reason.join(" "), None),
            [] => Err("it names no fingerprint".into()),
        }
    }
}

/// Completes the word "waived".
impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.by {
            Some(author) => write!(f, "by {author}")?,
            None => write!(f, "in {FILE}")?,
        }
        self.until.iter().try_for_each(|day| write!(f, " until {day}"))?;
        write!(f, ": {}", self.reason)
    }
}

impl Waivers {
    /// A fault is no error, which would stop the very change that mends it.
    pub fn from_file(text: Result<String, String>) -> Self {
        let file = text.and_then(|text| {
            toml::from_str::<File>(&text).map_err(|cause| {
                let before = cause.span().and_then(|span| text.get(..span.start));
                let line = before.unwrap_or_default().matches('\n').count() + 1;
                format!("line {line}: {}", cause.message())
            })
        });
        let mut waivers = Self::default();
        match file {
            Ok(file) => (file.waiver.into_iter().zip(1..)).for_each(|(entry, nth)| {
                waivers.add(Waiver::from_entry(entry), &format!("Waiver {nth} in {FILE}"));
            }),
            Err(why) => waivers.add(Err(why), FILE),
        }
        waivers
    }

    /// Takes the commands that open a comment. Further down, one may be in a quotation or a sample.
    /// `objection` is why this comment can waive nothing.
    pub fn add_comment(&mut self, author: &str, body: &str, objection: Option<&str>) {
        let (author, mut is_opening) = (short(author, 80), true);
        for line in body.lines().filter(|line| !line.trim().is_empty()) {
            let words = command(line);
            is_opening &= words.is_some();
            let Some(words) = words else { continue };
            let waiver = match objection {
                Some(why) => Err(why.into()),
                None if is_opening => Waiver::from_command(words),
                None => Err("it does not open its comment".into()),
            };
            let waiver = waiver.map(|it| Waiver { by: Some(author.clone()), ..it });
            self.add(waiver, &format!("A waiver by {author}"));
        }
    }

    fn add(&mut self, waiver: Result<Waiver, String>, what: &str) {
        match waiver {
            Ok(waiver) => self.given.push(waiver),
            Err(why) => self.notes.push(format!("{what} does not count: {}.", why.trim_end())),
        }
    }
}

/// What follows the command on this line. Markdown shows a deeper line as code.
fn command(line: &str) -> Option<&str> {
    let rest = line.trim_start_matches(' ').strip_prefix(COMMAND)?;
    (!line.starts_with("    ") && rest.chars().next().is_none_or(char::is_whitespace))
        .then_some(rest)
}

pub fn is_asked_in(body: &str) -> bool {
    body.lines().any(|line| command(line).is_some())
}

pub fn only_waives(body: &str) -> bool {
    body.lines().all(|line| line.trim().is_empty() || command(line).is_some())
}

/// What to paste into the file.
pub(super) fn entry_for(fingerprint: &str) -> String {
    format!("[[waiver]]\nfingerprint = \"{fingerprint}\"\nreason = \"{BLANK}\"\n")
}

/// What to paste into a comment.
pub(super) fn command_for(fingerprint: &str) -> String {
    format!("{COMMAND} {fingerprint} {BLANK}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRINT: &str = "0123456789abcdef";

    fn told(waivers: Waivers) -> String {
        let given = waivers.given.iter().map(|it| format!("waived {it}"));
        Vec::from_iter(given.chain(waivers.notes)).join("\n")
    }

    #[test]
    fn a_fault_in_the_file_is_named_and_waives_nothing() {
        let entry = entry_for(PRINT);
        let good = entry.replace(BLANK, "Fine");
        for (text, says) in [
            (good.replace('\n', "\r\n"), "waived in triumvir-waivers.toml: Fine"),
            (format!("{good}until = 2030-01-31"), " until 2030-01-31: Fine"),
            (format!("{good}until = '2030-01-31'"), " until 2030-01-31: Fine"),
            (format!("{good}until = '31/01/2030'"), "not count: `until` is not a date"),
            (format!("{good}untill = 2030-01-31"), "not count: unknown field `untill`"),
            (format!("{good}{entry}"), "Fine\nWaiver 2 in triumvir-waivers.toml does not count"),
            (good.replace("ef", ""), "not count: its fingerprint"),
            (format!("{good}<<<<<<<"), "not count: line 4"),
        ] {
            let told = told(Waivers::from_file(Ok(text)));
            assert!(told.contains(says), "{told}");
        }
    }

    #[test]
    fn only_a_command_that_opens_a_comment_counts() {
        let late = "A waiver by ada does not count: it does not open its comment.";
        for (body, says) in [
            ("CMD It is fine", "waived by ada: It is fine"),
            ("\r\nCMD One\r\n\r\n  CMD Two\r\nThanks", "waived by ada: One\nwaived by ada: Two"),
            ("CMD until 2030-01-31: Soon", "waived by ada until 2030-01-31: Soon"),
            ("CMD until we move", "waived by ada: until we move"),
            ("CMD REASON", "A waiver by ada does not count: it gives no reason."),
            ("> CMD Fine\n\nNo!", ""),
            ("    CMD Fine", ""),
            ("`CMD Fine`", ""),
            ("> Please say\nCMD Fine", late),
            (">>>\nCMD Fine\n>>>", late),
            ("```\nCMD Fine\n```", late),
            ("<!--\nCMD Fine\n-->", late),
        ] {
            let mut waivers = Waivers::default();
            waivers.add_comment("ada", &body.replace("CMD", &format!("{COMMAND} {PRINT}")), None);
            assert_eq!(told(waivers), says, "{body}");
        }
    }
}
