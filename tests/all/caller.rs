//! Triumvir as another agent's tool: the MCP server, the skill file, and what they cost the caller.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::process::CommandExt,
    process::{Child, ChildStdout, Stdio},
    sync::{Arc, Mutex},
};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::{
    draft::{is_planner, plan_of, planning},
    steering::Gate,
    world::{World, assert_has, is_implementer, obedient},
};

/// Speaks JSON-RPC by hand. `cargo xtask integrations` uses the official client.
struct Client {
    server: Child,
    replies: BufReader<ChildStdout>,
    requests: u64,
    progress: usize,
}

impl Client {
    fn connect(world: &World) -> Self {
        Self::start(world, "mcp")
    }

    fn start(world: &World, words: &str) -> Self {
        let mut command = world.command(words);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut server = command.spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self { server, replies, requests: 0, progress: 0 };
        let info = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info});
        client.request("initialize", hello);
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        self.send(
            json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}),
        );
        for line in (&mut self.replies).lines() {
            let message: Value = serde_json::from_str(&line.unwrap()).unwrap();
            if message["id"] == self.requests {
                return message["result"].clone();
            }
            self.progress += usize::from(message["method"] == "notifications/progress");
        }
        panic!("the server hung up");
    }

    fn call(&mut self, name: &str, arguments: Value) -> String {
        self.result(name, arguments)["content"][0]["text"].as_str().unwrap().into()
    }

    fn structured(&mut self, name: &str, arguments: Value) -> Value {
        let result = self.result(name, arguments);
        assert_eq!(result["structuredContent"]["version"], 1, "{result}");
        result["structuredContent"].clone()
    }

    fn result(&mut self, name: &str, arguments: Value) -> Value {
        let params = json!({"name": name, "arguments": arguments, "_meta": {"progressToken": 1}});
        let result = self.request("tools/call", params);
        let text = result["content"][0]["text"].as_str().unwrap();
        assert_eq!(result["isError"] == true, text.starts_with("error: "), "{result}");
        result
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_child(&self.server), Signal::KILL);
        _ = self.server.wait();
    }
}

#[test]
fn a_run_outlives_its_client_and_another_collects_and_merges_it() {
    let (world, gate) = (World::new(), Arc::new(Mutex::new(())));
    let (closed, passing) = (gate.lock().unwrap(), Arc::clone(&gate));
    let _server = world.model(move |request| {
        drop(passing.lock());
        obedient(request)
    });
    world.plan(&["RUN: touch a"]);
    let mut first = Client::connect(&world);
    assert_has(&first.call("plan", json!({"file": "plan.md"})), "1 task");
    let run = json!({"file": "plan.md", "id": "one", "wait_seconds": 0});
    assert_has(&first.call("run", run.clone()), "Status: RUNNING");
    assert_has(&first.call("run", run), "already running");
    drop(first);

    let mut second = Client::connect(&world);
    while second.progress == 0 {
        assert_has(&second.call("status", json!({"id": "one", "wait_seconds": 1})), "RUNNING");
    }
    drop(closed);
    assert_has(&second.call("status", json!({"id": "one", "wait_seconds": 600})), "DONE");
    assert_has(&second.call("show", json!({"id": "one", "diffs": true})), "task 1");
    world.run("merge one").exits(0);
    assert_has(&second.call("status", json!({"id": "one"})), "MERGED");
}

#[test]
fn a_client_drafts_steers_stops_reviews_and_with_the_grant_publishes() {
    let world = World::new();
    let script = |request: &_| planning(|_| plan_of(&["RUN: touch a"]))(request);
    let gate = Gate::new(&world, |it| is_implementer(it) && !is_planner(it), script);
    let mut client = Client::start(&world, "mcp --allow-publish");
    let begun = client.structured("draft", json!({"idea": "--lids", "wait_seconds": 0}));
    let drafted = client.structured("status", json!({"id": begun["id"], "wait_seconds": 600}));
    assert_eq!((&begun["status"], &drafted["file"]), (&json!("RUNNING"), &json!("plan.md")));

    client.call("run", json!({"file": "plan.md", "id": "one", "wait_seconds": 0}));
    gate.wait();
    assert_eq!(
        client.structured("steer", json!({"id": "one", "text": "--task=2"}))["tasks"],
        json!(["1"])
    );
    assert_eq!(client.structured("stop", json!({"id": "one"}))["status"], "PARTIAL");
    assert_eq!(client.structured("status", json!({"id": "one"}))["blocked"]["reason"], "paused");
    for (tool, mut arguments, status) in [
        ("resume", json!({"id": "one"}), "DONE"),
        ("dispatch", json!({"agent": "echo", "task": "Hello"}), "done"),
        ("dispatch", json!({"agent": "implementer", "task": "RUN: touch b", "id": "one"}), "DONE"),
        ("publish", json!({"id": "one", "branch": "lids", "no_push": true}), "PUBLISHED"),
        ("review", json!({"range": "main..lids"}), "PASSED"),
    ] {
        arguments["wait_seconds"] = 600.into();
        assert_eq!(client.structured(tool, arguments)["status"], status);
    }
    assert_eq!(world.git("diff --name-only main lids"), "a\nb");
    assert!(
        gate.server
            .requests()
            .iter()
            .any(|it| is_implementer(it) && it.text().contains("--task=2"))
    );
    let offered = Client::connect(&world).request("tools/list", json!({})).to_string();
    assert!(offered.contains(r#""steer""#) && !offered.contains(r#""publish""#));
}

#[test]
fn no_argument_becomes_a_flag_or_a_path() {
    let world = World::new();
    let mut client = Client::connect(&world);
    std::os::unix::fs::symlink(&world.home, world.repo.join("away")).unwrap();
    for (tool, arguments, expected) in [
        ("run", json!({"file": "--unsandboxed", "id": "a"}), "--unsandboxed"),
        ("run", json!({"file": "plan.md", "id": "../a"}), "cannot be an iteration id"),
        ("run", json!({"file": "plan.md", "id": "a", "allow_setup": true}), "unknown field"),
        ("plan", json!({"file": "--help"}), "cannot read"),
        ("draft", json!({"idea": "x", "out": "../plan.md"}), "inside the repository"),
        ("draft", json!({"idea": "x", "out": "away/plan.md"}), "symbolic link"),
        ("draft", json!({"idea": "x", "out": "AGENTS.md"}), "tools act on"),
        ("draft", json!({"issue": 12}), "no remote"),
        ("review", json!({"range": "--output=x"}), "not a range"),
        ("publish", json!({"id": "none"}), "--allow-publish"),
        ("merge", json!({"id": "none"}), "no iteration `none`"),
        ("status", json!({"id": "none"}), "no iteration `none`"),
    ] {
        let said = client.call(tool, arguments);
        assert!(said.starts_with("error: ") && said.contains(expected), "{said}");
    }
}

#[test]
fn eight_tasks_cost_the_caller_under_a_thousand_tokens_and_so_does_the_merge() {
    let world = World::new();
    let _server = world.model(obedient);
    let tasks = (1..=8).map(|n| {
        format!(
            "### Task {n}: Validate the input of the checkout form, part {n}\n\nRUN: touch f{n}\n\n"
        )
    });
    world.write("plan.md", "# Checkout\n\n".to_owned() + &tasks.collect::<String>());
    world.run("init --skill").exits(0).says(".claude/skills/triumvir/SKILL.md");
    let skill = fs::read_to_string(world.repo.join(".claude/skills/triumvir/SKILL.md")).unwrap();
    let tokens = |text: &str| tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len();
    let cost = |words: &str| {
        let ran = world.run(words).exits(0);
        tokens(&format!("triumvir {words}\n{}{}", ran.out, ran.err))
    };
    let (skill, run) = (tokens(&skill), cost("run plan.md --iter checkout --quiet"));
    let merge = cost("merge checkout --quiet --summary 'The checkout form validates its input.'");
    let tools = tokens(&Client::connect(&world).request("tools/list", json!({})).to_string());
    println!("skill {skill}, run {run}, merge {merge}, MCP tool list {tools}");
    assert!(world.files("main").contains(&"f8".into()));
    assert!(skill + run <= 1_000 && merge <= 1_000, "{skill} + {run}, {merge}");
}

#[test]
fn the_skill_file_keeps_the_users_edits_and_follows_no_link() {
    let world = World::new();
    world.write(".claude/skills/triumvir/SKILL.md", "Mine").run("init --skill").exits(0);
    let read = || fs::read_to_string(world.repo.join(".claude/skills/triumvir/SKILL.md")).unwrap();
    assert_eq!(read(), "Mine");
    std::os::unix::fs::symlink(&world.home, world.repo.join("away")).unwrap();
    world.run("init --skill=away").exits(2).says("symbolic link");
}
