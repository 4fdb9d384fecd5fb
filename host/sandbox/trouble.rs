//! Tells when it was the machine that made a command fail.

use std::path::Path;

use super::Outcome;
use crate::pattern::pattern;

/// With less, a build that says that the disk is full is believed. It may have cleaned up since.
const LITTLE: u64 = 1 << 30;
/// With less, no tool has to say so.
const NOTHING: u64 = 1 << 18;

/// Which of a command's `folders` had no room, and the bytes that are free there.
pub fn full_disk<'a>(outcome: &Outcome, folders: [&'a Path; 2]) -> Option<(&'a Path, u64)> {
    let says = pattern!(r"(?i)no space left|\bENOSPC\b|disk (?:is )?full|not enough space");
    let least = match &outcome.output {
        _ if outcome.status == 0 => return None,
        output if says.is_match(output) => LITTLE,
        _ => NOTHING,
    };
    folders.into_iter().find_map(|folder| {
        // Some file systems have no size, and report zeros.
        let space = rustix::fs::statvfs(folder).ok().filter(|it| it.f_blocks > 0)?;
        let has_no_inodes = space.f_files > 0 && space.f_favail < 64;
        let free = if has_no_inodes { 0 } else { space.f_bavail.saturating_mul(space.f_frsize) };
        (free < least).then_some((folder, free))
    })
}

/// Whether it, or a tool that it drove, was killed by something other than its limits.
pub fn was_killed(outcome: &Outcome) -> bool {
    let says = pattern!(
        r"(?mx) \(signal:\ 9,\ SIGKILL | ^signal:\ killed$ | Killed\ signal\ terminated\ program
        | ^make.*\]\ (?:Killed|Error\ 137)$ | ^npm\ \S+\ signal\ SIGKILL$"
    );
    match &outcome.stopped_by {
        Some(by) => by.starts_with("SIG"),
        None if [libc::SIGKILL, libc::SIGTERM].contains(&(outcome.status - 128)) => true,
        None => outcome.status != 0 && says.is_match(&outcome.output),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kill_is_told_from_a_limit_a_crash_and_a_failure() {
        for (status, stopped_by, output, is_kill) in [
            (137, None, "", true),
            (137, Some("SIGTERM"), "", true),
            (
                101,
                None,
                "process didn't exit successfully: `rustc` (signal: 9, SIGKILL: kill)",
                true,
            ),
            (2, None, "make[1]: *** [Makefile:2: test] Killed\n", true),
            (137, Some("the time limit of 1s"), "", false),
            (139, None, "Segmentation fault", false),
            (1, None, "FAILED test_job_is_Killed", false),
        ] {
            let (stopped_by, output) = (stopped_by.map(Into::into), output.into());
            let outcome = Outcome { status, output, stopped_by, ..Outcome::default() };
            assert_eq!(was_killed(&outcome), is_kill, "{outcome:?}");
        }
    }
}
