//! Ruff's own JSON, which unlike its SARIF says which fixes are safe.

use serde::Deserialize;

use super::{Diagnostic, Edit, Place, Span, finding, grade, inside};

#[derive(Deserialize)]
struct Violation {
    code: Option<String>,
    message: String,
    filename: String,
    location: Location,
    fix: Option<Fix>,
}

#[derive(Deserialize)]
struct Fix {
    applicability: String,
    message: Option<String>,
    edits: Vec<Replacement>,
}

#[derive(Deserialize)]
struct Replacement {
    content: String,
    location: Location,
    end_location: Location,
}

#[derive(Clone, Copy, Deserialize)]
struct Location {
    row: u32,
    column: u32,
}

pub(super) fn wrote(text: &str) -> bool {
    text.trim_start().starts_with('[')
}

pub(super) fn parse(text: &str, root: &str) -> Result<Vec<Diagnostic>, String> {
    let found: Vec<Violation> =
        serde_json::from_str(text).map_err(|cause| format!("it is not ruff's JSON: {cause}"))?;
    Ok(found.into_iter().map(|it| it.diagnostic(root)).collect())
}

impl Violation {
    fn diagnostic(self, root: &str) -> Diagnostic {
        let Self { code: rule, message, filename, location, fix } = self;
        let place = Some((filename.as_str(), Some(location.row)));
        let mut finding = finding(grade("error"), rule.as_deref(), &message, place, root);
        finding.suggestion = fix.as_ref().and_then(|fix| fix.message.clone());
        // A notebook's rows are those of a cell.
        let file = inside(&filename, root).filter(|file| !file.ends_with(".ipynb"));
        let fix = fix.filter(|fix| fix.applicability == "safe").zip(file);
        let at = |Location { row, column }| Place { line: row, column: Some(column) };
        let edits = fix.iter().flat_map(|(fix, file)| {
            fix.edits.iter().map(move |edit| Edit {
                file: file.clone(),
                span: Span::Text {
                    start: at(edit.location),
                    end: at(edit.end_location),
                    utf16: false,
                },
                replacement: edit.content.clone(),
                lines: Vec::new(),
            })
        });
        Diagnostic { finding, rule, edits: edits.collect(), is_safe: true }
    }
}
