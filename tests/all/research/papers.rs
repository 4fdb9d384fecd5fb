//! The offline pipeline on real PDFs, from Debian's documentation packages.

use std::{env, fs, path::Path, process::Command};

use super::*;
use crate::world::assert_has;

fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}");
    output.stdout
}

fn letters(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphabetic).collect()
}

#[test]
#[ignore = "needs Debian's PDFs, pdftotext and qpdf: cargo xtask papers"]
fn passages_are_found_and_another_reader_sees_them_on_the_same_page() {
    let world = World::new();
    for path in env::split_paths(&env::var_os("PAPERS").unwrap()) {
        let package = path.parent().and_then(Path::file_name).unwrap().display();
        world.write(
            &format!("papers/{package}.pdf"),
            output(Command::new("gzip").arg("-dcf").arg(&path)),
        );
    }
    let rewrite = |name: &str, how: &str| {
        let (from, to) = ("papers/shared-mime-info.pdf", format!("papers/{name}.pdf"));
        output(world.program("qpdf").args(shlex::split(how).unwrap()).args([from, &to]));
    };
    rewrite("locked", "--encrypt secret owner 256 --");
    // Each reads as the original does, and so is a copy of it.
    let copies = [
        ("mime-aes", "--encrypt '' owner 256 -- --object-streams=generate"),
        ("mime-linear", "--linearize --object-streams=disable"),
        ("mime-rc4", "--allow-weak-crypto --encrypt '' owner 128 --use-aes=n --"),
        ("mime-turned", "--rotate=90 --flatten-rotation"),
    ];
    copies.iter().for_each(|(name, how)| rewrite(name, how));
    let whole = fs::read(world.repo.join("papers/bzip2.pdf")).unwrap();
    world.write("papers/cut.pdf", &whole[..whole.len() / 2]).write("papers/scan.pdf", pdf::scan());
    world.run("research 'How do CRCs detect errors?' --iter r --offline --papers papers").exits(0);
    let report = written(&world, "report.md");
    println!("{report}");
    assert_has(&report, "### S1. Everything we know about CRC");
    assert_has(&report, "papers/cut.pdf was not read");
    assert_has(&report, "papers/scan.pdf was not read");
    assert_has(&report, "papers/locked.pdf was not read: it is encrypted");
    assert_eq!(report.matches("was not read").count(), 3);
    assert_has(&report, "From 6 sources");

    let mut checked = 0;
    let (sources, _) = report.split_once("\n## Concepts").unwrap();
    for part in sources.split("\n### S").skip(1) {
        let file = part.lines().nth(2).unwrap();
        for claim in part.split("\n- **C").skip(1) {
            let page = claim.split_once("(page ").unwrap().1.split([',', ')']).next().unwrap();
            let seen = output(
                world.program("pdftotext").args(["-raw", "-f", page, "-l", page, file, "-"]),
            );
            let seen = String::from_utf8_lossy(&seen)
                .replace('ﬁ', "fi")
                .replace('ﬂ', "fl")
                .replace('ﬀ', "ff");
            assert_has(&letters(&seen), &letters(claim.lines().nth(1).unwrap()));
            checked += 1;
        }
    }
    assert!(checked >= 5, "only {checked} passages");
}
