//! The user's files: sound ones are read, and any other is named while the rest go on.

use super::{
    pdf::{Pdf, paragraph, scan},
    *,
};
use crate::world::assert_has;

const PAGE: &str = "BT /F 18 Tf 72 720 Td (2 Eviction) Tj /F 10 Tf 0 -30 Td \
    (A cache must choose what to forget, and that choice is called evic-) Tj 0 -12 Td \
    (tion by those who build such things, of up to 2) Tj /F 7 Tf 4 Ts (32) Tj /F 10 Tf 0 Ts ( keys.) Tj ET";

#[test]
fn a_scanned_broken_or_hostile_file_is_named_and_the_rest_go_on() {
    let world = World::new();
    let sound = Pdf::of(&["", "BT /Missing 10 Tf (Lost) Tj ET", PAGE, "BT (Cut short"]).bytes();
    let doubling = [vec!["/X Do /X Do"; 30], vec![""]].concat();
    let drawing = |forms| Pdf::of(&["/X Do"]).with_forms(forms).bytes();
    let font =
        "/Type0 /Encoding /Identity-H /DescendantFonts [<< /Subtype /CIDFontType2 >>]".into();
    let nameless = Pdf { font, ..Pdf::of(&[&paragraph(NOTES)]) }.bytes();
    let bad = [
        ("scan.pdf", scan(), "it has next to no text, as with a scan"),
        ("cut.pdf", sound[..sound.len() / 3].into(), "it is damaged"),
        ("page.pdf", b"<html>Not found</html>".into(), "it is damaged, or not a PDF"),
        ("circle.pdf", drawing(&["/X Do"]), "it is damaged"),
        ("nameless.pdf", nameless, "its fonts do not say which letters"),
        ("endless.pdf", drawing(&doubling), "reading it took more than 2 s"),
        ("latin.txt", b"caf\xe9".into(), "it is not UTF-8"),
        ("slides.pptx", b"PK".into(), "it is not named as a PDF"),
    ];
    world.write("papers/sound.pdf", &sound);
    for (name, bytes, _) in &bad {
        world.write(&format!("papers/{name}"), bytes);
    }
    assert!(world.program("mkfifo").arg("papers/pipe.pdf").status().unwrap().success());
    std::fs::write(world.outside().join("private.md"), NOTES).unwrap();
    std::os::unix::fs::symlink("../../private.md", world.repo.join("papers/link.md")).unwrap();

    world
        .run("research eviction --iter r --offline --papers papers --limit input_seconds=2")
        .exits(0);
    let report = written(&world, "report.md");
    assert_has(
        &report,
        "(page 3, “2 Eviction”)\n  > A cache must choose what to forget, and that choice is called eviction by",
    );
    assert_has(&report, "papers/sound.pdf (in part) was not read: these pages are damaged: 2, 4.");
    assert_has(&report, "of up to 2^32 keys.");
    assert_has(&report, "papers/pipe.pdf was not read");
    assert_has(
        &report,
        "papers/link.md was not read: it is a link that leads out of the repository",
    );
    for (name, _, why) in bad {
        assert_has(&report, &format!("papers/{name} was not read: {why}"));
    }
    assert_has(&world.journal("r"), "papers/scan.pdf was not read");
}

/// What the seal refuses is tested beside it.
#[cfg(target_os = "linux")]
#[test]
fn the_reader_is_sealed_before_it_is_given_a_file() {
    use std::{io::Write, os::unix::process::CommandExt, process::Stdio};

    let filters = |process: &str| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        let count = status.lines().find_map(|line| line.strip_prefix("Seccomp_filters:"));
        count.unwrap().trim().parse::<u32>().unwrap()
    };
    let mut reader = World::empty().command("60 512");
    reader.arg0("triumvir-pdf-reader").current_dir("/").stdin(Stdio::piped());
    let mut reader = reader.stdout(Stdio::piped()).spawn().unwrap();
    let id = reader.id().to_string();
    crate::world::wait_for("the seal", || filters(&id) > filters("self"));
    reader.stdin.take().unwrap().write_all(&Pdf::of(&[PAGE]).bytes()).unwrap();
    let output = reader.wait_with_output().unwrap().stdout;
    assert_has(&String::from_utf8(output).unwrap(), "A cache must choose");
}
