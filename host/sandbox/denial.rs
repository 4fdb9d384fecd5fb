//! Reads a failed command's output for something that the sandbox refused.
//!
//! A message alone is no evidence, since tests print such messages too. A path counts only if the
//! grants exclude it while the user could use it.

use std::path::{Component, Path};

use rustix::fs::{Access, access};

use super::{AllowedBy, Denial, request::Grants};
use crate::{ecosystems::needs, pattern::pattern};

const UNREACHABLE: [&str; 7] = [
    "network is unreachable",
    "enetunreach",
    "temporary failure in name resolution",
    "could not resolve host",
    "couldn't resolve host",
    "getaddrinfo eai_again",
    "network unreachable",
];

const REFUSED: [&str; 2] = ["permission denied", "eacces"];
const READ_ONLY: [&str; 2] = ["read-only file system", "erofs"];
/// Under bubblewrap, what is not granted does not exist.
const ABSENT: [&str; 3] = ["no such file or directory", "enoent", "directory nonexistent"];
const WRITING: [&str; 7] = ["create", "mkdir", "touch", "write", "remove", "unlink", "rename"];
/// Lines in which a test runner quotes a message instead of reporting it.
const QUOTING: [&str; 7] = ["assert", "expect", "left:", "right:", "want", "... ok", "warning"];

pub fn find(output: &str, grants: &Grants) -> Option<Denial> {
    let lines: Vec<&str> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let not_fetched: Vec<_> = needs().flat_map(|it| it.not_fetched).copied().collect();
    (0..lines.len()).find_map(|index| {
        let line = lines[index];
        let lower = line.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        if !grants.network && says(&not_fetched) {
            return Some(network(AllowedBy::Setup));
        }
        if says(&QUOTING) {
            return None;
        }
        if !grants.network && says(&UNREACHABLE) {
            return Some(network(AllowedBy::Network));
        }
        if !(says(&REFUSED) || says(&READ_ONLY) || says(&ABSENT)) {
            return None;
        }
        let before = &lines[index.saturating_sub(3)..index];
        let is_before = |sign| before.iter().any(|line| line.contains(sign));
        if says(&REFUSED)
            && let Some((_, folder)) =
                needs().flat_map(|it| it.unnamed_writes).find(|it| is_before(it.0))
        {
            return Some(file(Path::new(folder), AllowedBy::Write));
        }
        let subject = match before {
            [.., subject, "Caused by:"] => subject,
            _ => line,
        };
        let path = last_path(subject)?;
        let words = subject.replace(path.to_str()?, "").to_lowercase();
        let writing = says(&READ_ONLY) || WRITING.iter().any(|verb| words.contains(verb));
        judge(path, writing, says(&ABSENT), grants)
    })
}

fn judge(path: &Path, writing: bool, absent: bool, grants: &Grants) -> Option<Denial> {
    let is_special = ["/proc", "/dev/tty", "/dev/fd"].iter().any(|own| path.starts_with(own));
    let climbs = path.components().any(|part| part == Component::ParentDir);
    if is_special || climbs || grants.can_write(path) || (absent && grants.can_read(path)) {
        return None;
    }
    if !writing && !grants.can_read(path) && access(path, Access::READ_OK).is_ok() {
        return Some(file(path, AllowedBy::Read));
    }
    let nearest = path.ancestors().find(|path| path.exists())?;
    let is_just_missing = absent && !(writing && path.parent() == Some(nearest));
    (!is_just_missing && access(nearest, Access::WRITE_OK).is_ok())
        .then(|| file(path, AllowedBy::Write))
}

/// The last absolute path in a line, other than the name of the program that complains.
fn last_path(line: &str) -> Option<&Path> {
    let paths = pattern!(r#"['"`‘](/[^'"`’]+)['"`’]|: (/[^:]+):| (/[^ :,)]+)"#);
    let found = paths.captures_iter(line).last()?;
    Some(Path::new(found.iter().skip(1).flatten().next()?.as_str()))
}

fn network(setting: AllowedBy) -> Denial {
    Denial { resource: "the network".into(), setting, network: true }
}

fn file(path: &Path, setting: AllowedBy) -> Denial {
    Denial { resource: path.display().to_string(), setting, network: false }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads `output`, in which `@` is a folder with a writable `tree`, read-only `tools` and a
    /// hidden file, `my notes`.
    fn read(output: &str) -> Option<String> {
        let root = tempfile::tempdir().unwrap();
        let (tree, tools) = (root.path().join("tree"), root.path().join("tools"));
        std::fs::write(root.path().join("my notes"), "").unwrap();
        std::fs::create_dir(&tools).unwrap();
        let grants = Grants { read: vec![tools], write: vec![tree], network: false };
        let root = root.path().to_str().unwrap();
        let denial = find(&output.replace('@', root), &grants)?;
        Some(format!("{} {}", denial.setting, denial.resource.replace(root, "@")))
    }

    #[test]
    fn refusals_name_the_resource_and_the_setting() {
        for (output, denial) in [
            ("cat: @/my notes: Permission denied", "sandbox.read @/my notes"),
            ("Error: ENOENT: no such file, open '@/my notes'", "sandbox.read @/my notes"),
            ("/bin/bash: line 1: @/tools/x: Read-only file system", "sandbox.write @/tools/x"),
            ("open @/tools/x: permission denied", "sandbox.write @/tools/x"),
            (
                "error: failed to create `@/a/b`\n\nCaused by:\n  Permission denied (os error 13)",
                "sandbox.write @/a/b",
            ),
            ("OSError: [Errno 101] Network is unreachable", "sandbox.network the network"),
            ("npm error code ENOTCACHED", "project.setup the network"),
        ] {
            assert_eq!(read(output).as_deref(), Some(denial), "{output}");
        }
    }

    #[test]
    fn ordinary_failures_raise_no_alarm() {
        for output in [
            "/bin/bash: line 1: ./run.sh: Permission denied",
            "@/tools/sh: ./run.sh: Permission denied",
            "PermissionError: [Errno 13] Permission denied: '@/tree/locked'",
            "FileNotFoundError: [Errno 2] No such file or directory: '@/missing'",
            "cat: @/tools/missing: No such file or directory",
            "AssertionError: 'Network is unreachable' != 'timed out'",
            "  left: \"Permission denied: '@/my notes'\"",
            "Error: connect ECONNREFUSED 127.0.0.1:5432",
        ] {
            assert_eq!(read(output), None, "{output}");
        }
    }
}
