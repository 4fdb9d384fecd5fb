//! Tools of which only a name or two are known: C, Elixir, Lean, Perl, PHP, shell scripts, asdf
//! and Homebrew. One that grows moves to a file of its own.

use super::{Ecosystem, Language, Needs, Patterns, SettingsFile};

pub(super) struct Others;

impl Ecosystem for Others {
    fn patterns(&self) -> Patterns {
        Patterns {
            manifests: r"composer\.(?:json|lock) | mix\.(?:exs|lock)",
            languages: &[C],
            settings: &[TEST_SCRIPT],
            ..Patterns::default()
        }
    }

    fn needs(&self) -> Needs {
        Needs {
            version_pins: ".tool-versions",
            toolchain_markers: "lib/lean Cellar",
            roots: &[("ELAN_HOME", Some(".elan"))],
            etc_prefixes: "perl php",
            passed_on: "ELAN_TOOLCHAIN",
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

const TEST_SCRIPT: SettingsFile = SettingsFile {
    path: r"(?:^|/)(?:run[-_]?)?(?:tests?|check)\.(?:ba)?sh$",
    selects: r"^exit 0\b|test",
    narrows: r"test.*\|\|\s*(?:true|:)",
};
