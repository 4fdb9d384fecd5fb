//! What can be known about a user's project from its files and its test output.

mod counts;
mod detect;
mod junit;
mod paths;
mod runners;
mod tamper;
mod test_settings;

pub(crate) use counts::count_tests;
pub(crate) use detect::{Detected, detect};
pub(crate) use junit::count_junit;
pub(crate) use paths::{PROTECTED_PATHS, TEST_PATHS, is_manifest, runs_later};
pub(crate) use tamper::{FileChange, tampering};
