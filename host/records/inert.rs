//! Keeps a forge from acting on text that agents wrote.

use crate::pattern::pattern;

/// Shows as nothing, and ends a word for every forge.
const BREAK: &str = "\u{200c}";

/// `text` as it reads, but that it mentions nobody, refers to no issue and gives no command. Code
/// spans are no exception, since bots and GitLab's closing pattern do not heed them.
pub fn inert(text: &str) -> String {
    // Each has a group for what comes before the break, and one for what comes after.
    let triggers = [
        pattern!(r"(@)([^\s@])"),
        pattern!(r"(?i)([#!]|\bGH-|/(?:issues|pulls?|merge_requests|work_items)/)(\d)"),
        // The names of other trackers' issues count only after such a word.
        pattern!(
            r"(?i)\b(cl|fi|re|im)((?:os|x|solv|open|plement)[a-z]*:?\s+(?:issues?\s+)?(?:[a-z][a-z0-9_]*-\d|\\?\[))"
        ),
        pattern!(r"(?i)(&)(#x?[0-9a-f]+;|[a-z]+;)"),
        pattern!(r"(?m)^(\s*)(/)"),
        pattern!(r"(?i)(\[)((?:skip|no|ci|actions)[\s-]+(?:ci|skip|actions)\])"),
        pattern!(r"(?i)([a-z]-)((?:by|checks):)"),
    ];
    let put = format!("${{1}}{BREAK}${{2}}");
    triggers
        .iter()
        .fold(text.into(), |text: String, trigger| trigger.replace_all(&text, &put).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_trigger_is_broken_and_the_text_reads_the_same() {
        for (text, trigger) in [
            ("cc `@ada` and @@org/team", "@ada"),
            ("cc `@ada` and @@org/team", "@org"),
            ("Fixes #12, a/b#13", "#1"),
            ("closes GH-12", "GH-1"),
            ("Closes !7", "!7"),
            ("resolves https://a.example/a/b/-/issues/12", "issues/1"),
            ("Closes: ABC-12", "Closes"),
            ("Implements \\[issue:3]", "Implements"),
            ("&commat;ada &#x40;bob", "&c"),
            ("&commat;ada &#x40;bob", "&#"),
            ("a\n/merge", "\n/"),
            ("a\n  /close", " /"),
            ("a [skip ci]", "[skip"),
            ("Co-authored-by: Ada", "-by:"),
        ] {
            assert!(!inert(text).contains(trigger), "{text}");
            assert_eq!(inert(text).replace(BREAK, ""), text);
        }
    }

    #[test]
    fn ordinary_words_are_left_alone() {
        let text = "Fix the C# reader in /usr/lib & close files by hand, as in a @ b!";
        assert_eq!(inert(text), text);
    }
}
