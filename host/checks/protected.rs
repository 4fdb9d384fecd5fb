//! Findings on a change to files that no task should touch unasked.

use std::sync::LazyLock;

use crate::{
    config::{Globs, Project},
    ecosystems::{FileChange, PROTECTED_PATHS},
    events::Finding,
};

/// More findings than this on one change tell a reviewer nothing new.
pub const MOST_FINDINGS: usize = 50;

/// `red_test` is protected too.
pub fn findings(project: &Project, red_test: Option<&str>, changes: &[FileChange]) -> Vec<Finding> {
    static PROTECTED: LazyLock<Globs> = LazyLock::new(|| Globs::built_in(PROTECTED_PATHS));
    let protected = |path: &str| {
        PROTECTED.matches(path) || project.protected_paths.matches(path) || red_test == Some(path)
    };
    let mut touched = changes.iter().filter(|it| protected(&it.path) || protected(it.source()));
    let shown = touched.by_ref().take(MOST_FINDINGS).map(|change| {
        let message = match &change.old_path {
            _ if change.deleted => "a protected file was deleted".into(),
            Some(old) => format!("a protected file was moved from {old}"),
            None => "a protected file was changed".into(),
        };
        let finding = Finding::tamper(Finding::CRITICAL, Some(change.path.clone()), message);
        Finding { line: change.added.first().map(|(line, _)| *line), ..finding }
    });
    let mut findings: Vec<_> = shown.collect();
    if let more @ 1.. = touched.count() {
        let message = format!("There are {more} more such changes.");
        findings.push(Finding::tamper(Finding::IMPORTANT, None, message));
    }
    findings
}
