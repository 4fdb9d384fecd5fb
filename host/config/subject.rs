//! `project.subject`: the template for the first line of the host's commits.

use serde::{Deserialize, Serialize};

use crate::{pattern::pattern, text};

const PLACEHOLDERS: [&str; 6] = ["{id}", "{iter}", "{task}", "{type}", "{title}", "{title_lower}"];
const USUAL: &str = "iter {id}: {title}";
const CONVENTIONAL: &str = "{type}: {title_lower}";
const TYPED: &str =
    r"^(?:build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\(.+\))?!?: ";
/// The common rules for subjects all allow this many characters.
const MOST_CHARS: usize = 72;
const FEWEST_TITLE_CHARS: usize = 20;
/// A shorter history shows no habit.
const FEWEST_COMMITS: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
pub struct Subject(String);

/// What a commit is for, in the words of Conventional Commits.
#[derive(Debug, Clone, Copy)]
pub enum CommitType {
    Feat,
    Fix,
    Test,
    Docs,
    Chore,
}

/// The facts that a subject is made of.
#[derive(Clone, Copy)]
pub struct About<'a> {
    pub iter: &'a str,
    /// The host's own records belong to none.
    pub task: Option<&'a str>,
    pub kind: CommitType,
    pub title: &'a str,
}

impl TryFrom<String> for Subject {
    type Error = String;

    fn try_from(template: String) -> Result<Self, String> {
        let mut used = pattern!(r"\{[^{}]*\}").find_iter(&template).map(|it| it.as_str());
        if let Some(unknown) = used.find(|it| !PLACEHOLDERS.contains(it)) {
            return Err(format!("{unknown:?} is none of {}", PLACEHOLDERS.join(", ")));
        }
        if !template.contains("{title") || template.contains(text::is_hidden) {
            return Err("a subject must be one line, with {title} or {title_lower} in it".into());
        }
        Ok(Self(template))
    }
}

impl Subject {
    pub fn conventional() -> Self {
        Self(CONVENTIONAL.into())
    }

    /// The title alone.
    pub fn plain(is_lower: bool) -> Self {
        Self(if is_lower { "{title_lower}" } else { "{title}" }.into())
    }

    /// Whether a title has its type already.
    pub fn is_typed(title: &str) -> bool {
        pattern!(TYPED).is_match(title)
    }

    pub fn is_by_a_person(subject: &str) -> bool {
        !pattern!(r"^(?:Merge|Revert|Bump|iter) ").is_match(subject)
    }

    /// An inferred template, as far as `iter` can fill it: an id is no scope, and seldom a ticket.
    pub fn suiting(self, iter: &str) -> Option<Self> {
        match self.0.starts_with("{type}") {
            true => Some(Self::conventional()),
            false => pattern!(r"^[A-Z][A-Z0-9]+-\d+$").is_match(iter).then_some(self),
        }
    }

    /// The template that fits these earlier subjects, and the text of what checks new ones.
    pub fn infer(subjects: &[&str], rules: &str) -> Option<Self> {
        let subjects: Vec<_> = subjects.iter().filter(|it| Self::is_by_a_person(it)).collect();
        let reaches = |percent: usize, form: &regex::Regex| {
            let fitting = subjects.iter().filter(|it| form.is_match(it)).count();
            subjects.len() >= FEWEST_COMMITS && fitting * 100 >= subjects.len() * percent
        };
        let asks_for_types = pattern!(
            r"(?i)commitlint|conventional|commitizen|\bcz check|\bcog verify|\bfeat\|\w|\w\|feat\b"
        );
        let typed = pattern!(TYPED);
        let template = if reaches(90, pattern!(r"^[a-z]+\(.+\)!?: ")) {
            "{type}({iter}): {title_lower}"
        } else if asks_for_types.is_match(rules) || reaches(60, typed) {
            CONVENTIONAL
        } else if reaches(60, pattern!(r"^\[[A-Z][A-Z0-9]+-\d+\] ")) {
            "[{iter}] {title}"
        } else if reaches(60, pattern!(r"^[A-Z][A-Z0-9]+-\d+: ")) {
            "{iter}: {title}"
        } else if reaches(60, pattern!(r"^[A-Z][A-Z0-9]+-\d+ ")) {
            "{iter} {title}"
        } else {
            return None;
        };
        Some(Self(template.into()))
    }

    /// The line of configuration that chooses it.
    pub fn setting(&self) -> String {
        format!("subject = {}", toml::Value::from(self.0.as_str()))
    }
}

impl About<'_> {
    /// Under a template, the title loses a final full stop and is cut to fit.
    pub fn subject(self, template: Option<&Subject>) -> String {
        let Some(Subject(template)) = template else {
            return self.fill(USUAL, &text::short(self.title, 200));
        };
        let room = MOST_CHARS.saturating_sub(self.fill(template, "").chars().count());
        let title = self.title.trim_end().trim_end_matches('.');
        text::line(&self.fill(template, &text::short(title, room.max(FEWEST_TITLE_CHARS))))
    }

    fn fill(self, template: &str, title: &str) -> String {
        let task = self.task.map(|task| text::short(task, 40));
        let value = |found: &regex::Captures| match (&found[0], &task) {
            ("{id}", Some(task)) => format!("{}.{task}", self.iter),
            ("{id}" | "{iter}", _) => self.iter.into(),
            ("{task}", _) => task.clone().unwrap_or("0".into()),
            ("{type}", _) => format!("{:?}", self.kind).to_lowercase(),
            ("{title_lower}", _) => {
                let (first, rest) = title.split_at(title.find(' ').unwrap_or(title.len()));
                first.to_lowercase() + rest
            }
            _ => title.into(),
        };
        pattern!(r"\{\w+\}").replace_all(template, value).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subject(template: &str, title: &str) -> String {
        let about = About { iter: "lids", task: Some("2"), kind: CommitType::Feat, title };
        about.subject(Some(&Subject::try_from(template.to_owned()).unwrap()))
    }

    #[test]
    fn a_title_stays_text_and_fits() {
        assert_eq!(subject(CONVENTIONAL, "Add {iter} to API."), "feat: add {iter} to API");
        assert_eq!(subject("[{iter}] {title} ({task})", "A\nb"), "[lids] A b (2)");
        assert_eq!(subject(USUAL, &"é".repeat(99)).chars().count(), MOST_CHARS);
    }

    #[test]
    fn a_bad_template_is_refused() {
        for bad in ["{titel}", "fixed", "{title}\nmore", "{title} {}"] {
            assert!(Subject::try_from(bad.to_owned()).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_habit_is_read_from_the_history_or_the_rules() {
        let infer = |subjects: &str, rules| {
            Subject::infer(&Vec::from_iter(subjects.split(',')), rules).map(|it| it.0)
        };
        for (subjects, rules, template) in [
            ("Start", "npx commitlint --edit", Some(CONVENTIONAL)),
            ("Start", "grep -E '^(feat|fix): '", Some(CONVENTIONAL)),
            ("fix: a,Merge b,Merge c,feat(x)!: d,Start", "", Some(CONVENTIONAL)),
            ("fix(a): a,ci(b): b,feat(c): c", "", Some("{type}({iter}): {title_lower}")),
            ("[AB-1] a,[AB-2] b,Start", "", Some("[{iter}] {title}")),
            ("fix: a", "", None),
            ("Add a,net: mend b,fix: c", "test -s $1", None),
        ] {
            assert_eq!(infer(subjects, rules).as_deref(), template, "{subjects}");
        }
    }
}
