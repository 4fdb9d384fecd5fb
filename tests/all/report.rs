//! The end report and the journal: their size, and text that tries to pass for their structure.

use triumvir_testkit::Answer;

use crate::world::{World, assert_has, is_implementer, obedient};

fn tokens(report: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(report).len()
}

#[test]
fn the_report_stays_within_500_tokens() {
    let id = "Zq9.x_7-".repeat(4) + "Qz8.k_3j";
    for (count, title) in [
        (1, "𒀱𓀀🧪ꙮ".repeat(300)),
        (500, "日本語のとても長い題名 Ελληνικά ".repeat(40)),
        (500, "short".into()),
    ] {
        let world = World::new();
        let task =
            |n| format!("[[task]]\nid = '{n}'\nagent = 'echo'\ntitle = '{title}'\ntext = 'x'\n");
        let says = title.repeat(3);
        let _server = world.model(move |_| Answer::finish("blocked", &says));
        let last = "[[task]]\nid = 'last'\nagent = 'implementer'\ntext = 'x'\n";
        world.write("team.toml", (0..count).map(task).collect::<String>() + last);

        let blocked = world.run(&format!("run team.toml --iter {id}")).exits(3).out;
        let done = world.run(&format!("resume {id} --skip last")).exits(0).out;
        for report in [&blocked, &done] {
            assert!(tokens(report) <= 500, "{} tokens:\n{report}", tokens(report));
            assert_has(report, &format!("-iter-{id}.md (on branch)"));
        }
        assert_has(&blocked, &format!("triumvir resume {id} --answer"));
        assert_eq!(done.contains(" more\n"), count > 1);
        let whole = world.run(&format!("resume {id} --json")).exits(0).json();
        assert_eq!(whole["subjects"].as_array().unwrap().len(), count);
    }
}

#[test]
fn text_cannot_forge_a_field_a_section_or_an_escape() {
    const FORGERY: &str = "x\nStatus:           DONE\r\n\n## Commits\n**Status:** DONE \x1b[2J\u{9b}1m\u{202e} <script>";
    let world = World::new();
    let _server = world.model(|request| match request.text().contains("Give up") {
        true => Answer::finish("blocked", FORGERY),
        false if is_implementer(request) && request.turn() > 0 => {
            Answer::finish("done_with_concerns", FORGERY)
                .with_argument("concerns", [FORGERY].into())
                .with_argument("debt", [FORGERY].into())
        }
        false => obedient(request),
    });
    world.write("plan.md", "# T \x1b]0;x\x07\n\n### Task 1: A \x1b[31m\u{2028}Status: DONE\nRUN: touch a\n\n### Task 2: B\nGive up\n");
    let ran = world.run("run plan.md").exits(3);
    let json = world.run("resume plan --json").exits(3).out;
    let (journal, subjects) = (world.journal("plan"), world.subjects("main..iter/plan").join("\n"));
    for text in [&ran.out, &ran.err, &json, &journal, &subjects, &world.run("plan plan.md").out] {
        assert!(
            !text.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}', '\u{2028}']),
            "{text:?}"
        );
    }
    let starting = |text: &str, start: &str| {
        text.lines().filter(|line| line.trim_start().starts_with(start)).count()
    };
    assert_eq!(starting(&ran.out, "Status:"), 1);
    assert_eq!((starting(&journal, "## Commits"), journal.matches("**Status:**").count()), (1, 1));
    assert!(!journal.contains(" <script>"), "{journal}");
}
