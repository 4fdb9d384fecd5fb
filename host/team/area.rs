//! The area of the repository that a task is about: a folder, at most two deep.

use super::written;
use crate::pattern::pattern;

const DEPTH: usize = 2;
const ROOT: &str = ".";
const MOST_PATHS: usize = 200;

/// The area with most of these paths, and of equals the first. The root is one only if no other is.
pub fn of_paths<'a>(paths: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let areas: Vec<_> = paths.into_iter().take(MOST_PATHS).map(of_path).collect();
    let weight = |area: &&&str| (**area != ROOT, areas.iter().filter(|it| it == area).count());
    areas.iter().rev().max_by_key(weight).map(|&area| area.into())
}

fn of_path(path: &str) -> &str {
    let path = path.trim_start_matches("./");
    path.match_indices('/').take(DEPTH).last().map_or(ROOT, |(end, _)| &path[..end])
}

/// Going by its `files`, or else by those that its text says it writes, or else by any that it names.
pub fn of_task(files: &[String], text: &str) -> Option<String> {
    // A folder needs its last slash and a file its extension, to be told from `and/or`.
    let path = pattern!(r#"^(?:[\w@.-]+/)+(?:[\w@.-]*\w\.[A-Za-z]\w{0,7})?$"#);
    let words = text.split(|c: char| c.is_whitespace() || "`'\"()[],;*".contains(c));
    let named =
        words.map(|word| word.trim_end_matches(|c: char| ".:-".contains(c) || c.is_ascii_digit()));
    of_paths(written::or_given(files, text).iter().map(String::as_str))
        .or_else(|| of_paths(named.filter(|word| path.is_match(word))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_is_about_the_folder_that_it_names_most() {
        for (text, area) in [
            ("Create `src/cli/flags/color.rs`, and edit `Cargo.toml`.", Some("src/cli")),
            ("See docs/a.md. Then edit `web/a.js`, `web/b.js` and `api/c.py`.", Some("web")),
            ("The bug is in lib/date.py:12.", Some("lib")),
            ("Tidy `./crates/core/`", Some("crates/core")),
            ("Edit `README.md`", Some(".")),
            ("Use TCP/IP and/or https://example.com/a.html, as Node.js does.", None),
        ] {
            assert_eq!(of_task(&[], text).as_deref(), area, "{text}");
        }
        assert_eq!(of_task(&["db/a.sql".into()], "Edit `web/a.js`").unwrap(), "db");
    }
}
