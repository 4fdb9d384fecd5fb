//! Makefiles and justfiles, which drive the tools of other ecosystems.

use super::{Detected, Ecosystem, Needs, Patterns, Recipes, SettingsFile, Tree};
use crate::pattern::pattern;

pub(super) struct Make;

impl Ecosystem for Make {
    fn detect(&self, tree: &Tree) -> Option<Detected> {
        let text =
            ["GNUmakefile", "makefile", "Makefile"].iter().find_map(|name| tree.text(name))?;
        let rules = pattern!(r"(?m)^([\w.][^:=#\n]*)::?(?:[^:=]|$)").captures_iter(&text);
        let targets: Vec<_> =
            rules.flat_map(|it| it.extract::<1>().1[0].split_whitespace()).collect();
        let target = ["test", "tests", "check"].into_iter().find(|name| targets.contains(name));
        let test = target.map(|name| format!("make {name}"));
        Some(Detected { kind: "make", setup: None, test })
    }

    fn borrows_setup(&self) -> bool {
        true
    }

    fn patterns(&self) -> Patterns {
        Patterns { recipes: Some(&MAKEFILE), ..Patterns::default() }
    }

    fn needs(&self) -> Needs {
        Needs { programs: &[("make", "make --version")], ..Needs::default() }
    }
}

const MAKEFILE: Recipes = Recipes {
    file: SettingsFile {
        path: r"(?i)(?:^|/)(?:(?:GNU)?makefile|\.?justfile|[^/]+\.mk)$",
        selects: r"(?i)(?:^|[^a-z])(?:py|unit|c|nex|vi)?tests?(?:[^a-z]|flags|args|$)|^check\s*:|\bjest\b",
        narrows: r"^\.IGNORE\b|^MAKEFLAGS.*(?:\s-[in]\b|--ignore-errors)|test.*\|\|\s*(?:true|:)",
    },
    test_target: r"^(?:test|check)\s*:",
    extends_list,
};

/// Whether `new` only adds names to a list of make prerequisites or files.
fn extends_list(old: &str, new: &str) -> bool {
    pattern!(r"^(?:[\w-]+\s*:(?:\s|$)|\w*TESTS\s*[:+?]?=)").is_match(old)
        && new.strip_prefix(old).is_some_and(|more| pattern!(r"^(?: \w[\w./-]*)+$").is_match(more))
}
