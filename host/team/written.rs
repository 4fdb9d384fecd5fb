//! The files that a task's text says it will write.
//!
//! It is a guess, and a safe one either way: a file too many only keeps two tasks apart, and a file
//! too few costs a repair.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::pattern::pattern;

const MOST_FILES: usize = 200;

/// The files that a task lists, or if there are none, those of its text.
pub fn or_given(given: &[String], task: &str) -> BTreeSet<String> {
    if given.is_empty() { files(task) } else { given.iter().cloned().collect() }
}

/// The paths that follow a verb of writing in the same line, and the files that diffs change.
pub fn files(task: &str) -> BTreeSet<String> {
    let (mut prose, mut code, mut in_block) = (String::new(), String::new(), false);
    for event in Parser::new(task) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Text(text) if in_block => code += &text,
            Event::Text(text) => prose += &text,
            Event::Code(text) => prose += &format!("`{text}`"),
            Event::End(TagEnd::Strong | TagEnd::Emphasis) => {}
            Event::Start(Tag::Strong | Tag::Emphasis) => {}
            _ => prose.push('\n'),
        }
    }
    let verb = pattern!(
        r"(?i)\b(?:create|modify|edit|add|append|update|change|write|rewrite|implement|extend|fix|rename|delete|remove|files?:|tests?:):?(?:\s|$)"
    );
    let path = pattern!(r"^(?:\./)?((?:[\w@.-]+/)*[\w@.-]*\w\.[A-Za-z]\w{0,7})(?::[\d-]+)?$");
    let mut files = BTreeSet::new();
    for rest in prose.lines().filter_map(|line| Some(&line[verb.find(line)?.end()..])) {
        // Outside backticks, a name needs a folder to be told from `e.g` or `Node.js`.
        let words = rest.split_whitespace().filter(|word| word.contains(['/', '`']));
        let words = words.map(|word| word.trim_end_matches(['.', ',', ';', ':', ')', '`']));
        let paths = words.filter_map(|word| path.captures(word.trim_start_matches(['(', '`'])));
        files.extend(paths.map(|found| found[1].to_owned()));
    }
    let changed = pattern!(r"(?m)^(?:\+\+\+ b|--- a)/(\S+)").captures_iter(&code);
    files.extend(changed.map(|found| found[1].to_owned()));
    files.into_iter().take(MOST_FILES).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_is_written_counts() {
        let task = "**Files:**\r\n- Create: `src/new_one.rs`\r\n- **Modify:** `./lib.rs:10-20`, `Cargo.toml`\n\n\
            See `docs/design.md`, then add the model in src/models/user.py, e.g. as Node.js does.\n\n\
            Run: `pytest tests/a.py`\n\n```sh\nedit `x/y.sh`\n```\n\n```diff\n--- /dev/null\n+++ b/NOTES\n```\n";
        let expected = ["Cargo.toml", "NOTES", "lib.rs", "src/models/user.py", "src/new_one.rs"];
        assert_eq!(Vec::from_iter(super::files(task)), expected);
    }
}
