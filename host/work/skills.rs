//! Agent Skills: folders with a `SKILL.md`, in the user's home and in one commit of the repository.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::guidance::beside;
use crate::{
    error::Result,
    events::{Document, Fault},
    files,
    git::Repo,
    pattern::pattern,
    runtime::Scope,
    text,
};

/// Of two skills with one name, that in the earlier folder counts.
const FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];
const MAIN_FILE: &str = "SKILL.md";
const MOST_SKILLS: usize = 100;
const MOST_FILES: usize = 200;
const MOST_BYTES: usize = 1 << 20;
const DESCRIPTION_CHARS: usize = 1_024;

#[derive(Default)]
pub struct Skills {
    all: BTreeMap<String, Skill>,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

struct Skill {
    description: String,
    place: Place,
}

enum Place {
    Committed { repo: Repo, commit: String, folder: String, files: Vec<String> },
    Home(PathBuf),
}

/// `allowed-tools` is not read: a skill grants nothing.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Header {
    name: String,
    description: String,
    disable_model_invocation: bool,
}

impl Skills {
    /// The repository's win over the user's.
    pub fn find(repo: Option<&Repo>, commit: &str, home: Option<&Path>) -> Result<Self> {
        let mut skills = Self::default();
        if let Some(repo) = repo {
            let paths = repo.trees().files(commit)?;
            for folder in committed(repo, commit, &paths)? {
                let inside =
                    paths.iter().filter_map(|it| it.strip_prefix(&folder)?.strip_prefix('/'));
                let (repo, commit, files) =
                    (repo.clone(), commit.into(), inside.map(Into::into).collect());
                skills.add(&folder.clone(), Place::Committed { repo, commit, folder, files });
            }
        }
        for (home, above) in home.into_iter().flat_map(|home| FOLDERS.map(|it| (home, it))) {
            let entries = fs::read_dir(home.join(above)).into_iter().flatten().flatten();
            let mut folders = Vec::from_iter(entries.map(|entry| entry.path()));
            folders.sort();
            for folder in folders.into_iter().filter(|folder| folder.is_dir()) {
                let name = folder.file_name().unwrap_or_default().to_string_lossy();
                if !name.starts_with('.') {
                    skills.add(&format!("~/{above}/{name}"), Place::Home(folder.clone()));
                }
            }
        }
        Ok(skills)
    }

    fn add(&mut self, folder: &str, place: Place) {
        let header = place.read(MAIN_FILE).and_then(|text| header(&text));
        let why = match header {
            Ok(Header { disable_model_invocation: true, .. }) => return,
            Ok(_) if self.all.len() >= MOST_SKILLS => {
                return self
                    .notes
                    .push(format!("Agents get the first {MOST_SKILLS} skills, and no others."));
            }
            Ok(Header { name, description, .. }) if !description.trim().is_empty() => {
                let is_fit = pattern!(r"^[\w.-]{1,64}$").is_match(&name);
                let name = if is_fit {
                    name
                } else {
                    text::short(folder.rsplit('/').next().unwrap_or(folder), 64)
                };
                let description = Vec::from_iter(description.split_whitespace()).join(" ");
                let description = text::short(&description, DESCRIPTION_CHARS);
                self.all.entry(name).or_insert(Skill { description, place });
                return;
            }
            Ok(_) => "has no `description` in its header".into(),
            Err(why) => why,
        };
        self.notes.push(format!(
            "The skill in {} was left out: its {MAIN_FILE} {why}.",
            text::line(folder)
        ));
    }

    /// The names and descriptions of those that an agent may read, if there are any.
    pub fn listing(&self, reader: &Scope) -> Option<Document> {
        let shown = self.all.iter().filter(|(_, skill)| skill.place.shows(reader, MAIN_FILE));
        let text: String =
            shown.map(|(name, it)| format!("- {name}: {}\n", it.description)).collect();
        let about = "When one fits your work, load it with the `skill` tool before you begin";
        (!text.is_empty()).then(|| Document::new("skills.md", "skills", about, text))
    }

    /// Without a `file`, its instructions and the names of its other files.
    pub fn read(&self, reader: &Scope, name: &str, file: Option<&str>) -> Result<String, Fault> {
        let skill = self.all.get(name).filter(|skill| skill.place.shows(reader, MAIN_FILE));
        let place =
            &skill.ok_or_else(|| Fault::NotFound("there is no skill of that name".into()))?.place;
        let mut others = place.files();
        others.retain(|file| file != MAIN_FILE && place.shows(reader, file));
        let wanted = file.map_or(MAIN_FILE, |file| file.trim_start_matches("./"));
        if wanted != MAIN_FILE && !others.iter().any(|other| other == wanted) {
            return Err(Fault::NotFound("the skill has no such file".into()));
        }
        let text = place.read(wanted).map_err(|why| Fault::Failed(format!("the file {why}")))?;
        if wanted != MAIN_FILE || others.is_empty() {
            return Ok(text);
        }
        let runs = match place {
            Place::Committed { folder, .. } => format!("Commands find them in {folder}/."),
            Place::Home(_) => {
                "Commands cannot reach them, so copy a script before you run it.".into()
            }
        };
        Ok(format!(
            "{text}\n\nOther files of this skill, to load as `file`: {}. {runs}\n",
            others.join(", ")
        ))
    }
}

impl Place {
    fn shows(&self, reader: &Scope, file: &str) -> bool {
        match self {
            Self::Committed { folder, .. } => reader.may_read(&format!("{folder}/{file}")),
            Self::Home(_) => true,
        }
    }

    /// Of the user's, none that is hidden, ignored or a link: those may be keys.
    fn files(&self) -> Vec<String> {
        match self {
            Self::Committed { files, .. } => files.iter().take(MOST_FILES).cloned().collect(),
            Self::Home(folder) => {
                let mut walk = ignore::WalkBuilder::new(folder);
                let walk =
                    walk.parents(false).require_git(false).sort_by_file_name(Ord::cmp).build();
                let found =
                    walk.flatten().filter(|it| it.file_type().is_some_and(|it| it.is_file()));
                let name = |it: ignore::DirEntry| {
                    Some(it.path().strip_prefix(folder).ok()?.to_str()?.into())
                };
                found.filter_map(name).take(MOST_FILES).collect()
            }
        }
    }

    /// An error follows the file's name.
    fn read(&self, file: &str) -> Result<String, String> {
        let bytes = match self {
            Self::Committed { repo, commit, folder, .. } => {
                let read = repo.trees().read_file(commit, &format!("{folder}/{file}"), MOST_BYTES);
                read.map_err(|it| it.to_string())
                    .and_then(|it| it.ok_or("it is missing, or a link".into()))
            }
            Self::Home(folder) => files::read_up_to(&folder.join(file), MOST_BYTES as u64)
                .map_err(|it| it.to_string()),
        };
        let text = String::from_utf8(bytes.map_err(|cause| format!("cannot be read ({cause})"))?);
        let text = text.map_err(|_| "is not UTF-8 text")?;
        Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    }
}

/// The skills' folders in a commit. A link within it is followed, in place of a folder of skills
/// or of one skill.
fn committed(repo: &Repo, commit: &str, paths: &[String]) -> Result<Vec<String>> {
    let follow = |path: &str| -> Result<String> {
        let link = repo.trees().read_link(commit, path)?;
        Ok(link
            .and_then(|to| beside(path, to.trim_end_matches('/')))
            .unwrap_or_else(|| path.into()))
    };
    let mut folders = Vec::new();
    for above in FOLDERS {
        let above = follow(above)? + "/";
        let mut names = Vec::from_iter(
            paths.iter().filter_map(|it| it.strip_prefix(&above)?.split('/').next()),
        );
        names.dedup();
        for name in names {
            let folder = follow(&format!("{above}{name}"))?;
            let inside = format!("{folder}/");
            if paths.iter().any(|path| path.starts_with(&inside)) && !folders.contains(&folder) {
                folders.push(folder);
            }
        }
    }
    Ok(folders)
}

/// Real headers hold colons that YAML wants quoted, so a plain value is read as a block of text.
fn header(text: &str) -> Result<Header, String> {
    let head = pattern!(r"(?s)\A\s*---[ \t]*\n(.*?)\n---").captures(text).ok_or("has no header")?;
    let read = |yaml: &str| serde_saphyr::from_str::<Header>(yaml);
    let plain = pattern!(r#"(?m)^(description|argument-hint|when_to_use):[ \t]+([^\s"'|>].*)$"#);
    read(&head[1]).or_else(|_| read(&plain.replace_all(&head[1], "$1: >-\n $2"))).map_err(|cause| {
        let cause = cause.to_string();
        format!(
            "has a header that is not YAML ({})",
            text::short(cause.lines().next().unwrap_or_default(), 200)
        )
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn headers_are_read_as_people_write_them() {
        for (yaml, expected) in [
            ("description: Plain", Some("Plain")),
            ("description: \"Quoted: twice\"\nallowed-tools: [Bash]", Some("Quoted: twice")),
            ("description: Use when: asked\nname: a", Some("Use when: asked")),
            ("description: >\n  Two\n  lines\nmetadata:\n  version: 1", Some("Two lines")),
            ("argument-hint: [file] [line]\ndescription: Hinted", Some("Hinted")),
            ("name: a", Some("")),
            ("description: \"open", None),
        ] {
            let read = super::header(&format!("---\n{yaml}\n---\nBody"));
            assert_eq!(read.as_ref().ok().map(|it| it.description.trim()), expected, "{yaml}");
        }
        assert!(super::header("# No header").is_err());
    }
}
