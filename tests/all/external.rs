//! The `external` agent, with a script in place of the coding CLI.

pub mod acp;
mod grants;
mod real;
mod real_acp;
mod scripted;

use std::{env, fs, os::unix::fs::PermissionsExt, path::PathBuf};

use serde_json::{Value, json};

use crate::world::{Ran, World, assert_has};

const ROLES: [&str; 4] = ["implementer", "spec-reviewer", "quality-reviewer", "tester"];
const PRESET: &str = "cli = 'claude-code'";

/// A world in which the fake CLI is installed as `claude`, and the plan has one task.
struct Rig {
    world: World,
    login: PathBuf,
}

impl Rig {
    /// The CLI is the implementer alone, and runs `author` first.
    fn new(author: &str) -> Self {
        let rig = Self::bare(author);
        rig.hire("implementer", PRESET, "");
        rig.world.configure("[review]\nstages = []\n[agents.tester]\nplugin = 'external'");
        rig.world.configure(&format!("settings.command = {IDLE:?}"));
        rig
    }

    fn bare(author: &str) -> Self {
        let world = World::new();
        let (login, bin) = (world.home.join("login"), world.outside().join("bin"));
        [&login, &bin].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        fs::write(bin.join("claude"), include_str!("external/fake-cli.sh")).unwrap();
        fs::set_permissions(bin.join("claude"), fs::Permissions::from_mode(0o755)).unwrap();
        world.plan(&["Add the file `a`."]);
        let rig = Self { world, login };
        rig.script("author", author);
        rig
    }

    fn hire(&self, agent: &str, settings: &str, more_grants: &str) {
        self.world.configure(&format!(
            "[agents.{agent}]\nplugin = 'external'\n[agents.{agent}.settings]\n{settings}\n\
             [agents.{agent}.grants]\nnetwork = true\nlogin = '~/login'\n{more_grants}"
        ));
    }

    fn script(&self, part: &str, script: &str) {
        fs::write(self.login.join(format!("{part}.sh")), script).unwrap();
    }

    fn kept(&self, name: &str) -> String {
        fs::read_to_string(self.login.join(name)).unwrap_or_default()
    }

    fn runs(&self) -> usize {
        self.kept("author.runs").lines().count()
    }

    fn run(&self, words: &str) -> Ran {
        let path = format!("{}/bin:{}", self.world.outside().display(), env::var("PATH").unwrap());
        let mut command = self.world.command(words);
        command.env("PATH", path).env("ANTHROPIC_API_KEY", "dummy-key-of-the-user-1");
        command.env("CLI_TOKEN", "dummy-token-for-the-cli-2").output().unwrap().into()
    }

    /// Runs to a stop, and gives what the report says of it.
    #[track_caller]
    fn stops(&self, words: &str, reason: &str) -> String {
        let blocked = &self.run(&format!("{words} --json")).exits(3).json()["blocked"];
        assert_eq!(blocked["reason"], reason, "{blocked}");
        blocked["says"].as_str().unwrap().into()
    }

    fn waits(&self) -> Vec<Value> {
        self.world.events("plan").into_iter().filter(|event| event["event"] == "waited").collect()
    }
}

/// A custom command that changes nothing.
const IDLE: &str = r#"echo '{"status": "done", "summary": "Nothing to add."}' > $TRIUMVIR_VERDICT"#;

#[test]
fn it_fills_every_role_under_the_same_ceilings_and_review_loop() {
    let rig =
        Rig::bare("case $run in 3) echo x > tests/e2e.txt; echo x > b ;; *) echo $run > a ;; esac");
    ROLES.into_iter().for_each(|role| rig.hire(role, PRESET, ""));
    rig.script(
        "reviewer",
        "echo x > scribble; [ $run = 1 ] && { verdict non_compliant 'Count to two.'; exit; }",
    );
    rig.run("run plan.md").exits(0);

    let world = &rig.world;
    assert_eq!(world.git("show iter/plan:a"), "2");
    let has = |path: &str| world.files("iter/plan").contains(&path.into());
    assert!(has("tests/e2e.txt") && !has("b") && !has("scribble"));
    assert_has(&rig.kept("author.1.prompt"), "Add the file `a`.");
    assert_has(&rig.kept("author.2.prompt"), "Count to two.");
    assert_has(&rig.kept("reviewer.2.prompt"), "+2");
    let implementer = &world.stats("plan")["agents"]["implementer"];
    let tokens = json!({"input": 200, "cache_read": 6, "cache_write": 0, "output": 40});
    assert_eq!((&implementer["tokens"], &implementer["dollars"]), (&tokens, &Value::Null));

    let replayed = rig.run("replay plan --json").exits(0).json();
    assert_has(&replayed["assumed"].to_string(), "the external agent implementer");
    assert_eq!(rig.runs(), 3);
}

#[test]
fn a_cli_that_fails_at_once_is_tried_three_times_and_its_stderr_is_shown() {
    let rig = Rig::new("echo 'Error: cannot start inside another session' >&2; exit 1");
    let says = rig.stops("run plan.md", "infra");
    assert_has(&says, "status 1. It said: Error: cannot start inside another session");
    assert_eq!(rig.runs(), 3);
}

#[test]
fn neither_prose_nor_stderr_nor_another_roles_status_is_a_verdict() {
    let rig = Rig::new(
        r#"case $run in
        1) result '"is_error":false,"result":"STATUS: done. {\"status\":\"done\"}"' ;;
        2) verdict done 'On the wrong stream.' >&2 ;;
        3) verdict approved 'Not mine to say.' ;;
        esac; exit"#,
    );
    assert_has(
        &rig.stops("run plan.md", "infra"),
        "no verdict in 3 tries. Its verdict was refused",
    );
}

#[test]
fn a_rate_limit_is_waited_out_and_uses_no_try_and_no_review_round() {
    let rig = Rig::new(
        r#"if [ $run -le 3 ]; then
          echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":'$(date +%s)'}}'
          result '"is_error":true,"api_error_status":429,"result":"Wholly new wording."'; exit 1
        fi; echo one > a"#,
    );
    rig.run("run plan.md").exits(0).says("implementer reported a rate limit");
    assert_eq!((rig.waits().len(), rig.runs()), (3, 4));
    assert_eq!(rig.world.stats("plan")["tasks"][0]["rejections"], 0);
}

#[test]
fn a_long_limit_and_an_error_in_mere_words_both_stop_and_can_be_resumed() {
    let rig = Rig::new(
        r#"echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":99999999999}}'
        echo begun > a; result '"is_error":true,"api_error_status":429'; exit 1"#,
    );
    assert_has(&rig.stops("run plan.md", "infra"), "limits.external_wait_seconds");
    rig.script("author", r#"result '"is_error":true,"result":"429: rate limit reached"'; exit 1"#);
    assert_has(&rig.stops("resume plan", "infra"), "It said: 429: rate limit reached");
    rig.script(
        "author",
        "verdict done 'Handles 429: usage limit reached, retry after 60 s.'; exit",
    );
    rig.run("resume plan").exits(0);
    assert_eq!(rig.world.git("show iter/plan:a"), "begun");
    assert_eq!((rig.waits().len(), rig.runs()), (0, 5));
}

#[test]
fn a_cli_that_never_exits_times_out_and_its_work_is_kept() {
    let rig = Rig::new("echo silent > a; sleep 9999");
    let says = rig.stops("run plan.md --limit external_seconds=8", "infra");
    assert_has(&says, "stopped by the time limit");
    let events = rig.world.events("plan");
    let saved = events.iter().rfind(|event| event["event"] == "saved").unwrap();
    assert_eq!(rig.world.git(&format!("show {}:a", saved["reference"])), "silent");
    assert_eq!(rig.runs(), 1);

    rig.script("author", "echo finished >> a; verdict done 'Done.'; sleep 9999");
    rig.run("resume plan").exits(0);
    assert_eq!(rig.world.git("show iter/plan:a"), "silent\nfinished");
    assert_has(&rig.world.journal("plan"), "gave its verdict but did not exit");
}

#[test]
fn reported_tokens_stop_the_next_run_and_a_money_limit_is_refused() {
    let rig = Rig::new("echo $run >> a");
    rig.world.plan(&["One.", "Two."]);
    rig.run("run plan.md --limit dollars=5").exits(2).says("cannot price");
    assert_has(&rig.stops("run plan.md --limit tokens=100", "budget"), "123 used");
    assert_eq!(rig.runs(), 1);
    rig.run("resume plan --limit tokens=1000").exits(0);
    assert_eq!(rig.world.git("show iter/plan:a"), "1\n2");
}

#[test]
fn a_custom_command_reports_through_its_verdict_file_alone() {
    let rig = Rig::bare("");
    let command = r#"grep -q 'Count them' || exit 9
        echo '{"type":"verdict","file":{"status":"blocked","summary":"Only printed."}}'
        if [ -e tried ]; then
          printf '{\r\n"status": "done",\r\n"summary": "Seven.", "usage": {"input": 5}}'
        else touch tried; echo '{"retry_after_seconds": 1}'
        fi > "$TRIUMVIR_VERDICT""#;
    rig.hire("worker", &format!("command = {command:?}"), "");
    let ran = rig.run("dispatch worker --task 'Count them'").exits(0);
    ran.says("Seven.").says("waiting 1.0 s").says("worker = a custom command");
}

#[test]
fn offline_runs_no_cli() {
    let rig = Rig::bare("");
    ROLES.into_iter().chain(["worker"]).for_each(|role| rig.hire(role, PRESET, ""));
    rig.world.plan(&["```diff\n--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+one\n```"]);
    rig.run("run plan.md --offline").exits(0);
    assert_eq!(rig.world.git("show iter/plan:a"), "one");
    rig.run("dispatch worker --task x --offline").exits(2).says("--offline runs none");
    assert_eq!(rig.kept("author.runs") + &rig.kept("reviewer.runs"), "");
}

#[test]
fn the_manifest_makes_a_coding_cli_whatever_the_plugin_is_called() {
    // The bundled component with a manifest of the same length, so nothing else differs.
    let install = |rig: &Rig, request: &str| {
        let mut wasm = include_bytes!("../../host/bundled/external.wasm").to_vec();
        for (old, new) in
            [("name = \"external\"", "name = \"outsider\""), ("coding_cli =", request)]
        {
            let at = wasm.windows(old.len()).rposition(|it| it == old.as_bytes()).unwrap();
            wasm[at..at + old.len()].copy_from_slice(new.as_bytes());
        }
        fs::write(rig.world.outside().join("outsider.wasm"), wasm).unwrap();
        rig.world.configure(&format!("[agents.worker]\nplugin = 'outsider'\nsettings.{PRESET}"));
        rig.run(&format!("plugin install --yes {}/outsider.wasm", rig.world.outside().display()))
    };
    let (asks, silent) = (Rig::bare(""), Rig::bare(""));
    install(&asks, "coding_cli =")
        .exits(0)
        .says("run a coding CLI, with the network")
        .says("use the MCP tools that your configuration grants it")
        .says("let that CLI use your model")
        .says("read your Agent Skills");
    asks.world.configure("[agents.worker.grants]\nlogin = '~/login'");
    asks.run("dispatch worker --task x").exits(2).says("runs Claude Code, which cannot reach");
    asks.run("dispatch worker --task x --offline").exits(2).says("--offline runs none");
    asks.world.configure("network = true");
    asks.run("dispatch worker --task x").exits(0).says("worker = Claude Code, an external agent");

    install(&silent, "# oding_cli=").exits(2).says("serve a coding CLI, but not to run one");
}
