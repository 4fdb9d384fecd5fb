//! What the repository tells coding agents: `AGENTS.md`, `CLAUDE.md`, their imports, and rules.

mod scope;

use std::collections::HashSet;

use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};

use self::scope::Scope;
use crate::{
    agents::LoadedAgent, error::Result, events::Document, git::Repo, pattern::pattern, text,
};

/// What one brief takes.
const MOST_BYTES: usize = 1 << 20;
const MOST_FILES: usize = 100;
/// How many files for other work a brief names.
const MOST_NAMED: usize = 30;
const IMPORT_DEPTH: usize = 5;

/// The files of guidance in one commit, the outermost first.
pub struct Guidance {
    repo: Repo,
    commit: String,
    files: Vec<(String, Scope)>,
}

/// A brief's guidance so far.
#[derive(Default)]
struct Chosen {
    documents: Vec<Document>,
    paths: HashSet<String>,
    texts: HashSet<String>,
    bytes: usize,
    cut: Vec<String>,
}

impl Guidance {
    pub fn find(repo: &Repo, commit: &str) -> Result<Self> {
        let mut guidance = Self { repo: repo.clone(), commit: commit.into(), files: Vec::new() };
        for path in repo.trees().files(commit)? {
            let text = || guidance.read(&path).ok().flatten().unwrap_or_default().1;
            guidance.files.extend(Scope::of(&path, text).map(|scope| (path, scope)));
        }
        guidance.files.sort_by_key(|(path, _)| path.matches('/').count());
        Ok(guidance)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Puts the guidance for work on `paths` before `documents`. An author may come to work
    /// elsewhere, so it is told of the rest. If a limit cut any, gives the words that say so.
    pub fn add_to(
        &self,
        documents: &mut Vec<Document>,
        reader: &LoadedAgent,
        paths: &[String],
    ) -> Option<String> {
        let mut chosen = Chosen::default();
        chosen.paths.extend(documents.iter().map(|document| document.name.clone()));
        let (own, others): (Vec<_>, Vec<_>) =
            self.files.iter().partition(|(_, scope)| scope.covers(paths));
        for (path, scope) in own {
            self.take(&mut chosen, reader, path, "standing", &scope.about(), 0);
        }
        let cut = std::mem::take(&mut chosen.cut);
        let others = others
            .into_iter()
            .filter(|(_, it)| reader.identity.role.may_write() || it.is_on_request());
        for (path, scope) in others.take(MOST_NAMED) {
            self.take(&mut chosen, reader, path, "reference", &scope.about(), 0);
        }
        let note = (!cut.is_empty()).then(|| {
            format!(
                "A brief takes {MOST_FILES} files or {} MiB of guidance, and imports {IMPORT_DEPTH} \
                 deep. It left out: {}.",
                MOST_BYTES >> 20,
                text::some(&cut)
            )
        });
        let about = "Guidance that you can read in the worktree";
        let told = note.clone().map(|it| Document::new("more-guidance.md", "context", about, it));
        documents.splice(..0, chosen.documents.into_iter().chain(told));
        note
    }

    /// Takes a file and what it imports, each once.
    fn take(
        &self,
        chosen: &mut Chosen,
        reader: &LoadedAgent,
        path: &str,
        kind: &str,
        about: &str,
        depth: usize,
    ) {
        // An import at the top must not pass for one of the brief's own documents, such as `task.md`.
        let name = if depth == 0 || path.contains('/') { path.into() } else { format!("./{path}") };
        if !reader.scope.may_read(path) || !chosen.paths.insert(name.clone()) {
            return;
        }
        let fits = |text: &str| {
            depth <= IMPORT_DEPTH
                && chosen.documents.len() < MOST_FILES
                && chosen.bytes + text.len() <= MOST_BYTES
        };
        let (real, text) = match self.read(path) {
            Ok(None) => return,
            Ok(Some((real, text)))
                if chosen.texts.contains(&text) || !reader.scope.may_read(&real) =>
            {
                return;
            }
            Ok(Some(file)) if fits(&file.1) => file,
            _ => return chosen.cut.push(path.into()),
        };
        chosen.bytes += text.len();
        chosen.texts.insert(text.clone());
        chosen.documents.push(Document::new(&name, kind, about, text.clone()));
        for import in imports(&text).iter().filter_map(|import| beside(&real, import)) {
            self.take(chosen, reader, &import, kind, &format!("Imported by {path}"), depth + 1);
        }
    }

    /// A text file's real path and its text. One link is followed, within the commit.
    fn read(&self, path: &str) -> Result<Option<(String, String)>> {
        let trees = self.repo.trees();
        let target = trees.read_link(&self.commit, path)?.and_then(|link| beside(path, &link));
        let real = target.unwrap_or_else(|| path.into());
        let bytes = trees.read_file(&self.commit, &real, MOST_BYTES)?;
        Ok(bytes.filter(|bytes| !bytes.contains(&0)).map(|bytes| {
            let text = String::from_utf8_lossy(&bytes);
            (real, text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
        }))
    }
}

/// The paths after an `@`, outside code.
fn imports(text: &str) -> Vec<String> {
    let (mut found, mut is_code) = (Vec::new(), false);
    for event in TextMergeStream::new(Parser::new(text)) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(prose) if !is_code => {
                let paths = pattern!(r"(?:^|[\s(])@(\S*[^\s.,;:!?)])").captures_iter(&prose);
                found.extend(paths.map(|path| path[1].to_owned()));
            }
            _ => {}
        }
    }
    found
}

/// Where `relative` leads from the folder of `file`, if that is inside the repository.
pub(super) fn beside(file: &str, relative: &str) -> Option<String> {
    let mut parts: Vec<_> = file.split('/').collect();
    parts.pop();
    for part in relative.split('/') {
        match part {
            "" | "~" => return None,
            "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}
