//! How globs relate, as far as their text tells. In doubt, each answer allows less.

/// Whether `outer` surely matches all that `inner` does.
pub(super) fn contains(outer: &str, inner: &str) -> bool {
    if let (Some((folder, outer)), Some((same, inner))) =
        (outer.split_once('/'), inner.split_once('/'))
        && folder == same
        && !folder.contains(['*', '?', '[', '{', '\\'])
    {
        return contains(outer, inner);
    }
    let ends_alike = |end| {
        let start = inner.strip_suffix(end).filter(|start| !start.contains(['[', '{', '\\']));
        start.is_some_and(|start| start.is_empty() || start.ends_with('/'))
    };
    outer == "**" || outer == inner || outer.strip_prefix("**/").is_some_and(ends_alike)
}

/// Globs that match only what both lists do. Of hosts, it gives those in both.
pub(super) fn common(first: &[String], second: &[String]) -> Vec<String> {
    let mut found = Vec::new();
    for (a, b) in first.iter().flat_map(|a| second.iter().map(move |b| (a, b))) {
        // As `src/**` and `**/*.py` share `src/**/*.py`.
        let joined = |start: &str, end: &str| {
            Some(format!("{}{}", start.strip_suffix("**")?, &end[end.find("**/")?..]))
        };
        let guesses = [Some(a.clone()), Some(b.clone()), joined(a, b), joined(b, a)];
        let both = guesses.into_iter().flatten().find(|it| contains(a, it) && contains(b, it));
        found.extend(both.filter(|it| !found.contains(it)));
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn two_lists_have_their_narrower_parts_in_common() {
        let list = |text: &str| Vec::from_iter(text.split_whitespace().map(str::to_owned));
        for (first, second, both) in [
            ("**", "src/** a.txt", "src/** a.txt"),
            ("src/a/** docs/**", "src/**", "src/a/**"),
            ("**/*.py **/*.pyi", "src/**", "src/**/*.py src/**/*.pyi"),
            ("**/package.json", "package.json web/package.json", "package.json web/package.json"),
            ("src/**/*.py", "src/a/** lib/**", "src/a/**/*.py"),
            ("*.md", "src/**", ""),
            ("a.example b.example", "b.example b.example:443", "b.example"),
        ] {
            assert_eq!(common(&list(first), &list(second)), list(both));
            assert_eq!(common(&list(second), &list(first)), list(both));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(5),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn a_contained_or_common_glob_matches_nothing_more(
            stem in r"(a|ab|\*|\*\*|\{a,b\})",
            outer in r"(/a|/\*)?(/\*\*)?",
            inner in r"(a|ab|\*|\*\*|\{a,b\})(/a|/\*|/\*\*){0,2}",
            path in "(a|b|ab)(/a|/b){0,2}",
        ) {
            let outer = format!("{stem}{outer}");
            let matches = |glob: &str| {
                let glob = globset::GlobBuilder::new(glob).literal_separator(true).build();
                glob.unwrap().compile_matcher().is_match(&path)
            };
            prop_assert!(!contains(&outer, &inner) || !matches(&inner) || matches(&outer));
            let both = common(std::slice::from_ref(&outer), std::slice::from_ref(&inner));
            prop_assert!(!both.iter().any(|it| matches(it)) || (matches(&outer) && matches(&inner)));
        }
    }
}
