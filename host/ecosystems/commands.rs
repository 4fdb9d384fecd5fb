//! What can be told from the words or the exit status of a project's command.

use super::needs::needs;
use super::patterns::{any_of, compiled, patterns};
use crate::pattern::pattern;

/// Whether a setup command runs a package manager, which fails where there is no manifest.
pub(crate) fn fetches_packages(command: &str) -> bool {
    pattern!(&format!(r"\b(?:{})\b", any_of(|it| it.package_managers))).is_match(command)
}

/// The flag without which a test command stops at the first failure.
pub(crate) fn missing_flag(command: &str) -> Option<&'static str> {
    patterns().filter_map(|it| it.stops_early).find_map(|(stops, flag)| {
        (compiled(stops).is_match(command) && !command.contains(flag)).then_some(flag)
    })
}

/// Whether some runner exits with `status` when there are no tests yet.
pub(crate) fn means_no_tests(status: i32) -> bool {
    patterns().any(|it| it.no_tests_status == Some(status))
}

/// A script that shows whether `program` works, if it is a known toolchain.
pub(crate) fn toolchain_trial(program: &str) -> Option<&'static str> {
    needs()
        .flat_map(|it| it.programs)
        .find_map(|&(name, script)| (name == program).then_some(script))
}
