//! What an external agent is granted: who may give it, whom it reaches, and who is told.

use std::fs;

use triumvir_testkit::{HttpResponse, HttpServer};

use super::{IDLE, PRESET, Rig};
use crate::world::assert_has;

#[test]
fn grants_reach_one_agent_and_neither_the_tests_nor_the_records() {
    let server = HttpServer::start(|_| HttpResponse::new(200, ""));
    let rig = Rig::bare("");
    let token = rig.login.join(".credentials.json");
    fs::write(&token, r#"{"accessToken":"dummy-login-token-3"}"#).unwrap();
    let survey = format!(
        "seen=$(printenv CLI_TOKEN >/dev/null && echo variable
        cat {} >/dev/null 2>&1 && echo login
        bash -c ': </dev/tcp/127.0.0.1/{}' 2>/dev/null && echo network
        printenv ANTHROPIC_API_KEY >/dev/null && echo billing
        [ -e ~/left ] || [ -e $TMPDIR/left ] && echo leftovers; true)",
        token.display(),
        server.address().port()
    );
    rig.script(
        "author",
        &format!(
            "{survey}\necho $seen > a; touch ~/left $TMPDIR/left
            verdict done \"$CLI_TOKEN $(cut -d'\"' -f4 {})\"; exit",
            token.display()
        ),
    );
    rig.hire("implementer", PRESET, "env = ['CLI_TOKEN']");
    let sees_nothing = format!("{survey}\n[ -z \"$seen\" ]");
    let tester = format!("{sees_nothing} && {IDLE}");
    let world = &rig.world;
    world.configure("[review]\nstages = []\n[agents.tester]\nplugin = 'external'");
    world.configure(&format!("settings.command = {tester:?}"));
    world
        .write("tests/blind.t", &sees_nothing)
        .write(".env", "ANTHROPIC_API_KEY=the-projects-key-4");
    world.commit("Add a test");

    let ran = rig.run("run plan.md --json").exits(0);
    assert_eq!(ran.json()["tests"]["red"], 0);
    assert_eq!(world.git("show iter/plan:a"), "variable login network");
    let disclosure = ran.err.find("implementer = Claude Code").unwrap();
    assert!(disclosure < ran.err.find("baseline").unwrap());
    let doctor = rig.run("doctor").exits(0).says("claude: 1.2.3 (fake)");
    for told in [&ran.err, &doctor.out, &world.journal("plan").replace('\\', "")] {
        let login = format!("read and change the login in {}", rig.login.display());
        for words in [&login, "read $CLI_TOKEN", "send any of that to any host"] {
            assert_has(told, words);
        }
    }
    let log = fs::read_to_string(world.log_path("plan")).unwrap();
    assert_has(&log, "[redacted] [redacted]");
    assert!(!log.contains("dummy-token-for") && !log.contains("dummy-login-token"));
}

#[test]
fn a_repository_neither_gives_grants_nor_steers_an_agent_that_holds_them() {
    let rig = Rig::new("");
    let later = rig.world.outside().join("later.toml");
    fs::write(&later, "[agents.worker.grants]\nnetwork = true").unwrap();
    for (agent, line, key) in [
        ("tester", "grants.network = true", "grants"),
        ("implementer", "grants.env = ['ANTHROPIC_API_KEY']", "grants"),
        ("implementer", "plugin = 'echo'", "plugin"),
        ("implementer", "settings.args = ['--settings', 'x']", "settings"),
        ("worker", "settings.command = 'true'", "settings"),
    ] {
        rig.world.write("triumvir.toml", format!("[agents.{agent}]\n{line}"));
        let refusal = format!("triumvir.toml:2: a repository may not set `agents.{agent}.{key}`");
        rig.run(&format!("run plan.md --config {}", later.display())).exits(2).says(&refusal);
    }
    assert_eq!(rig.runs(), 0);
}

#[test]
fn a_mistake_in_the_settings_or_the_grants_is_named_before_any_work() {
    let rig = Rig::bare("");
    let file = rig.world.outside().join("try.toml");
    for (cli, grants, expected) in [
        ("claude", "network = true", "does not name one coding CLI"),
        ("codex", "login = '~/login'", "set `network = true`"),
        ("codex", "network = true, login = 'login'", "is relative, missing"),
        ("codex", "network = true, login = '~'", "holds your home"),
        ("codex", &format!("network = true, login = {:?}", rig.world.repo), "the repository"),
        ("codex", "network = true, env = ['UNSET']", "UNSET, which is not set"),
        ("codex", "network = true, env = ['sk-pasted']", "an entry that is not a variable"),
        (
            "codex",
            "network = true, login = '~/login' }\n[sandbox]\nread = ['~'] #",
            "every command",
        ),
    ] {
        let agent = format!("plugin = 'external'\nsettings.cli = '{cli}'\ngrants = {{ {grants} }}");
        fs::write(&file, format!("[agents.implementer]\n{agent}")).unwrap();
        rig.run(&format!("run plan.md --config {}", file.display())).exits(2).says(expected);
    }
}
