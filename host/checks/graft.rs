//! Makes a tree of one commit's tests and another's code.

use super::Candidate;
use crate::{
    ecosystems::{self, FileChange, Side, has_inline_tests, is_source, runs_tests, scripts_run_by},
    error::Result,
    files,
    session::Session,
};

pub fn side(session: &Session, path: &str) -> Side {
    let project = session.project();
    let mut scripts = project.test.iter().flat_map(|command| scripts_run_by(command));
    match path {
        _ if project.is_record(path) => Side::Code,
        _ if project.test_paths.matches(path) || scripts.any(|it| it == path) => Side::Tests,
        _ => Side::of(path),
    }
}

/// A file's text, unless it is absent, huge or not UTF-8.
pub fn text_at(session: &Session, rev: &str, path: &str) -> Option<String> {
    let file = session.repo().ok()?.trees().read_file(rev, path, files::MAX_BYTES);
    String::from_utf8(file.ok()??).ok()
}

/// How the commit that gives the tests differs from the one that gives the code.
pub struct Sides<'a> {
    session: &'a Session,
    code: &'a str,
    tests: &'a str,
    changes: Vec<FileChange>,
    /// The changed shell scripts that start a test runner.
    drivers: Vec<String>,
}

impl<'a> Sides<'a> {
    /// The base's tests with the candidate's code.
    pub fn old_tests(
        session: &'a Session,
        Candidate { commit, base, .. }: &'a Candidate,
    ) -> Result<Self> {
        Self::between(session, commit, base, base)
    }

    /// The candidate's tests with the base's code.
    pub fn new_tests(
        session: &'a Session,
        Candidate { commit, base, .. }: &'a Candidate,
    ) -> Result<Self> {
        Self::between(session, base, commit, base)
    }

    fn between(session: &'a Session, code: &'a str, tests: &'a str, base: &str) -> Result<Self> {
        let diffs = session.repo()?.diffs();
        let paths = diffs.paths(code, tests)?;
        // The base decides, or a comment could pass the product off as a test.
        let drives = |path: &&String| {
            path.ends_with(".sh") && text_at(session, base, path).is_some_and(|it| runs_tests(&it))
        };
        let drivers: Vec<_> = paths.iter().filter(drives).cloned().collect();
        let bears =
            !drivers.is_empty() || paths.iter().any(|path| side(session, path) != Side::Code);
        let changes = if bears { diffs.lines(code, tests)? } else { Vec::new() };
        Ok(Self { session, code, tests, changes, drivers })
    }

    fn side(&self, path: &str) -> Side {
        if self.drivers.iter().any(|it| it == path) {
            Side::Tests
        } else {
            side(self.session, path)
        }
    }

    /// The changes to files that may declare tests.
    pub fn with_tests(&self) -> Vec<&FileChange> {
        let holds = |path| side(self.session, path) == Side::Tests || has_inline_tests(path);
        self.changes.iter().filter(|it| holds(&it.path) || holds(it.source())).collect()
    }

    /// Whether the commit that gives the tests has only some of the other's, and no other version.
    pub fn only_lacks(&self) -> bool {
        self.changes.iter().all(|it| it.deleted || self.side(&it.path) == Side::Code)
    }

    /// Whether the two differ in a runner's settings.
    pub fn steers_otherwise(&self) -> bool {
        let Self { session, code, tests, changes, .. } = self;
        let mut paths = changes.iter().map(|it| &*it.path).filter(|it| !has_inline_tests(it));
        paths.any(|path| match Side::of(path) {
            Side::Tests => !session.project().test_paths.matches(path),
            Side::Mixed => {
                let [own, other] = [code, tests].map(|rev| text_at(session, rev, path));
                ecosystems::graft(path, other.as_deref(), &own.unwrap_or_default()).is_some()
            }
            Side::Code => false,
        })
    }

    /// The tree, or `None` if that is just the one that gives the code.
    pub fn graft(&self) -> Result<Option<String>> {
        let Self { session, code, tests, changes, .. } = self;
        let is = |wanted, path: &str| self.side(path) == wanted;
        // A source file that only `code` has keeps its inline tests, and they their modules and data.
        let has_own = changes
            .iter()
            .any(|it| it.deleted && is(Side::Mixed, &it.path) && has_inline_tests(&it.path));
        let serves_own = |path: &str| {
            has_own
                && Side::of(path) != Side::Tests
                && (!is_source(path) || path.split('/').any(|it| it == "src"))
        };
        let (mut whole, mut edits) = (Vec::new(), Vec::new());
        for change in changes {
            let (theirs, ours) = (&*change.path, change.source());
            if change.deleted && is(Side::Tests, ours) && serves_own(ours) {
                continue;
            }
            whole.extend(
                [theirs, ours].into_iter().filter(|it| is(Side::Tests, it)).map(String::from),
            );
            if !is(Side::Mixed, ours) || change.is_new {
                continue;
            }
            match (text_at(session, code, ours), text_at(session, tests, theirs)) {
                (Some(own), other) if other.is_some() || change.deleted => {
                    let grafted = ecosystems::graft(ours, other.as_deref(), &own);
                    edits.extend(grafted.map(|text| (ours.to_owned(), Some(text.into_bytes()))));
                }
                // What cannot be read cannot be parted.
                _ => whole.extend([theirs, ours].map(String::from)),
            }
        }
        if whole.is_empty() && edits.is_empty() {
            return Ok(None);
        }
        let trees = session.repo()?.trees();
        trees.restore_paths(&trees.edit(code, &edits)?, tests, &whole).map(Some)
    }
}
