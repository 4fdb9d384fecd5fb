//! Guesses a project's setup and test commands from the files at its root.

use super::ALL;

/// A kind of project with its shell commands. Only `setup` may use the network.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Detected {
    /// The tool that manages it, such as `cargo` or `npm`.
    pub kind: &'static str,
    pub setup: Option<String>,
    pub test: Option<String>,
}

/// The first kind of project that has tests, or else the first kind found.
///
/// `files` are the repository's paths and `read` gives the text of one.
pub(crate) fn detect(read: &dyn Fn(&str) -> Option<String>, files: &[String]) -> Option<Detected> {
    let tree = Tree { read, files };
    let mut found: Vec<_> = ALL.iter().filter_map(|it| Some((it, it.detect(&tree)?))).collect();
    let tested = found.iter().position(|(_, project)| project.test.is_some());
    let (ecosystem, mut best) = (!found.is_empty()).then(|| found.remove(tested.unwrap_or(0)))?;
    if ecosystem.borrows_setup() {
        best.setup = found.into_iter().find_map(|(_, project)| project.setup);
    }
    Some(best)
}

/// A repository's files.
pub(super) struct Tree<'a> {
    read: &'a dyn Fn(&str) -> Option<String>,
    pub files: &'a [String],
}

impl Tree<'_> {
    pub fn has(&self, path: &str) -> bool {
        self.files.iter().any(|file| file == path)
    }

    pub fn text(&self, path: &str) -> Option<String> {
        Some((self.read)(path)?.trim_start_matches('\u{feff}').to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ecosystems::testing::detected;

    #[test]
    fn a_kind_with_tests_wins() {
        let tooling = ("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#);
        assert_eq!(detected(&[tooling]), ["npm", "-", "-"]);
        assert_eq!(detected(&[tooling, ("go.mod", "")])[2], "go test -v ./...");
        assert_eq!(
            detected(&[tooling, ("Makefile", "all check: a\r\n")]),
            ["make", "-", "make check"]
        );
        assert_eq!(detected(&[("Makefile", "test := 1\n.PHONY: test\n")])[2], "-");
        assert_eq!(detected(&[("Makefile", "test:"), ("Cargo.toml", "")])[0], "cargo");
        assert_eq!(detect(&|_| None, &["README.md".into()]), None);
    }
}
