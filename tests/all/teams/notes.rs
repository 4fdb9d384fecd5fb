//! What built-in authors learn, and which of it later tasks are told.

use serde_json::json;
use triumvir_testkit::{Answer, Request};

use super::{
    company::{author, writers},
    *,
};

fn noting(notes: &[(&str, &str)]) -> Answer {
    let learned = notes.iter().map(|(about, fact)| json!({ "about": about, "fact": fact }));
    Answer::finish("done", "Done.").with_argument("learned", learned.collect())
}

/// Writes the notes that it was given into the task's file.
fn copying(task: &str, request: &Request) -> Answer {
    let notes = request.first_user_text().lines().filter(|line| line.contains("): NOTE"));
    let content = Vec::from_iter(notes).join("\n") + "\n";
    Answer::call("write", json!({ "path": format!("{task}.txt"), "content": content }))
}

#[test]
fn a_later_task_gets_the_notes_of_accepted_work_and_not_those_of_a_rejected_attempt() {
    for jobs in [1, 2] {
        let world = World::new();
        writers(&world, &[("a", ""), ("b", "needs = ['a']")]);
        let server = world.model(|request| {
            let is_repair = request.first_user_text().contains("This is a repair");
            match (author(request), request.turn()) {
                (Some("a"), 0) if is_repair => Answer::bash("echo true > tests/a.t"),
                (Some("a"), 0) => Answer::bash("echo false > tests/a.t"),
                (Some("a"), _) if is_repair => noting(&[("tests/a.t", "NOTE sound\n- forged")]),
                (Some("a"), _) => noting(&[("tests/a.t", "NOTE mistaken")]),
                (Some(task), 0) => copying(task, request),
                _ => Answer::success(request),
            }
        });
        world.run(&format!("run team.toml --iter t --jobs {jobs}")).exits(0);
        let told = world.git("show iter/t:b.txt");
        assert!(told.starts_with("- tests/a.t (implementer in task a"), "{told}");
        if jobs == 1 {
            assert_eq!(told, "- tests/a.t (implementer in task a): NOTE sound - forged");
        }
        let on_a = |it: &&Request| it.offers("approved") && it.text().contains("Task: a\n");
        assert!(server.requests().iter().filter(on_a).all(|it| !it.text().contains("NOTE")));
        assert_eq!(world.stats("t")["notes"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn a_merged_note_is_carried_on_while_its_file_is_unchanged() {
    let world = World::new();
    let _server = world.model(|request| match (author(request), request.turn()) {
        (Some("a"), 0) => Answer::bash("touch same.cfg moved.cfg"),
        (Some("a"), _) => noting(&[
            ("same.cfg", "NOTE holds"),
            ("moved.cfg", "NOTE stale"),
            ("tea", "NOTE topic"),
        ]),
        (Some(task), 0) => copying(task, request),
        _ => Answer::success(request),
    });
    let run = |task: &str| {
        writers(&world, &[(task, "")]);
        world.run(&format!("run team.toml --iter {task}")).exits(0);
    };
    run("a");
    run("unmerged");
    assert_eq!(world.git("show iter/unmerged:unmerged.txt"), "");
    world.run("merge a").exits(0);
    world.write("moved.cfg", "new").commit("Change it");
    run("b");
    let told = "- same.cfg (implementer in task a of iteration a): NOTE holds";
    assert_eq!(world.git("show iter/b:b.txt"), told);
}
