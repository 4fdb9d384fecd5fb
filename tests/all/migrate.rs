//! `journal migrate`.

use std::fs;

use crate::world::{World, assert_has};

const JOURNAL: &str = "# Journal\r\n\r\n## Day 1\r\n\r\nBegan JOURNAL.md. Ünïcode.";

fn read(world: &World, path: &str) -> String {
    fs::read_to_string(world.repo.join(path)).unwrap()
}

fn with_journal() -> World {
    let world = World::new();
    world.write("docs/JOURNAL.md", JOURNAL).write("CLAUDE.md", "Read docs/JOURNAL.md tail.\n");
    world.write("docs/DESIGN.md", "[log](JOURNAL.md)\n").write("tail.sh", "tail docs/JOURNAL.md\n");
    world.commit("Journal");
    world
}

#[test]
fn one_commit_archives_indexes_and_redirects_and_a_second_run_does_nothing() {
    let world = with_journal();
    world.write("staged", "").git("add staged");
    world.write("tests/base.t", "edited").write("notes.md", "JOURNAL.md");
    let (before, dirty) = (world.git("rev-parse HEAD"), world.git("status --short"));

    world.run("journal migrate").exits(0).says("Mentions left: tail.sh");
    assert_eq!(
        (world.git("rev-parse HEAD^"), world.git("status --short")),
        (before, dirty.clone())
    );
    assert_eq!(
        world.git("show --format= --name-status --no-renames"),
        "M\tCLAUDE.md\nM\tdocs/DESIGN.md\nD\tdocs/JOURNAL.md\nA\tdocs/journal-archive.md\n\
         A\tdocs/journals/INDEX.md"
    );
    let archive = read(&world, "docs/journal-archive.md");
    assert!(archive.starts_with("> **Status:** archived 2"), "{archive}");
    assert!(archive.ends_with(&format!("that date.\r\n\r\n{JOURNAL}")), "{archive}");
    assert_has(&read(&world, "docs/journals/INDEX.md"), "(../journal-archive.md)\n");
    assert_has(&read(&world, "CLAUDE.md"), "Read docs/journals/INDEX.md and the latest 1–3 files");
    assert_has(&read(&world, "CLAUDE.md"), "`docs/journal-archive.md` is the record");
    assert_eq!(read(&world, "docs/DESIGN.md"), "[log](journals/INDEX.md)\n");

    let after = world.git("rev-parse HEAD");
    world.run("journal migrate").exits(0).says("Already migrated");
    world.run("journal migrate docs/JOURNAL.md").exits(0).says("Already migrated");
    assert_eq!((world.git("rev-parse HEAD"), world.git("status --short")), (after, dirty));
}

#[test]
fn uncommitted_entries_and_unreadable_journals_are_refused() {
    World::new().run("journal migrate").exits(2).says("no committed docs/JOURNAL.md");
    let world = with_journal();
    let before = world.git("rev-parse HEAD");
    world.write("docs/JOURNAL.md", "New entry");
    world.run("journal migrate").exits(3).says("would be overwritten: docs/JOURNAL.md");
    assert_eq!(world.git("rev-parse HEAD"), before);
    assert_eq!(read(&world, "docs/JOURNAL.md"), "New entry");
    world.write("docs/JOURNAL.md", b"\xff\xfeJ\0").commit("UTF-16");
    world.run("journal migrate").exits(2).says("UTF-16");
}
