//! What a merge writes: the index line, the journal's new sections and the WhatsNew entry.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};

use crate::{
    state::State,
    text::{self, markdown},
};

pub const INDEX_HEADING: &str = "# Journal index\n\n";

pub fn index_path(journals: &str) -> String {
    format!("{journals}/INDEX.md")
}

/// The iteration's title, which owns up to unfinished tasks.
pub fn headline(state: &State, partial: bool) -> String {
    let title = text::short(&state.work.title, 120);
    let (done, total) = (state.completed().count(), state.work.tasks.len());
    if partial { format!("{title} (partial: {done} of {total} tasks)") } else { title }
}

/// `index` with the iteration's line at its end, unless it has one.
pub fn indexed(index: Option<&str>, state: &State, headline: &str) -> String {
    let (index, link) =
        (index.unwrap_or(INDEX_HEADING), format!("→ {}.md", super::stem(&state.date, &state.iter)));
    if index.lines().any(|line| line.trim_end().ends_with(&link)) {
        return index.into();
    }
    let line = format!("- {} — iter {}: {} {link}\n", state.date, state.iter, markdown(headline));
    appended(index, &line)
}

/// `page` with an entry above its earlier ones.
pub fn announced(page: Option<&str>, date: &str, headline: &str, summary: &str) -> String {
    let page = page.unwrap_or("# What's new\n");
    let entry = format!("## {date} — {}\n\n{summary}\n", markdown(headline));
    match headings(page).next() {
        Some(first) => spliced(page, first.start..first.start, &format!("{entry}\n")),
        None => appended(page, &format!("\n{entry}")),
    }
}

/// The text under a second-level heading.
pub fn section<'a>(page: &'a str, title: &str) -> Option<&'a str> {
    body(page, title).map(|body| page[body].trim())
}

/// `page` with other Markdown under one heading, and every other byte as it was.
pub fn with_section(page: &str, title: &str, markdown: &str) -> Option<String> {
    let body = body(page, title)?;
    let gap = if body.end == page.len() { "" } else { "\n" };
    Some(spliced(page, body, &format!("\n{markdown}\n{gap}")))
}

/// `page` with more lines at its end.
pub fn appended(page: &str, lines: &str) -> String {
    let gap = if page.is_empty() || page.ends_with('\n') { "" } else { "\n" };
    spliced(page, page.len()..page.len(), &format!("{gap}{lines}"))
}

/// The new lines end as the page's own do.
pub fn spliced(page: &str, old: Range<usize>, lines: &str) -> String {
    let lines = lines.replace("\r\n", "\n");
    let lines = if page.contains("\r\n") { lines.replace('\n', "\r\n") } else { lines };
    [&page[..old.start], &lines, &page[old.end..]].concat()
}

fn body(page: &str, title: &str) -> Option<Range<usize>> {
    let mut headings = headings(page);
    let own = headings.find(|at| page[at.clone()].trim_start_matches('#').trim() == title)?;
    Some(own.end..headings.next().map_or(page.len(), |next| next.start))
}

fn headings(page: &str) -> impl Iterator<Item = Range<usize>> {
    let skipped = page.len() - page.trim_start_matches('\u{feff}').len();
    Parser::new(&page[skipped..]).into_offset_iter().filter_map(move |(event, at)| {
        matches!(event, Event::Start(Tag::Heading { level: HeadingLevel::H2, .. }))
            .then(|| skipped + at.start..skipped + at.end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_section_changes_and_a_fence_is_no_heading() {
        let page = "# T\r\n\r\n## Summary\r\n\r\n```\r\n## Commits\r\n```\r\n\r\n## Commits\r\n\r\na..b\r\n";
        assert_eq!(section(page, "Commits"), Some("a..b"));
        assert_eq!(
            with_section(page, "Summary", "New.").unwrap(),
            "# T\r\n\r\n## Summary\r\n\r\nNew.\r\n\r\n## Commits\r\n\r\na..b\r\n"
        );
        assert_eq!(with_section(page, "Commits", "a..b").unwrap(), page);
        assert_eq!(with_section(page, "Stats", "x"), None);
    }

    #[test]
    fn the_index_gets_one_line_in_its_own_style() {
        let mut state = State::default();
        (state.iter, state.date) = ("a".into(), "2026-01-02".into());
        let once = indexed(Some("# Index\r\n- old"), &state, "<b>\nT");
        let line = r"- 2026-01-02 — iter a: \<b> T → 2026-01-02-iter-a.md";
        assert_eq!(once, format!("# Index\r\n- old\r\n{line}\r\n"));
        assert_eq!(indexed(Some(&once), &state, "T"), once);
    }

    #[test]
    fn the_newest_entry_comes_first() {
        let page = announced(Some(&announced(None, "d1", "A", "a")), "d2", "B", "b");
        assert_eq!(page, "# What's new\n\n## d2 — B\n\nb\n\n## d1 — A\n\na\n");
        assert_eq!(
            announced(Some("\u{feff}## x\n"), "d", "A", "a"),
            "\u{feff}## d — A\n\na\n\n## x\n"
        );
    }
}
