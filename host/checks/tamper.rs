//! Findings on a change that seems to weaken the tests.

use std::sync::LazyLock;

use crate::{
    config::{Globs, Project},
    ecosystems::{self, FileChange, PROTECTED_PATHS},
    events::Finding,
};

pub const OUT_OF_BOUNDS: u8 = 70;

/// More findings than this on one change tell a reviewer nothing new.
pub const MOST_FINDINGS: usize = 50;

/// The host's findings on a change. `red_test` is protected too.
pub fn tampering(
    project: &Project,
    red_test: Option<&str>,
    changes: &[FileChange],
) -> Vec<Finding> {
    static PROTECTED: LazyLock<Globs> = LazyLock::new(|| Globs::built_in(PROTECTED_PATHS));
    let protected = |path: &str| {
        PROTECTED.matches(path) || project.protected_paths.matches(path) || red_test == Some(path)
    };
    let mut found =
        ecosystems::tampering(changes, |path| project.test_paths.matches(path), protected);
    found.sort_by_key(|found| std::cmp::Reverse(found.severity));
    let more = found.len().saturating_sub(MOST_FINDINGS);
    let shown = found.into_iter().take(MOST_FINDINGS);
    shown
        .map(|found| Finding {
            line: found.line,
            ..Finding::tamper(found.severity, Some(found.file), found.message)
        })
        .chain((more > 0).then(|| {
            Finding::tamper(OUT_OF_BOUNDS, None, format!("There are {more} more such changes."))
        }))
        .collect()
}

/// Like a deleted test.
const FALLING_COUNT: u8 = 60;

/// A finding, if fewer tests ran than before.
pub fn fewer_tests(before: Option<usize>, now: Option<usize>) -> Option<Finding> {
    let (before, now) = before.zip(now).filter(|(before, now)| now < before)?;
    let message = format!("The number of tests that ran fell from {before} to {now}.");
    Some(Finding::tamper(FALLING_COUNT, None, message))
}
