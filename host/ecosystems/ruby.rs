//! Ruby: Bundler, Minitest and RSpec.

use super::{Ecosystem, Language, Needs, Patterns};

pub(super) struct Ruby;

impl Ecosystem for Ruby {
    fn patterns(&self) -> Patterns {
        Patterns {
            manifests: r"Gemfile(?:\.lock)?",
            steers: r"\.rspec | Rakefile",
            languages: &[RUBY],
            ..Patterns::default()
        }
    }

    fn needs(&self) -> Needs {
        Needs {
            roots: &[("RBENV_ROOT", Some(".rbenv"))],
            passed_on: "RBENV_VERSION",
            ..Needs::default()
        }
    }
}

const RUBY: Language = Language {
    extensions: "rb",
    test: r#"^(?:def (test_\w+)|[xf]?(?:it|test) ["'](.*)["'])"#,
    skip: r"^(?:xit|xdescribe|xcontext|fit|fdescribe|skip|pending)(?:\s+[^=\s]|\(|\s*$)",
    has_inline_tests: false,
};
