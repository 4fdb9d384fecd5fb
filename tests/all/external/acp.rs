//! A CLI over ACP, and the model gateway, with a script in place of the CLI.

use std::fs;

use serde_json::{Value, json};
use triumvir_testkit::{Answer, KEY, Usage};

use crate::world::{Ran, World, assert_has, obedient, wait_for};

/// Under Landlock, that is the only way to the host's door.
const OPEN: &str = "grants.network = true";

/// Has the script `turn` fill a role, under Landlock. A reviewer is the only stage.
pub fn hire(world: &World, role: &str, turn: &str, more: &str) {
    let folder = world.outside().join("cli");
    if fs::create_dir(&folder).is_ok() {
        fs::write(folder.join("acp"), include_str!("fake-acp.sh")).unwrap();
        world.configure(&format!("[sandbox]\nbackend = 'landlock'\nread = [{folder:?}]"));
    }
    fs::write(folder.join(role), turn).unwrap();
    let command = format!("bash {0}/acp {0}/{role}", folder.display());
    world.configure(&format!(
        "[agents.{role}]\nplugin = 'external'\nsettings.acp = '{command}'\n{more}"
    ));
}

/// With no model. Its reviewer, which is the only one, runs `review`.
fn world(author: &str, review: &str) -> World {
    let world = World::new();
    world.plan(&["Add the file `a`."]).configure("review.stages = ['spec-reviewer']");
    for (role, turn) in
        [("implementer", author), ("spec-reviewer", review), ("tester", "verdict done")]
    {
        hire(&world, role, turn, "");
    }
    world
}

fn of_kind(world: &World, kind: &str) -> Vec<Value> {
    world.events("plan").into_iter().filter(|event| event["event"] == kind).collect()
}

fn said(world: &World) -> Vec<String> {
    let acts = of_kind(world, "acted");
    acts.iter().filter_map(|it| Some(it["act"]["said"]["text"].as_str()?.into())).collect()
}

#[track_caller]
fn stops(ran: Ran, reason: &str) -> String {
    let blocked = &ran.exits(3).json()["blocked"];
    assert_eq!(blocked["reason"], reason, "{blocked}");
    blocked["says"].as_str().unwrap().into()
}

#[test]
fn the_role_answers_what_it_asks_and_holds_when_it_does_not_and_a_repair_goes_on_with_its_conversation()
 {
    let world = world(
        "[ $turn = 1 ] && for it in 'edit a' 'edit .git/config' 'delete docs/journals/x.md' 'fetch x' 'execute x'; do asks $it; done
        echo $turn > a; uses Write completed; verdict done",
        "asks edit a; say \" and saw $(ls AGENTS.md 2>/dev/null)$(cat ../cli-*/conversation.json 2>/dev/null).\"; touch scribble
        if [ $(cat a) = 1 ]; then verdict non_compliant 'Count to two.'; else verdict compliant; fi",
    );
    world.write("AGENTS.md", "Be brief.").commit("Guide");
    world.run("doctor").exits(0);
    let ran = world.run("run plan.md").exits(0);
    assert_eq!(world.git("show iter/plan:a"), "2");
    assert_eq!(world.git("diff --name-only main iter/plan -- :!docs :!bench"), "a");
    let answers = [
        "edit a: once",
        "edit .git/config: no",
        "delete docs/journals/x.md: no",
        "fetch x: no",
        "execute x: once",
    ];
    assert_eq!(said(&world), [&answers[..], &["edit a: no and saw ."; 2]].concat());
    ran.says("no setting lets the spec-reviewer role change")
        .says("`agents.implementer.grants.network`");

    let implementer = &world.stats("plan")["agents"]["implementer"];
    let counts =
        json!([implementer["steps"], implementer["tool_calls"], implementer["tokens"]["input"]]);
    assert_eq!(counts, json!([2, 7, 200]));
    let shown = world.run("show plan --transcripts").exits(0).says("-- the CLI uses Write").out;
    assert_eq!(shown.matches("You are the implementer").count(), 1);
    let replayed = world.run("replay plan --json").exits(0).json();
    assert_has(&replayed["assumed"].to_string(), "the external agent implementer");

    world.run("merge plan").exits(0);
    world.run("clean").exits(0);
    assert!(said(&world).iter().all(String::is_empty));
    assert_eq!(world.run("stats plan --json").json()["total"]["tool_calls"], 9);
}

#[test]
fn no_end_of_a_turn_is_a_verdict() {
    for (turn, expected) in [
        (
            "say 'All done, status: done'",
            "no verdict in 3 tries. Its turn ended with `end_turn`. It said: All done",
        ),
        ("echo Crashed >&2; exit 7", "It exited with status 7. It printed: Crashed"),
        (
            "send '\"id\":'$id',\"error\":{\"code\":-32603,\"message\":\"Overloaded\"}'; continue",
            "It failed: Overloaded",
        ),
        (
            "send '\"id\":'$id',\"error\":{\"code\":-32000,\"message\":\"\"}'; continue",
            "It asks for a login",
        ),
        ("verdict approved", "`status` must be one of"),
        ("mkfifo $TRIUMVIR_VERDICT", "no verdict in 3 tries"),
        (
            "echo '{\"status\":\"done\"}' > x; ln -s $PWD/x $TRIUMVIR_VERDICT",
            "no verdict in 3 tries",
        ),
        ("while :; do uses x completed; done", "the limit of 500 steps (limits.dispatch_calls)"),
    ] {
        let world = world(turn, "");
        assert_has(
            &stops(world.run("run plan.md --limit dispatch_calls=500 --json"), "infra"),
            expected,
        );
    }
    let world = world("sleep 600", "");
    assert_has(
        &stops(world.run("run plan.md --limit external_seconds=1 --json"), "infra"),
        "stopped by the time limit",
    );
}

#[test]
fn watch_shows_its_steps_and_steer_and_stop_reach_it() {
    let world = world(
        "case $turn in
        1) uses Thinking in_progress; read -r _; reply '{\"stopReason\":\"cancelled\"}'; continue ;;
        2) grep -o 'Use tabs' <<<$line > a; uses Sleeping in_progress; sleep 600 ;;
        *) grep -o 'An earlier run' <<<$line >> a; verdict done ;;
        esac",
        "verdict compliant",
    );
    let run = world.spawn("run plan.md --json");
    let has = |words: &str| json!(of_kind(&world, "acted")).to_string().contains(words);
    wait_for("its first step", || has("Thinking"));
    world.run("steer plan 'Use tabs'").exits(0);
    wait_for("its second step", || has("Sleeping"));
    world.run("stop plan").exits(0);
    assert_ne!(Ran::from(run.wait_with_output().unwrap()).json()["status"], "DONE");

    world.run("resume plan").exits(0);
    assert_eq!(world.git("show iter/plan:a"), "Use tabs\nAn earlier run");
    assert_eq!(said(&world), [""; 0]);
    world.run("watch plan").exits(0).says("[1] Sleeping");
    world.run("show plan --transcripts").exits(0).says("-- the caller steers\n   Use tabs");
    world.run("replay plan").exits(0);
}

fn for_a_dollar(text: &str) -> Answer {
    Answer::text(text).with_usage(Usage { input: 10, cache_read: 0, cache_write: 0, output: 100 })
}

/// The implementer runs `turn`, and its model calls get `answer`.
fn with_gateway(
    turn: &str,
    more: &str,
    answer: fn() -> Answer,
) -> (World, triumvir_testkit::ModelServer) {
    let world = World::new();
    world.plan(&["Add the file `a`."]);
    let server = world.model(move |request| match request.first_user_text() {
        "From the CLI" => answer(),
        _ => obedient(request),
    });
    world.configure("max_output_tokens = 100\nprice = { input = 0, output = 10000 }");
    hire(&world, "implementer", turn, more);
    (world, server)
}

#[test]
fn the_gateway_adds_the_key_for_its_token_and_the_verdict_comes_through_the_hosts_tool() {
    let (world, server) = with_gateway(
        "env > a; echo $ANTHROPIC_BASE_URL > address
        say \"$(model ',\"tools\":[{\"type\":\"web_search_20250305\",\"name\":\"web_search\"},{\"name\":\"own\",\"input_schema\":{\"type\":\"object\"}}]')\"
        say \"$(ANTHROPIC_API_KEY=$token model | head -n 1)\" \"$(token=$ANTHROPIC_API_KEY calls finish {} | head -n 1)\"
        say \"$(post $ANTHROPIC_BASE_URL/v1/files $ANTHROPIC_API_KEY {} | head -n 1)\"
        say \"$(calls finish '{\"status\":\"great\"}')\"; uses Finishing completed
        calls finish '{\"status\":\"done\",\"summary\":\"By the tool.\"}' > /dev/null",
        OPEN,
        || for_a_dollar("Hello"),
    );
    let ran = world.run("run plan.md").exits(0).says("implementer: done: By the tool.");
    ran.says("\"web_search\" in `agents.implementer.grants.provider_tools`")
        .says("its request to `/v1/files`");
    let said = said(&world).concat();
    for words in [
        "Hello",
        "401 Unauthorized HTTP/1.1 403 Forbidden",
        "400 Bad Request",
        "`status` must be one of",
    ] {
        assert_has(&said, words);
    }
    let own: Vec<_> =
        server.requests().into_iter().filter(|it| it.first_user_text() == "From the CLI").collect();
    assert_eq!((own.len(), &*own[0].model, own[0].tools.len()), (1, "default", 1));
    let seen = world.git("show iter/plan:a");
    assert!(seen.contains("TRIUMVIR_GATEWAY_TOKEN=") && !seen.contains(KEY));
    let address = world.git("show iter/plan:address");
    assert!(std::net::TcpStream::connect(address.trim_start_matches("http://")).is_err());
    let implementer = &world.stats("plan")["agents"]["implementer"];
    assert_eq!(
        json!([implementer["steps"], implementer["dollars"], implementer["model"]]),
        json!([1, 1.0, "default"])
    );
}

#[test]
fn calls_side_by_side_end_at_the_budget_also_for_a_custom_command() {
    let turn = "for _ in 1 2 3; do while model | grep -q Again; do :; done & done; sleep 600";
    for is_acp in [true, false] {
        let (world, server) =
            with_gateway(turn, &format!("{OPEN}\nmodel = 'default'"), || for_a_dollar("Again"));
        if !is_acp {
            let path = world.home.join(".config/triumvir/config.toml");
            let prompt = r#"echo "{\"method\":\"session/prompt\"}" | bash"#;
            let config = fs::read_to_string(&path)
                .unwrap()
                .replace("acp = 'bash", &format!("command = '{prompt}"));
            fs::write(path, config).unwrap();
        }
        assert_has(
            &stops(world.run("run plan.md --limit dollars=5 --json"), "budget"),
            "limits.dollars = 5",
        );
        assert_eq!((server.requests().len(), of_kind(&world, "billed").len()), (5, 5));
    }
}

#[test]
fn a_providers_fault_is_not_charged_to_the_cli_and_its_key_does_not_come_back() {
    fn error(status: u16) -> Answer {
        Answer::status(status, &[], json!({"error": {"message": format!("No, {KEY}")}}).to_string())
    }
    let (world, _server) =
        with_gateway("model | tail -n 1 | rev > a; verdict done", OPEN, || error(400));
    world.run("run plan.md").exits(0);
    assert_has(&world.git("show iter/plan:a"), "]yek[ ,oN");

    let (world, _server) = with_gateway("model >&2; verdict done", OPEN, || error(401));
    assert_has(&stops(world.run("run plan.md --json"), "infra"), "HTTP 401");
    assert_eq!((of_kind(&world, "failed").len(), of_kind(&world, "reported").len()), (0, 0));
}

#[test]
fn landlock_refuses_what_it_cannot_enforce_before_any_work() {
    for (more, expected) in [
        ("", "reaches the model gateway through a private network, and Landlock has none"),
        ("grants.network = ['a.test']", "`agents.implementer.grants.network` lists hosts"),
        ("grants.network = ['https://a.test']", "with no scheme, path or wildcard"),
        ("grants.network = 'a.test'", "`network` is true, false, or a list of hosts"),
        (
            "grants.network = true\n[checks.audit]\ncommand = 'true'\nnetwork = ['a.test']",
            "`checks.audit.network` lists hosts",
        ),
        (
            "grants.network = true\n[project]\nsetup = 'true'\n[setup]\nnetwork = []",
            "`setup.network` lists hosts",
        ),
    ] {
        let (world, _server) = with_gateway("", more, || Answer::text(""));
        world.run("run plan.md --allow-setup").exits(2).says(expected);
        assert_eq!(world.events("plan"), [Value::Null; 0]);
    }
}

#[test]
fn a_wrong_command_or_api_is_named_before_any_work() {
    for (command, by_run, expected) in [
        ("nothing-such --acp", true, "runs `nothing-such`, which is not on PATH"),
        ("codex-acp", true, "speaks the `openai-responses` API, and its model has `anthropic`"),
        ("echo Usage: --acp >&2", false, "Usage: --acp"),
    ] {
        let world = World::new();
        let _model = world.plan(&["Add the file `a`."]).model(obedient);
        world.configure(&format!(
            "[agents.implementer]\nplugin = 'external'\nsettings.acp = '{command}'\n{OPEN}"
        ));
        assert_ne!(world.run("doctor").says(expected).code, Some(0));
        world.run("run plan.md").exits(if by_run { 2 } else { 3 }).says(expected);
    }
}
