//! Tools of which only a name or two are known: C, Elixir, Lean, Perl, PHP, shell scripts and
//! Homebrew. One that grows moves to a file of its own.

use super::{Ecosystem, Language, Needs, Patterns};
use crate::pattern::pattern;

pub(super) struct Others;

impl Ecosystem for Others {
    /// For a C or C++ program that tests with `assert`.
    fn plant(&self, path: &str, text: &str, _: &str) -> Option<String> {
        pattern!(r"\.(?:c|cc|cpp)$").find(path).and(pattern!(r"\bassert\(").find(text))?;
        let main = pattern!(r"\bint\s+main\s*\([^)]*\)\s*\{").find(text)?;
        let (before, after) = text.split_at(main.end());
        Some(format!("{before} assert(1 == 2);{after}"))
    }

    fn patterns(&self) -> Patterns {
        Patterns {
            manifests: r"composer\.(?:json|lock) | mix\.(?:exs|lock)",
            languages: &[C],
            steers: r"phpunit\.xml(?:\.dist)? | ^t/.+",
            lock_files: r"(?:composer|mix)\.lock",
            ..Patterns::default()
        }
    }

    fn needs(&self) -> Needs {
        Needs {
            toolchain_markers: "lib/lean Cellar",
            roots: &[("ELAN_HOME", Some("$HOME/.elan"))],
            etc_prefixes: "perl php",
            passed_on: "ELAN_TOOLCHAIN",
            cores: "LEAN_NUM_THREADS",
            ..Needs::default()
        }
    }
}

const C: Language = Language {
    extensions: "c cc cpp",
    test: r"^TEST(?:_F|_P|_CASE)?\((.*)\)",
    skip: r"\bGTEST_SKIP\(|^TEST.*DISABLED_",
    has_inline_tests: false,
};
