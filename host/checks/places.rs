//! Looks up the files and lines that a report names, in the tree that its agent saw.

use std::{cell::OnceCell, fmt, ops::Range, path::Path};

use serde::Serialize;

use crate::{
    events::{Report, Status},
    pattern::pattern,
    runtime::Scope,
    session::Session,
    text,
};

/// Further ones count as wrong, so that none passes unseen.
const MOST_PLACES: usize = 200;
const FILE_BYTES: usize = 16 << 20;
const LINE_CHARS: usize = 300;
const MARK: &str = " [not found]";

/// What the host made of a report's places.
#[derive(Debug, Default, Serialize)]
pub struct Places {
    pub commit: String,
    pub checked: Vec<Checked>,
    pub not_found: Vec<Wrong>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Checked {
    pub file: String,
    pub line: Option<usize>,
    /// Of a range.
    pub end_line: Option<usize>,
    /// Of `line`, as the commit has it.
    pub text: Option<String>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Wrong {
    /// As the agent wrote it.
    pub place: String,
    pub why: String,
}

/// A place, as it is written.
#[derive(Debug, PartialEq)]
struct Mention<'t> {
    span: Range<usize>,
    path: &'t str,
    /// The first and the last.
    lines: Option<(usize, usize)>,
}

struct Lookup<'a> {
    session: &'a Session,
    scope: &'a Scope,
    files: OnceCell<Vec<String>>,
    looked_up: usize,
    places: Places,
}

/// Marks each place in `report` that `commit` does not have. Without a commit, there is no place.
pub fn check(
    session: &Session,
    scope: &Scope,
    commit: Option<&str>,
    report: &mut Report,
) -> Places {
    let places = Places { commit: commit.unwrap_or_default().into(), ..Places::default() };
    let mut lookup = Lookup { session, scope, files: OnceCell::new(), looked_up: 0, places };
    lookup.mark(&mut report.summary);
    for finding in &mut report.findings {
        lookup.mark(&mut finding.message);
        finding.suggestion.iter_mut().for_each(|suggestion| lookup.mark(suggestion));
        let Some(file) = finding.file.clone() else { continue };
        let (written, line) = match finding.line {
            Some(line) => (format!("{file}:{line}"), Some(line as usize)),
            None => (file.clone(), None),
        };
        // The line may have been given as a part of the file.
        let whole = mentions(&file).into_iter().find(|it| it.span.len() == file.len());
        let (path, lines) = whole.map_or((&*file, None), |it| (it.path, it.lines));
        if !lookup.holds(&written, path, line.map(|line| (line, line)).or(lines)) {
            finding.message.insert_str(0, &format!("{written}{MARK}: "));
            (finding.file, finding.line) = (None, None);
        }
    }
    report.concerns.iter_mut().chain(&mut report.debt).for_each(|text| lookup.mark(text));
    if report.status == Status::Done && !lookup.places.not_found.is_empty() {
        report.status = Status::DoneWithConcerns;
    }
    lookup.places
}

impl Lookup<'_> {
    fn mark(&mut self, text: &mut String) {
        let (mut marked, mut done) = (String::new(), 0);
        for mention in mentions(text) {
            let Mention { span, path, lines } = &mention;
            let written = match &text[span.clone()] {
                whole if whole.contains(path) => whole.into(),
                listed => format!("{path}:{listed}"),
            };
            if self.is_meant(&mention, text) && !self.holds(&written, path, *lines) {
                let end = span.end + usize::from(text[span.end..].starts_with('`'));
                marked.extend([&text[done.min(end)..end], MARK]);
                done = end;
            }
        }
        *text = marked + &text[done..];
    }

    fn files(&self) -> &[String] {
        let list = || self.session.repo().ok()?.trees().files(&self.places.commit).ok();
        self.files.get_or_init(|| list().unwrap_or_default())
    }

    /// Tells a place from what only looks like one, such as `localhost:80`, `and/or` or `self.name`.
    fn is_meant(&self, Mention { span, path, lines }: &Mention, text: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let extension = pattern!(r"\.[A-Za-z]\w{0,9}$").find(name).map(|it| it.as_str());
        let is_known = || self.files().iter().any(|it| Path::new(it).ends_with(path));
        let is_used = |extension| self.files().iter().any(|it| it.ends_with(extension));
        let (before, after) = (&text[..span.start], &text[span.end..]);
        let is_glob = before.ends_with('*') && !before.ends_with("**");
        match (lines, extension) {
            (Some(_), Some(_)) => true,
            (Some(_), None) => {
                let is_word = name.starts_with(char::is_alphabetic);
                (path.contains('/') && is_word) || name.ends_with("file") || is_known()
            }
            (None, None) => false,
            (None, Some(extension)) if extension == name || is_glob || after.starts_with('(') => {
                false
            }
            (None, Some(extension)) if path.contains('/') => {
                !extension.contains(char::is_uppercase) || is_used(extension)
            }
            (None, Some(extension)) => {
                let is_code = before.ends_with('`') || !name.starts_with(char::is_uppercase);
                is_code && !is_known() && is_used(extension)
            }
        }
    }

    fn holds(&mut self, written: &str, path: &str, lines: Option<(usize, usize)>) -> bool {
        self.looked_up += 1;
        match self.find(path, lines) {
            Ok(place) if self.places.checked.contains(&place) => true,
            Ok(place) => {
                self.places.checked.push(place);
                true
            }
            Err(why) => {
                let (wrong, known) =
                    (Wrong { place: written.into(), why }, &mut self.places.not_found);
                if known.len() <= MOST_PLACES && !known.contains(&wrong) {
                    known.push(wrong);
                }
                false
            }
        }
    }

    fn find(&self, path: &str, lines: Option<(usize, usize)>) -> Result<Checked, String> {
        if self.looked_up > MOST_PLACES {
            return Err(format!("only {MOST_PLACES} places are looked up"));
        }
        let file = self.resolve(path.trim_start_matches("./"))?;
        let Some((first, last)) = lines else {
            return Ok(Checked { file, line: None, end_line: None, text: None });
        };
        let trees = self.session.repo().map_err(|error| error.to_string())?.trees();
        let bytes = trees.read_file(&self.places.commit, &file, FILE_BYTES);
        let bytes = bytes.map_err(|error| error.to_string())?.filter(|it| !it.contains(&0));
        let bytes = bytes.ok_or("it is not a regular file of text")?;
        let contents = String::from_utf8_lossy(&bytes);
        let contents =
            self.session.recorder.secrets.redact(contents.trim_start_matches('\u{feff}'));
        let count = contents.lines().count();
        let line = first.checked_sub(1).and_then(|index| contents.lines().nth(index));
        let line = line.filter(|_| (first..=count).contains(&last));
        let line = line.ok_or_else(|| format!("the file has {}", text::count(count, "line")))?;
        let text = Some(line.chars().take(LINE_CHARS).collect());
        Ok(Checked { file, line: Some(first), end_line: (last > first).then_some(last), text })
    }

    /// The whole path. The end of one will do, if it fits no other.
    fn resolve(&self, path: &str) -> Result<String, &'static str> {
        if path.starts_with(['/', '~']) || path.split('/').any(|part| part == "..") {
            return Err("it is outside the repository");
        }
        let readable = || self.files().iter().filter(|file| self.scope.may_read(file));
        if readable().any(|file| Path::new(file).starts_with(path)) && !path.is_empty() {
            return Ok(path.into());
        }
        let mut fitting = readable().filter(|file| Path::new(file).ends_with(path));
        match (fitting.next(), fitting.next()) {
            (Some(file), None) if !path.is_empty() => Ok(file.clone()),
            (Some(_), _) => Err("several files have that name"),
            (None, _) => Err("there is no such file"),
        }
    }
}

/// All that may be a place: `a.rs`, `a.rs:1`, `a.rs:1-2`, `a.rs#L1`, `a.rs (line 1)`, `line 1 of a.rs`.
fn mentions(text: &str) -> Vec<Mention<'_>> {
    let form = pattern!(
        r"(?xi) \b[a-z][a-z0-9+]*://\S+
        | `(?<spaced>[^`\s:]*[/][^`:\n]*\ [^`:\n]*\.\w+ | [^`\s:]+\ [^`\s:]+\.\w+):(?<at>[0-9]+)(?:[-–](?<to>[0-9]+))?`
        | (?:\blines?\ (?<early>[0-9]+)(?:(?:[-–]|\ to\ )(?<early_end>[0-9]+))?
             (?<others>(?:(?:,\ ?|,?\ and\ )[0-9]+(?:[-–][0-9]+)?)*)\ (?:of|in)\ `?)?
          (?<path>(?:[\w@~+./\\-] | \[[\w.]+\][./] | \([\w.]+\)/)*[\w+])
          (?: (?:`?: | \#L | `?,?\ (?:\(|(?:at|on)\ )?lines?\ ) (?<first>[0-9]+)
              (?:(?:[-–]L?|\ to\ )(?<last>[0-9]+) | :[0-9]+)? )?"
    );
    let mention = |found: regex::Captures<'_>| {
        let number = |name| Some(found.name(name)?.as_str().parse().unwrap_or(usize::MAX));
        let lines = [("at", "to"), ("first", "last"), ("early", "early_end")]
            .into_iter()
            .find_map(|(first, last)| number(first).map(|it| (it, number(last).unwrap_or(it))));
        let (whole, spaced) = (found.get_match().range(), found.name("spaced"));
        let path = spaced.or(found.name("path"))?.range();
        let span = spaced.map_or(whole.clone(), |_| whole.start + 1..whole.end - 1);
        Some(Mention { span, path: &text[path], lines })
    };
    let (mut all, mut from) = (Vec::new(), 0);
    while let Some(found) = form.captures_at(text, from) {
        from = found.get_match().end();
        // In `see line 7 of a.rs`, the line is not that of `see`.
        let word = found.name("path").filter(|it| !it.as_str().contains(['.', '/']));
        let leads_on =
            pattern!(r"^(?:(?:, ?|,? and )[0-9][0-9–-]*)* (?:of|in) ").is_match(&text[from..]);
        match word.filter(|word| leads_on && text[word.end()..from].contains(' ')) {
            Some(word) => from = word.end(),
            None => {
                let others = found.name("others").map(|it| it.range());
                let Some(first) = mention(found) else { continue };
                let (path, has_lines) = (first.path, first.lines.is_some());
                all.extend(
                    others.into_iter().flat_map(|at| further(&text[..at.end], at.start, path)),
                );
                all.push(first);
                for next in further(text, from, path).into_iter().filter(|_| has_lines) {
                    from = next.span.end;
                    all.push(next);
                }
            }
        }
    }
    all
}

/// The lines that go on a list at `from`, as in `a.rs:1, 5 and 7-9`.
fn further<'t>(text: &str, mut from: usize, path: &'t str) -> Vec<Mention<'t>> {
    let item = pattern!(r"^(?:, ?|,? and )(?<span>(?<first>[0-9]+)(?:[-–](?<last>[0-9]+))?)");
    // Not a count, as in `a.rs:1, 500 errors`.
    let ends = pattern!(r"^(?:$|[,;:)`\n]|\.(?:$|\s)| (?:and|are|in|of|both|all)\b)");
    let mut all = Vec::new();
    while let Some(found) = item.captures(&text[from..])
        && let Some(span) = found.name("span").map(|it| from + it.start()..from + it.end())
        && ends.is_match(&text[span.end..])
    {
        let number = |name| Some(found.name(name)?.as_str().parse().unwrap_or(usize::MAX));
        let lines = number("first").map(|first| (first, number("last").unwrap_or(first)));
        from = span.end;
        all.push(Mention { span, path, lines });
    }
    all
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))?;
        self.end_line.iter().try_for_each(|line| write!(f, "-{line}"))?;
        self.text.iter().try_for_each(|text| write!(f, ": {}", text.trim()))
    }
}

impl fmt::Display for Wrong {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", text::short(&self.place, 200), self.why)
    }
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn a_place_is_read_as_people_write_it() {
        for (text, path, lines) in [
            ("See src/a.rs:12.", "src/a.rs", (12, 12)),
            ("(**`./a.rs:3-5`**)", "./a.rs", (3, 5)),
            ("a.rs:3:14: error", "a.rs", (3, 3)),
            ("[it](src/a.rs#L3-L4)", "src/a.rs", (3, 4)),
            ("in `a.rs`, lines 3 to 4", "a.rs", (3, 4)),
            ("in a.rs (line 3)", "a.rs", (3, 3)),
            ("On line 7 of `src/é.rs`.", "src/é.rs", (7, 7)),
            ("Makefile:3 in short", "Makefile", (3, 3)),
            ("at `docs/my old notes.md:2`", "docs/my old notes.md", (2, 2)),
            ("app/(shop)/[id]/page.tsx:9", "app/(shop)/[id]/page.tsx", (9, 9)),
            ("../x.rs:99999999999999999999999", "../x.rs", (usize::MAX, usize::MAX)),
        ] {
            let found = mentions(text).into_iter().filter_map(|it| Some((it.path, it.lines?)));
            assert_eq!(Vec::from_iter(found), [(path, lines)], "{text}");
        }
        assert_eq!(mentions("http://a.example:80/b.rs:1"), []);
    }

    #[test]
    fn each_line_of_a_list_is_a_place() {
        for (text, lines) in [
            ("a.rs:10,77", &[10, 77][..]),
            ("`a.rs:10, 20-22, 88`.", &[10, 20, 88]),
            ("a.rs, lines 10 and 55.", &[10, 55]),
            ("See lines 10, 12 and 55 of a.rs", &[12, 55, 10]),
            ("At a.rs:10, 500 errors are caught", &[10]),
        ] {
            let found = mentions(text).into_iter().filter(|it| it.path == "a.rs");
            assert_eq!(Vec::from_iter(found.map(|it| it.lines.unwrap().0)), lines, "{text}");
        }
    }
}
