//! Cargo's JSON messages, one a line.

use serde::Deserialize;

use super::{Diagnostic, Edit, Place, Span, finding, grade, inside};

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Line {
    CompilerMessage {
        message: Message,
    },
    BuildFinished {
        success: bool,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Message {
    message: String,
    level: String,
    code: Option<Code>,
    spans: Vec<Excerpt>,
    children: Vec<Message>,
}

#[derive(Deserialize)]
struct Code {
    code: String,
}

#[derive(Deserialize)]
struct Excerpt {
    file_name: String,
    line_start: u32,
    line_end: u32,
    column_start: u32,
    column_end: u32,
    is_primary: bool,
    label: Option<String>,
    text: Vec<SourceLine>,
    suggested_replacement: Option<String>,
    suggestion_applicability: Option<String>,
    expansion: Option<Box<Expansion>>,
}

#[derive(Deserialize)]
struct SourceLine {
    text: String,
}

#[derive(Deserialize)]
struct Expansion {
    /// Where the macro was used.
    span: Excerpt,
}

/// Lines that are not JSON are passed over: `2>&1` mixes cargo's progress in.
fn json_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines()).filter(|(_, line)| line.starts_with('{'))
}

pub(super) fn wrote(text: &str) -> bool {
    #[derive(Deserialize)]
    struct Tagged {
        reason: Option<String>,
    }
    let first = json_lines(text).next().and_then(|(_, line)| serde_json::from_str(line).ok());
    first.is_some_and(|line: Tagged| line.reason.is_some())
}

pub(super) fn parse(text: &str, root: &str) -> Result<Vec<Diagnostic>, String> {
    let mut found = Vec::new();
    for (number, line) in json_lines(text) {
        let unreadable = |cause| format!("line {number} is not a message from cargo: {cause}");
        match serde_json::from_str(line).map_err(unreadable)? {
            Line::CompilerMessage { message } if !message.is_tally() => {
                found.push(message.diagnostic(root));
            }
            Line::BuildFinished { success: false } if found.is_empty() => {
                return Err("cargo failed without a diagnostic, so nothing was checked".into());
            }
            _ => {}
        }
    }
    Ok(found)
}

impl Message {
    /// Such as "2 warnings emitted".
    fn is_tally(&self) -> bool {
        let counts =
            self.message.starts_with("aborting due to") || self.message.ends_with(" emitted");
        self.level == "failure-note" || (self.spans.is_empty() && counts)
    }

    fn diagnostic(&self, root: &str) -> Diagnostic {
        let primary = self.spans.iter().find(|span| span.is_primary);
        let mut uses = std::iter::successors(primary, |span| Some(&span.expansion.as_ref()?.span));
        let own = uses.find(|span| inside(&span.file_name, root).is_some()).or(primary);
        let place = own.map(|span| (span.file_name.as_str(), Some(span.line_start)));
        let text = match primary.and_then(|span| span.label.as_ref()) {
            Some(label) => format!("{}: {label}", self.message),
            None => self.message.clone(),
        };
        // A crash of the compiler has the level "error: internal compiler error".
        let level = self.level.split(':').next().unwrap_or_default();
        let rule = self.code.as_ref().map(|code| code.code.as_str());
        let mut finding = finding(grade(level), rule, &text, place, root);
        let advice: Vec<_> = self.children.iter().filter_map(Self::advice).collect();
        finding.suggestion = (!advice.is_empty()).then(|| advice.join("; "));
        // Each child is a whole remedy, and the later ones are alternatives.
        let edits = self.children.iter().find_map(|child| child.edits(root)).unwrap_or_default();
        Diagnostic { finding, rule: rule.map(Into::into), edits, is_safe: true }
    }

    fn advice(&self) -> Option<String> {
        // Clippy's "for further information" and "to override" say nothing about the code.
        let generic = ["for further information", "to override"];
        if self.level != "help" || generic.iter().any(|start| self.message.starts_with(start)) {
            return None;
        }
        let code = self.spans.iter().filter_map(|span| span.suggested_replacement.as_ref());
        let code = code.filter(|code| !code.is_empty()).map(|code| format!(" `{code}`"));
        Some([self.message.clone()].into_iter().chain(code).collect())
    }

    fn edits(&self, root: &str) -> Option<Vec<Edit>> {
        let start =
            |span: &Excerpt| Place { line: span.line_start, column: Some(span.column_start) };
        let end = |span: &Excerpt| Place { line: span.line_end, column: Some(span.column_end) };
        let mut spans: Vec<_> = self.spans.iter().collect();
        spans.sort_by_key(|span| (&span.file_name, start(span), end(span)));
        // Spans that overlap are alternatives, and a person must choose.
        let overlap = spans.array_windows().any(|[first, next]| {
            first.file_name == next.file_name
                && (end(first) > start(next) || end(first) == end(next))
        });
        let edit = |span: &Excerpt| {
            span.suggestion_applicability.as_ref().filter(|&it| it == "MachineApplicable")?;
            Some(Edit {
                file: inside(&span.file_name, root)?,
                span: Span::Text { start: start(span), end: end(span), utf16: false },
                replacement: span.suggested_replacement.clone()?,
                lines: span.text.iter().map(|line| line.text.clone()).collect(),
            })
        };
        if spans.is_empty() || overlap { None } else { spans.into_iter().map(edit).collect() }
    }
}
