//! `[project]`: the repository's commands and folders.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::Subject;
use crate::{ecosystems, text::is_hidden};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Project {
    pub base: Option<String>,
    #[serde(deserialize_with = "command")]
    pub setup: Option<String>,
    #[serde(deserialize_with = "command")]
    pub test: Option<String>,
    /// Where `test` writes its JUnit reports: a path or a glob.
    pub junit: Option<Inside>,
    #[schemars(with = "Vec<String>")]
    pub test_paths: Globs,
    /// Beyond the built-in ones.
    #[schemars(with = "Vec<String>")]
    pub protected_paths: Globs,
    pub journals: Inside,
    pub stats: Inside,
    pub design: Inside,
    /// Untracked files to copy from the checkout into each worktree.
    pub copy: Vec<String>,
    /// The template for commit subjects, such as `{type}: {title_lower}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<Subject>,
    /// How many tasks are worked on at once, unless `--jobs` or a workflow says.
    #[serde(skip_serializing)]
    pub jobs: Option<usize>,
}

impl Default for Project {
    fn default() -> Self {
        Self {
            base: None,
            setup: None,
            test: None,
            junit: None,
            test_paths: Globs::built_in(&ecosystems::test_paths()),
            protected_paths: Globs::built_in(&[]),
            journals: Inside("docs/journals".into()),
            stats: Inside("bench/orchestrator-stats".into()),
            design: Inside("docs/DESIGN.md".into()),
            copy: Vec::new(),
            subject: None,
            jobs: None,
        }
    }
}

impl Project {
    /// Whether `path` is among the records, which only the host writes.
    pub fn is_record(&self, path: &str) -> bool {
        [&self.journals, &self.stats].iter().any(|folder| {
            let (folder, path) = (folder.to_lowercase() + "/", path.to_lowercase() + "/");
            // A file in place of a parent folder would keep the records from being written.
            path.starts_with(&folder) || folder.starts_with(&path)
        })
    }
}

/// An empty command is none.
fn command<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.filter(|command| !command.trim().is_empty()))
}

/// A path below the repository's root and outside `.git`, in its simplest spelling.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
pub struct Inside(String);

impl TryFrom<String> for Inside {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let escapes = |part: &&str| *part == ".." || part.eq_ignore_ascii_case(".git");
        let odd = |c: char| c == '\\' || is_hidden(c);
        if parts.is_empty()
            || path.starts_with('/')
            || parts.iter().any(escapes)
            || path.contains(odd)
        {
            return Err(format!(
                "{path:?} must be a relative path with `/`, inside the repository and outside .git"
            ));
        }
        Ok(Self(parts.join("/")))
    }
}

impl std::ops::Deref for Inside {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Globs over paths from the repository's root. `*` stays within a folder and `**` does not.
#[derive(Debug, Clone)]
pub struct Globs {
    patterns: Vec<String>,
    /// Compiled on first use: most commands match nothing.
    set: std::sync::OnceLock<GlobSet>,
}

impl Globs {
    pub fn new(patterns: Vec<String>) -> Result<Self, String> {
        let set = compile(&patterns).map_err(|cause| cause.to_string())?;
        Ok(Self { patterns, set: set.into() })
    }

    pub fn built_in(patterns: &[&str]) -> Self {
        Self { patterns: patterns.iter().map(|&glob| glob.into()).collect(), set: <_>::default() }
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn matches(&self, path: &str) -> bool {
        self.set.get_or_init(|| compile(&self.patterns).expect("built-in globs")).is_match(path)
    }
}

fn compile(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let pattern = pattern.trim_start_matches("./");
        let whole = if pattern.ends_with('/') { format!("{pattern}**") } else { pattern.into() };
        set.add(GlobBuilder::new(&whole).literal_separator(true).build()?);
    }
    set.build()
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl Eq for Globs {}

impl Serialize for Globs {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.patterns.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Globs {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::new(Vec::deserialize(from)?).map_err(de::Error::custom)
    }
}
