//! Built-in authors among parallel tasks: they hear of each other, ask, and yield a low budget.

use std::path::{Path, PathBuf};

use serde_json::json;
use triumvir_testkit::{Answer, Request};

use super::*;
use crate::world::{is_implementer, wait_for};

/// Holds a model's answer until `count` events have all of these pieces.
pub fn await_events(log: &Path, count: usize, pieces: &[&str]) {
    let fits = |line: &&str| pieces.iter().all(|piece| line.contains(piece));
    wait_for(&pieces.join(" "), || {
        fs::read_to_string(log).unwrap_or_default().lines().filter(fits).count() >= count
    });
}

/// The task whose implementer makes this request.
pub fn author(request: &Request) -> Option<&str> {
    let mut lines = request.first_user_text().lines();
    lines.find_map(|line| line.strip_prefix("Task: ")).filter(|_| is_implementer(request))
}

pub fn writers(world: &World, tasks: &[(&str, &str)]) -> PathBuf {
    let table = |(id, more): &(&str, &str)| task(id, "implementer", &format!("Write {id}."), more);
    world.write("team.toml", tasks.iter().map(table).collect::<String>());
    world.log_path("t")
}

/// `a` decides a name, and `b` asks for it rather than guess.
pub fn asking(log: PathBuf) -> impl Fn(&Request) -> Answer + Send + Sync {
    move |request| match (author(request), request.turn()) {
        (Some("a"), 0) => {
            await_events(&log, 1, &["\"shared\"", "Which name?"]);
            Answer::call("write", json!({ "path": "a.txt", "content": "kettle" }))
        }
        (Some("a"), 1) => {
            assert_has(request.last_user_text(), "Task b waits for your `answer_task`, and asks");
            Answer::call("answer_task", json!({ "task": "b", "answer": "NAME=kettle" }))
        }
        (Some("b"), 0) => {
            await_events(&log, 2, &["\"shared\"", "\"listen\""]);
            Answer::call("ask_task", json!({ "task": "a", "question": "Which name?" }))
        }
        (Some("b"), 1) => {
            let said = &request.last_results()[0];
            let name = said.lines().find_map(|line| line.strip_prefix("NAME=")).unwrap_or("guess");
            Answer::call("write", json!({ "path": "b.txt", "content": name }))
        }
        _ => Answer::success(request),
    }
}

#[test]
fn an_author_asks_a_running_task_and_no_reviewer_hears_of_it() {
    let world = World::new();
    let server = world.model(asking(writers(&world, &[("a", ""), ("b", "")])));
    world.run("run team.toml --iter t --jobs 2").exits(0);
    assert_eq!(world.git("show iter/t:b.txt"), "kettle");
    for request in server.requests().iter().filter(|request| !is_implementer(request)) {
        assert!(!request.text().contains("Which name?") && request.tool("ask_task").is_none());
    }
    world.run("show t").exits(0).says("2 sent, 0 unread, 0 dead letters");
    world.run("replay t").exits(0);
}

#[test]
fn a_kill_repeats_no_question_and_loses_no_answer() {
    let world = World::new();
    let _server = world.model(asking(writers(&world, &[("a", ""), ("b", "")])));
    stumble(&world, "run team.toml --iter t --jobs 2", 13);
    assert_eq!(world.git("show iter/t:b.txt"), "kettle");
    world.run("show t").exits(0).says("2 sent, 0 unread, 0 dead letters");
    world.run("replay t").exits(0);
}

#[test]
fn an_author_hears_what_has_landed_and_what_has_failed() {
    let world = World::new();
    let log = writers(&world, &[("a", ""), ("b", "files = ['b.txt', 'port.txt']"), ("c", "")]);
    let server = world.model(move |request| {
        await_events(&log, 3, &["\"shared\"", "\"listen\""]);
        match (author(request), request.turn()) {
            (Some("a"), 0) => Answer::bash("echo 8080 > port.txt"),
            (Some("c"), _) => Answer::text("I would rather chat."),
            (Some("b"), 0) => {
                await_events(&log, 1, &["\"joined\""]);
                await_events(&log, 1, &["\"event\":\"failed\""]);
                let ask = |task| ("ask_task", json!({ "task": task, "question": "Well?" }));
                Answer::calls(["a", "c", "b", "z"].map(ask))
            }
            (Some("b"), 1) => {
                let (_, rest) = request.last_user_text().split_once("landed as commit ").unwrap();
                Answer::bash(format!("git show {}:port.txt > b.txt", &rest[..12]))
            }
            _ => Answer::success(request),
        }
    });
    world.run("run team.toml --iter t --jobs 3").exits(3);
    assert_eq!(world.git("show iter/t:b.txt"), "8080");
    let heard = server.requests().into_iter().rfind(|it| author(it) == Some("b")).unwrap().text();
    for words in [
        "The host: task c (\"Write c.\") is being written.",
        "which your worktree lacks. It changed \"port.txt\".",
        "The host: \"port.txt\" is also among the files of your task.",
        "The host: task c (\"Write c.\") has failed",
        "No answer: task a has finished.",
        "No answer: task c has no author at work now.",
        "b -> b wait for each other",
        "No answer: task z does not exist.",
    ] {
        assert_has(&heard, words);
    }
}

#[test]
fn a_plugin_that_has_not_asked_for_news_gets_none_and_takes_no_calls() {
    let world = with_mate();
    let tasks = task("m", "mate", "ask wait\nreceive 0", "") + &task("a", "implementer", "A.", "");
    world.write("team.toml", tasks);
    let log = world.log_path("t");
    let server = world.model(move |request| match (author(request), request.turn()) {
        _ if request.tool("finish").is_none() => {
            await_events(&log, 1, &["\"joined\""]);
            Answer::text("on")
        }
        (Some("a"), 0) => {
            await_events(&log, 1, &["\"dispatched\"", "\"unit\":\"m\""]);
            let ask = ("ask_task", json!({ "task": "m", "question": "Well?" }));
            Answer::calls([ask, ("bash", json!({ "command": "touch a.txt" }))])
        }
        _ => Answer::success(request),
    });
    world.run("run team.toml --iter t --jobs 2").exits(0);
    assert_has(&answers(&world, "t")["m"], "receive: ok none");
    let heard = server.requests().into_iter().rfind(|it| author(it) == Some("a")).unwrap().text();
    assert_has(&heard, "No answer: task m has an agent that takes no calls.");
}

#[test]
fn with_one_job_no_model_is_told_of_mail() {
    let world = World::new();
    writers(&world, &[("a", ""), ("b", "")]);
    let server = world.model(|request| match (author(request), request.turn()) {
        (Some(task), 0) => Answer::bash(format!("touch {task}.txt")),
        _ => Answer::success(request),
    });
    world.run("run team.toml --iter t").exits(0);
    for request in server.requests() {
        assert!(request.tool("ask_task").is_none() && !request.text().contains("<mail-"));
    }
    assert!(of_kind(&world.events("t"), "shared").is_empty());
}

#[test]
fn near_the_limit_the_urgent_task_finishes_and_the_others_wait() {
    let world = World::new();
    let tasks = [("a", ""), ("b", ""), ("c", "priority = 1"), ("d", "")];
    let log = writers(&world, &tasks);
    // Each task takes 12 calls with its reviews, so 20 in even shares would finish none.
    let _server = world.model(move |request| {
        await_events(&log, 4, &["\"shared\"", "\"listen\""]);
        match (author(request), request.turn()) {
            (Some(task), turn @ 0..9) => Answer::call(
                "write",
                json!({ "path": format!("{task}.txt"), "content": turn.to_string() }),
            ),
            _ => Answer::success(request),
        }
    });
    world.run("run team.toml --iter t --jobs 4 --limit steps=20").exits(3).says("limits.steps");
    let landed = |task: &&str| world.files("iter/t").contains(&format!("{task}.txt"));
    assert_eq!(Vec::from_iter(["a", "b", "c", "d"].into_iter().filter(landed)), ["c"]);
    world.run("resume t --limit steps=500").exits(0);
}

#[test]
fn work_ahead_hears_that_what_it_builds_on_is_accepted() {
    let world = World::new();
    let log = writers(&world, &[("a", ""), ("b", "needs = ['a']")]);
    let _server = world.model(move |request| match (author(request), request.turn()) {
        (Some("a"), 0) => Answer::bash("touch a.txt"),
        (Some("b"), 0) => {
            await_events(&log, 1, &["\"joined\""]);
            Answer::bash("true")
        }
        (Some("b"), 1) if request.last_user_text().contains("task a, which yours builds on") => {
            Answer::bash("touch heard.txt")
        }
        (Some(_), _) => Answer::success(request),
        _ => {
            await_events(&log, 2, &["\"shared\"", "\"listen\""]);
            Answer::success(request)
        }
    });
    world.run("run team.toml --iter t --jobs 2").exits(0);
    assert!(world.files("iter/t").contains(&"heard.txt".into()));
}

#[test]
fn an_author_hears_that_a_task_has_gone_to_another_agent() {
    let world = World::new();
    let log = writers(&world, &[("a", ""), ("b", "")]);
    let _server = world.model(move |request| {
        await_events(&log, 2, &["\"shared\"", "\"listen\""]);
        match (author(request), request.turn()) {
            (Some("a"), 0) if request.text().contains("earlier-agents.md") => {
                Answer::bash("touch a.txt")
            }
            (Some("a"), 0) => Answer::finish("blocked", "Too hard"),
            (Some("b"), 0) => {
                await_events(&log, 1, &["\"escalated\""]);
                Answer::bash("true")
            }
            (Some("b"), 1) if request.last_user_text().contains("goes to another agent") => {
                Answer::bash("touch heard.txt")
            }
            _ => Answer::success(request),
        }
    });
    for name in ["one", "two"] {
        world.configure(&format!("[agents.{name}]\nrole = 'implementer'\nplugin = 'implementer'"));
    }
    world.run("run team.toml --iter t --jobs 2").exits(0);
    assert_eq!(world.git("diff --name-only main iter/t^"), "a.txt\nheard.txt");
}
