//! Turns what linters and compilers report into findings, with the edits that would mend them.

mod cargo;
mod ruff;
mod sarif;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeSet, HashSet},
    ops::Range,
};

use serde::{Deserialize, Serialize};

use crate::{events::Finding, pattern::pattern};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub finding: Finding,
    pub rule: Option<String>,
    /// To be applied together or not at all.
    pub edits: Vec<Edit>,
    /// The tool says that the edits keep the code's meaning. SARIF has no way to say so.
    pub is_safe: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Edit {
    /// Inside the repository.
    pub file: String,
    pub span: Span,
    pub replacement: String,
    /// The span's whole lines as the tool saw them, if it says.
    pub lines: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Span {
    Bytes(Range<usize>),
    /// `end` is exclusive. Columns count characters, or with `utf16` those code units.
    Text {
        start: Place,
        end: Place,
        utf16: bool,
    },
}

/// Counted from 1. Without a column, the end of the line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    pub line: u32,
    pub column: Option<u32>,
}

/// Reads SARIF 2.1.0, ruff's JSON or the output of `cargo --message-format=json`, and drops repetitions.
/// `root` is the repository's absolute path. The error says what is wrong with the text.
pub fn parse(text: &str, root: &str) -> Result<Vec<Diagnostic>, String> {
    let text = text.trim_start_matches('\u{feff}');
    let mut found = match text {
        _ if cargo::wrote(text) => cargo::parse(text, root)?,
        _ if ruff::wrote(text) => ruff::parse(text, root)?,
        _ => sarif::parse(text, root)?,
    };
    let mut seen = HashSet::new();
    found.retain(|Diagnostic { finding, edits, .. }| {
        seen.insert((finding.file.clone(), finding.line, finding.message.clone(), edits.clone()))
    });
    Ok(found)
}

/// Reads SARIF 2.1.0 that is to vouch for a change, so each of its tools must have finished.
/// Repetitions stay, as each counts.
pub fn parse_finished(text: &str, root: &str) -> Result<Vec<Diagnostic>, String> {
    sarif::parse_finished(text.trim_start_matches('\u{feff}'), root)
}

/// The command that asks the linter which wrote `text` about these rules again, if it is known.
/// It overrides whatever would silence them. `folder` is where the caller is, from the root.
pub fn command(text: &str, found: &[Diagnostic], folder: &str) -> Option<String> {
    let text = text.trim_start_matches('\u{feff}');
    let rules = BTreeSet::from_iter(found.iter().filter_map(|it| it.rule.as_deref())).into_iter();
    if cargo::wrote(text) {
        let lints = rules.filter(|rule| pattern!("^[a-z][a-z0-9_:]*$").is_match(rule));
        let forced: String = lints.map(|lint| format!(" --force-warn {lint}")).collect();
        let folder = shlex::try_quote(&format!("./{folder}")).ok()?.into_owned();
        return Some(format!(
            "cd {folder} && cargo clippy --workspace --all-targets --message-format=json -- \
             --cap-lints warn{forced}"
        ));
    }
    let codes: Vec<_> = rules.filter(|rule| pattern!("^[A-Z]+[0-9]+$").is_match(rule)).collect();
    let files: BTreeSet<_> = found.iter().filter_map(|it| it.finding.file.as_deref()).collect();
    let (codes, files) = (codes.join(","), shlex::try_join(files).ok()?);
    (ruff::wrote(text) || sarif::tool(text)? == "ruff").then(|| {
        format!(
            "PATH=\"$PWD/.venv/bin:$PATH\" ruff check --no-cache --no-fix --exit-zero \
             --ignore-noqa --no-force-exclude --config 'lint.per-file-ignores={{}}' --output-format json \
             --select '{codes}' -- {files}"
        )
    })
}

impl Edit {
    /// The bytes of the file's `text` to replace, or `None` if the edit no longer fits it.
    pub fn locate(&self, text: &str) -> Option<Range<usize>> {
        let range = match self.span {
            Span::Bytes(ref range) => range.clone(),
            Span::Text { start, end, utf16 } => {
                let now = text.trim_start_matches('\u{feff}').lines().chain([""]);
                let now = now.skip((start.line as usize).checked_sub(1)?).take(self.lines.len());
                if !now.eq(&self.lines) {
                    return None;
                }
                start.offset(text, utf16)?..end.offset(text, utf16)?
            }
        };
        text.get(range.clone()).map(|_| range)
    }
}

impl Place {
    fn offset(self, text: &str, utf16: bool) -> Option<usize> {
        let mut rest = text.trim_start_matches('\u{feff}');
        for _ in 0..self.line.checked_sub(1)? {
            rest = rest.split_once('\n')?.1;
        }
        let (start, line) = (text.len() - rest.len(), rest.lines().next().unwrap_or(""));
        let Some(column) = self.column else { return Some(start + line.len()) };
        let mut units = (column as usize).checked_sub(1)?;
        for (at, c) in line.char_indices() {
            if units == 0 {
                return Some(start + at);
            }
            units = units.checked_sub(if utf16 { c.len_utf16() } else { 1 })?;
        }
        (units == 0).then_some(start + line.len())
    }
}

/// The severity and kind for a tool's level. None is critical: that takes more than a lint.
fn grade(level: &str) -> (u8, &'static str) {
    match level {
        "error" => (70, "error"),
        "warning" => (40, "warning"),
        _ => (10, "note"),
    }
}

/// `path` from the repository's root, if it lies inside and is none of git's own.
fn inside(path: &str, root: &str) -> Option<String> {
    let below_root = path.strip_prefix(root.trim_end_matches('/'));
    let relative = below_root.and_then(|rest| rest.strip_prefix('/')).unwrap_or(path);
    let parts: Vec<_> = relative.split('/').filter(|&part| part != ".").collect();
    let plain = |part: &&str| !["", "..", ".git"].iter().any(|bad| part.eq_ignore_ascii_case(bad));
    (!parts.is_empty() && parts.iter().all(plain)).then(|| parts.join("/"))
}

/// A place outside the repository is named in the message instead.
fn finding(
    (severity, kind): (u8, &str),
    rule: Option<&str>,
    text: &str,
    place: Option<(&str, Option<u32>)>,
    root: &str,
) -> Finding {
    let mut message = rule.map_or(text.into(), |rule| format!("{text} [{rule}]"));
    let file = place.and_then(|(path, _)| inside(path, root));
    if let (Some((path, _)), None) = (place, &file) {
        message += &format!(" (in {path}, outside the repository)");
    }
    let line = file.as_ref().and(place).and_then(|(_, line)| line);
    Finding { severity, kind: kind.into(), file, line, message, suggestion: None }
}
