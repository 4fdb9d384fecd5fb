//! The project's documents that every agent is given.

use crate::{config::Project, events::Document, git::Repo};

const STANDING_BYTES: usize = 1 << 20;

const RECENT_JOURNALS: usize = 3;

/// The standing reading list, as it is at `commit`.
pub fn standing(repo: &Repo, commit: &str, project: &Project) -> Vec<Document> {
    let read = |path: &str, about: &str| {
        let bytes = repo.trees().read_file(commit, path, STANDING_BYTES).ok()??;
        Some((
            Document::new(path, "standing", about, String::from_utf8_lossy(&bytes).into_owned()),
            bytes,
        ))
    };
    let guidance = ["AGENTS.md", "CLAUDE.md"]
        .iter()
        .filter_map(|path| read(path, "How to work in this project"));
    let mut documents: Vec<_> = guidance.collect();
    documents.dedup_by(|a, b| a.1 == b.1);
    let designs = [&*project.design, "DESIGN.md", "docs/design.md"];
    documents
        .extend(designs.iter().find_map(|path| read(path, "The design, whose invariants hold")));

    let folder = &*project.journals;
    if let Some(index) = read(&format!("{folder}/INDEX.md"), "The list of earlier iterations") {
        let listing = String::from_utf8_lossy(&index.1).into_owned();
        let names = listing
            .lines()
            .rev()
            .filter_map(|line| line.rsplit_once('→'))
            .map(|(_, name)| name.trim());
        let journals = names.filter(|name| !name.contains("..")).take(RECENT_JOURNALS);
        documents.push(index);
        documents.extend(
            journals.filter_map(|name| {
                read(&format!("{folder}/{name}"), "A recent iteration's journal")
            }),
        );
    }
    documents.into_iter().map(|(document, _)| document).collect()
}
