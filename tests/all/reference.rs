//! What is generated from the help text and the settings, and the links between the docs.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::world::{Ran, World, assert_has};

#[test]
fn the_committed_reference_is_current_and_each_command_has_a_man_page() {
    let world = World::empty();
    world.run("reference out").exits(0);
    let made = |name: &str| fs::read_to_string(world.repo.join("out").join(name)).unwrap();
    for (folder, name) in [("docs/reference", "commands.md"), ("docs", "triumvir.schema.json")] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join(name);
        let committed = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
        assert!(committed == made(name), "{folder}/{name} is stale: run `cargo xtask docs`");
    }
    assert_has(&made("man/triumvir.1"), r"triumvir\-review(1)");
    assert_has(&made("man/triumvir-plugin-install.1"), r"\-\-yes");
}

#[test]
fn bash_completes_a_flag() {
    let world = World::empty();
    let script = world.run("completions bash").exits(0).out
        + "COMP_WORDS=(triumvir review --fail); COMP_CWORD=2\n\
           _triumvir triumvir --fail review; echo $COMPREPLY";
    world.write("try.bash", script);
    Ran::from(world.program("bash").arg("try.bash").output().unwrap()).says("--fail-on");
}

/// A Markdown page's relative links, and the anchors that GitHub gives its headings.
fn links_and_anchors(page: &Path) -> (Vec<String>, Vec<String>) {
    let text = fs::read_to_string(page).unwrap();
    let (mut links, mut anchors, mut words) = (Vec::new(), Vec::new(), String::new());
    for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                links.push(dest_url.to_string());
            }
            Event::Start(Tag::Heading { .. }) => words.clear(),
            Event::Text(part) | Event::Code(part) => words.push_str(&part),
            Event::End(TagEnd::Heading(_)) => {
                words.retain(|it| it.is_alphanumeric() || " -_".contains(it));
                anchors.push(words.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    links.retain(|link| !link.contains(':'));
    (links, anchors)
}

/// The Markdown pages directly in a folder of the repository.
fn pages(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

#[test]
fn every_link_in_the_docs_resolves() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let examples = fs::read_dir(root.join("docs/plugins")).unwrap();
    let mut all: Vec<_> = examples.map(|entry| entry.unwrap().path().join("README.md")).collect();
    all.retain(|page| page.exists());
    all.extend([root.join("README.md"), root.join("journals/README.md")]);
    all.extend([pages("docs"), pages("docs/reference")].concat());

    let mut broken = Vec::new();
    for page in all {
        for link in links_and_anchors(&page).0 {
            let (file, anchor) = link.split_once('#').unwrap_or((link.as_str(), ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || links_and_anchors(&target).1.iter().any(|it| it == anchor);
            let resolves = target.exists() && (anchor.is_empty() || has_anchor());
            if !resolves {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "these links lead nowhere: {broken:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let index = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/README.md");
    let (links, _) = links_and_anchors(&index);
    let mut unlisted = [pages("docs"), pages("docs/reference")].concat();
    unlisted.retain(|page| !links.iter().any(|link| index.with_file_name(link) == *page));
    assert_eq!(unlisted, [index], "link to each page from docs/README.md");
}
