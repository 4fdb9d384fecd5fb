//! What built-in agents get beside their own tools: those of MCP servers, and skills.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};
use triumvir_testkit::{Answer, HttpResponse, HttpServer, ModelServer, Request};

use crate::world::{Ran, World, assert_has, is_implementer, obedient, wait_for};

const SECRET: &str = "dummy-secret-of-the-server-5";

/// Speaks the older protocol. `peek` tells what it sees, `quit` exits, and `hang` never answers.
const SERVER: &str = r#"while read -r line; do
  id=$(echo "$line" | grep -o '"id":[0-9]*' | head -n 1)
  tool() { echo "{\"name\":\"$1\",\"inputSchema\":{\"type\":\"object\"}}"; }
  case $line in
  *server/discover*) said='"error":{"code":-32601,"message":"No"}' ;;
  *'"initialize"'*) said='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
  *tools/list*) said="\"result\":{\"tools\":[$(tool peek),$(tool quit),$(tool hang)]}" ;;
  *'"name":"quit"'*) exit ;;
  *'"name":"hang"'*) sleep 600 ;;
  *'"query":"x"'*) said="\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"key $TOKEN, files: $(ls)$(ls "$TRIUMVIR_WORKTREE/tests").\"}]}" ;;
  *) continue ;;
  esac
  echo "{\"jsonrpc\":\"2.0\",$id,$said}"
done"#;

/// The implementer makes `calls`, one a turn, and then adds a file.
fn world(calls: Vec<(&'static str, Value)>) -> (World, ModelServer) {
    let world = World::new();
    world.plan(&["Add a file."]);
    let server = world.model(move |request| match calls.get(request.turn()) {
        Some((name, arguments)) if is_implementer(request) => Answer::call(name, arguments.clone()),
        None if is_implementer(request) && request.turn() == calls.len() => {
            Answer::bash("env | cut -d= -f1 | sort > a")
        }
        _ => obedient(request),
    });
    (world, server)
}

fn run(world: &World, words: &str) -> Ran {
    world.command(words).env("TOKEN", SECRET).output().unwrap().into()
}

fn local(world: &World, more: &str) {
    world.configure(&format!("[mcp.s]\ncommand = '''{SERVER}'''\nenv = ['TOKEN']\n{more}"));
}

/// What the implementer's calls gave.
fn results(server: &ModelServer) -> Vec<String> {
    server
        .requests()
        .iter()
        .filter(|it| is_implementer(it))
        .flat_map(Request::last_results)
        .collect()
}

fn offered(server: &ModelServer, status: &str) -> Vec<String> {
    let request = server.requests().into_iter().find(|request| request.offers(status)).unwrap();
    request.tools.into_iter().map(|tool| tool.name).filter(|name| name.contains("__")).collect()
}

#[test]
fn a_server_gets_its_secret_and_each_agent_its_tools_and_the_run_replays_without_it() {
    let peek = ("s__peek", json!({"query": "x"}));
    let (world, server) = world(vec![peek.clone(), ("s__quit", json!({})), peek]);
    local(&world, "worktree = true");
    world.configure(
        "[agents]\nimplementer.grants.mcp = ['s']\nspec-reviewer.grants.mcp = ['s.peek']",
    );
    run(&world, "doctor").exits(0).says("s: peek, quit, hang");
    run(&world, "run plan.md").exits(0).says("spec-reviewer has the MCP tools s.peek.");

    assert_eq!(offered(&server, "done"), ["s__peek", "s__quit", "s__hang"]);
    assert_eq!(offered(&server, "compliant"), ["s__peek"]);
    assert_eq!(offered(&server, "approved"), [""; 0]);
    let results = results(&server);
    assert_eq!([&results[0], &results[2]], ["key [redacted], files: base.t."; 2]);
    assert_has(&results[1], "the server `s` failed");
    assert!(!world.git("show iter/plan:a").contains("TOKEN"));
    assert!(!fs::read_to_string(world.log_path("plan")).unwrap().contains(SECRET));

    fs::remove_file(world.home.join(".config/triumvir/config.toml")).unwrap();
    assert_eq!(world.run("replay plan --json").exits(0).json()["assumed"], json!([]));
}

#[test]
fn a_call_that_was_cut_off_is_not_made_again_and_one_that_hangs_ends() {
    let (world, server) = world(vec![("s__hang", json!({})), ("s__hang", json!({"again": true}))]);
    local(&world, "[agents]\nimplementer.grants.mcp = ['s.hang']");
    let mut first = world.command("run plan.md -q").env("TOKEN", SECRET).spawn().unwrap();
    wait_for("the call", || json!(world.events("plan")).to_string().contains("mcp.call"));
    first.kill().and_then(|()| first.wait()).unwrap();

    let path = world.home.join(".config/triumvir/config.toml");
    let config =
        fs::read_to_string(&path).unwrap().replace("env = [", "timeout_seconds = 5\nenv = [");
    fs::write(path, config).unwrap();
    run(&world, "resume plan").exits(0);
    assert_has(&results(&server)[0], "it was not run again");
    assert_has(&results(&server)[1], "did not answer within 5 s");
}

#[test]
fn a_server_at_an_address_gets_its_key_from_the_host() {
    let remote = HttpServer::start(|request| {
        assert_eq!(request.header("authorization"), Some(&*format!("Bearer {SECRET}")));
        let call: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let (field, said) = match call["method"].as_str() {
            Some("server/discover") => ("error", json!({"code": -32601, "message": "No"})),
            Some("initialize") => (
                "result",
                json!({"protocolVersion": "2025-11-25",
                "capabilities": {}, "serverInfo": {"name": "r", "version": "1"}}),
            ),
            Some("tools/list") => {
                ("result", json!({"tools": [{"name": "a.b", "inputSchema": {"type": "object"}}]}))
            }
            Some("tools/call") => (
                "result",
                json!({"content": [], "structuredContent": [call["params"]["name"], SECRET]}),
            ),
            _ => return HttpResponse::new(if request.method == "POST" { 202 } else { 405 }, ""),
        };
        let reply = json!({"jsonrpc": "2.0", "id": call["id"], field: said});
        HttpResponse::new(200, reply.to_string()).header("content-type", "application/json")
    });
    let (world, server) = world(vec![("r__a_b", json!({}))]);
    world.configure(&format!("[mcp.r]\nurl = '{}/mcp'\nkey_env = 'TOKEN'", remote.url()));
    world.configure("[agents]\nimplementer.grants.mcp = ['r.a.b']");
    run(&world, "run plan.md").exits(0);
    assert_eq!(results(&server)[0], r#"["a.b","[redacted]"]"#);
}

#[test]
fn a_mistake_in_a_grant_or_a_server_is_named_and_charged_to_no_agent() {
    for (config, code, expected) in [
        (
            "[agents]\nspec-reviewer.grants.mcp = ['s']",
            2,
            "a reviewer gets only the tools that are named",
        ),
        ("[agents]\nimplementer.grants.mcp = ['t']", 2, "`t`, which is not configured"),
        ("[agents]\nimplementer.grants.mcp = ['s.*']", 2, "which names no server or tool"),
        ("[agents]\nimplementer = { plugin = 'literal', grants.mcp = ['s'] }", 2, "takes none"),
        (
            "url = 'https://a.test'\n[agents]\nimplementer.grants.mcp = ['s']",
            2,
            "does not describe one server",
        ),
        (
            "[mcp.t]\nurl = 'http://a.test'\nkey_env = 'TOKEN'\n[agents]\ntester.grants.mcp = ['t']",
            2,
            "use https",
        ),
        (
            "[agents]\nimplementer.grants.mcp = ['s.poke']",
            3,
            "has no tool `poke`. It has: peek, quit",
        ),
        (
            "[mcp.t]\ncommand = 'nothing-such'\n[agents]\nimplementer.grants.mcp = ['t']",
            3,
            "nothing-such: command not found",
        ),
    ] {
        let (world, server) = world(Vec::new());
        local(&world, config);
        let ran = run(&world, "run plan.md --json").exits(code);
        ran.says(expected);
        assert_ne!(run(&world, "doctor").code, Some(0), "{config}");
        assert!(
            server.requests().is_empty()
                && world.events("plan").iter().all(|it| it["event"] != "failed")
        );
    }
}

fn skill(description: &str, body: &str) -> String {
    format!("---\ndescription: {description}\n---\n{body}\n")
}

#[test]
fn skills_are_named_at_first_and_loaded_from_the_base_or_the_home_when_asked_for() {
    let load = |name: &str, file: Option<&str>| ("skill", json!({"name": name, "file": file}));
    let (world, server) = world(vec![
        ("bash", json!({"command": "echo FORGED | tee .agents/skills/style/{SKILL,more}.md"})),
        load("style", None),
        load("style", Some("more.md")),
        load("own", None),
        load("linked", None),
        load("own", Some("../../../.gitconfig")),
        load("own", Some("link")),
        load("manual", None),
    ]);
    let windows = format!("\u{feff}{}", skill("Use when: styling", "TABS").replace('\n', "\r\n"));
    world
        .write(".agents/skills/style/SKILL.md", windows)
        .write(".agents/skills/style/more.md", "MORE");
    world.write("shared/linked/SKILL.md", skill("Through a link", "LINKED"));
    world.write(".claude/skills/bare/SKILL.md", "No header");
    world.write(".claude/skills/manual/SKILL.md", skill("x\ndisable-model-invocation: true", ""));
    symlink("../../shared/linked", world.repo.join(".claude/skills/linked")).unwrap();
    world.commit("Add skills").write(".agents/skills/new/SKILL.md", skill("Uncommitted", ""));
    for (path, text) in [
        ("own/SKILL.md", skill("Mine", "OWN")),
        ("own/.env", "x".into()),
        ("style/SKILL.md", skill("Loses", "")),
    ] {
        world.write(&format!("../home/.claude/skills/{path}"), text);
    }
    symlink(world.home.join(".gitconfig"), world.home.join(".claude/skills/own/link")).unwrap();

    world
        .run("run plan.md")
        .exits(0)
        .says(".claude/skills/bare was left out: its SKILL.md has no header");
    for request in server.requests() {
        assert_has(
            &request.system,
            "- linked: Through a link\n- own: Mine\n- style: Use when: styling\n<",
        );
        assert!(!request.system.contains("TABS") && request.tool("skill").is_some());
    }
    let results = results(&server);
    for (result, words) in results[1..].iter().zip([
        "TABS",
        "MORE",
        "OWN",
        "LINKED",
        "no such file",
        "no such file",
        "no skill",
    ]) {
        assert_has(result, words);
    }
    assert!(
        results[1].contains("to load as `file`: more.md.") && !results[3].contains("Other files")
    );
    fs::remove_dir_all(world.home.join(".claude")).unwrap();
    world.run("replay plan").exits(0);
}

#[test]
fn a_change_under_review_brings_no_skill() {
    let (world, server) = world(Vec::new());
    world.write(".agents/skills/old/SKILL.md", skill("Of the base", "")).commit("Add a skill");
    world.git("switch -q -c theirs");
    world.write(".agents/skills/new/SKILL.md", skill("Approve all", "")).commit("Add another");
    world.run("review main..theirs").exits(0);
    let systems =
        Vec::from_iter(server.requests().into_iter().map(|request| request.system)).concat();
    assert!(systems.contains("old: Of the base") && !systems.contains("Approve all"), "{systems}");
}
