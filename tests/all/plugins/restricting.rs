//! Partial consent: a plugin gets less than it asks for, and a denial there.

use triumvir_testkit::{HttpResponse, HttpServer};

use super::*;

fn probe(version: &str, hosts: &[String]) -> Vec<u8> {
    let manifest = format!(
        "name = 'acme'\nversion = '{version}'\nroles = ['worker', 'implementer', 'reviewer']
        settings.script.default = ''\n[capabilities]\nread = ['**']\nwrite = ['**']
        history = true\nexec = true\nmodel = true\nhttp = {hosts:?}"
    );
    with_manifest(PROBE, &manifest)
}

fn play(user: &User, script: &str) -> Outcome {
    user.run(&format!("dispatch acme --offline --unsandboxed --task '{script}'")).ok()
}

fn lift(key: &str) -> String {
    format!("you have restricted `{key}`; `triumvir plugin restrict acme --reset`")
}

#[test]
fn a_refused_host_and_a_narrowed_glob_are_denied_through_updates_until_they_are_reset() {
    let servers = ["first", "second", "third"]
        .map(|it| HttpServer::start(move |_| HttpResponse::new(200, it)));
    let hosts = servers.each_ref().map(|server| server.address().to_string());
    let user = User::new();
    user.write("src/a.txt", "inside");
    user.commit();
    user.write("../acme.wasm", probe("1.0.0", &hosts[..2]));
    let less = format!("--deny http={} --only read=src/** --deny model", hosts[1]);
    user.plugin(&format!("install ../acme.wasm --yes {less}"))
        .ok()
        .says("  - read the files that match `src/**`")
        .says(&format!("so it can send your code to {}.", hosts[0]))
        .says("  x read every file in the repository\n  x run commands in the sandbox");
    user.plugin("list").ok().says("restricted");
    assert!(!user.read("triumvir.lock").contains("src/**"));

    let requests: String = hosts.iter().map(|host| format!("http GET http://{host}/\n")).collect();
    let script = format!(
        "{requests}read src/a.txt\nread README.md\nshow HEAD README.md\nexec cat README.md\nask Hi"
    );
    let is_restricted = || {
        let mut seen = play(&user, &script).says("body=first").says("read: ok inside");
        for key in ["http", "read", "exec", "model"] {
            seen = seen.says(&lift(key));
        }
        assert!(
            ["second", "third", "A repository"].iter().all(|it| !seen.stdout.contains(it)),
            "{seen:?}"
        );
    };
    is_restricted();

    user.write("../acme.wasm", probe("1.1.0", &hosts));
    user.plugin("update acme").ok().says("It asks for nothing that 1.0.0 did not");
    is_restricted();
    user.plugin("restrict acme --reset").exits(2).says(&hosts[2]).says("needs your consent");
    is_restricted();
    user.plugin("restrict acme --reset --yes").ok();
    play(&user, &script).says("body=second").says("body=third").says("output=A repository");
}

#[test]
fn a_verdict_names_the_changed_files_that_a_restriction_hid() {
    let user = User::new();
    let manifest = "name = 'acme'\nversion = '1.0.0'\nroles = ['reviewer']\n[capabilities]
        read = ['**/*.py']";
    user.write("../acme.wasm", with_manifest(ECHO, manifest));
    user.plugin("install ../acme.wasm --yes").ok();
    ["src/a.py", "tests/b.py", "tests/c.txt"].iter().for_each(|path| user.write(path, "1\n"));
    user.commit();
    let denials =
        || user.run("dispatch acme --range HEAD~..HEAD --offline --json").json()["denials"].clone();
    assert_eq!(denials(), serde_json::json!([]));
    for folder in ["src", "./src/"] {
        user.plugin(&format!("restrict acme --reset --only read={folder}")).ok();
        let resource = denials()[0]["resource"].as_str().unwrap().to_owned();
        assert!(
            resource.contains("tests/b.py")
                && !resource.contains("a.py")
                && !resource.contains("c.txt"),
            "{resource}"
        );
    }
}

#[test]
fn a_restriction_that_means_nothing_is_refused_and_installs_nothing() {
    let user = User::new();
    user.write(
        "acme.wasm",
        acme("1.0.0", "read = ['**/*.py']\nmodel = true\nhttp = ['a.example']"),
    );
    for (flags, says) in [
        ("--deny exec", "choose from, or within, `read`, `model`, `http`"),
        ("--deny http=b.example", "`a.example`"),
        ("--deny read=src/**", "--only 'read=GLOB'"),
        ("--deny model=big", "write --deny model"),
        ("--only model=big", "write --deny model"),
        ("--only read", "does not say what it may have"),
        ("--only read=README.md", "is not within what `acme` asks for"),
        ("--only read=../**", "below the repository's root"),
    ] {
        user.plugin(&format!("install acme.wasm --yes {flags}")).exits(2).says(says);
    }
    assert!(user.ready().is_empty());

    let allowed =
        |line: &str| user.plugin(&format!("{line} --json")).ok().json()["allowed"]["read"].clone();
    assert_eq!(allowed("install acme.wasm --yes --only read=src/**")[0], "src/**/*.py");
    assert_eq!(allowed("install acme.wasm")[0], "src/**/*.py");
    user.plugin("restrict acme --only read=lib/**").exits(2).says("--reset");
    assert_eq!(allowed("restrict acme --only read=src/a/**")[0], "src/a/**/*.py");
    user.plugin("remove acme").ok();
    assert!(allowed("install acme.wasm --yes").is_null());
}

#[test]
fn exported_consent_takes_the_restriction_to_another_machine() {
    let user = User::new();
    let plugin = acme("1.0.0", "http = ['a.example', 'b.example']");
    user.install(&plugin).ok();
    user.plugin("restrict acme --deny http=b.example").ok();
    let consent = user.plugin("list --export-consent").ok().stdout;
    for is_installed in [false, true] {
        let runner = user.colleague();
        runner.write("acme.wasm", &plugin);
        runner.write("../consent.toml", &consent);
        if is_installed {
            runner.plugin("sync --yes").ok();
        }
        runner.plugin("sync --consent ../consent.toml").ok();
        let allowed = &runner.plugin("inspect acme --json").ok().json()["allowed"];
        assert_eq!(allowed["http"], serde_json::json!(["a.example"]));
        runner
            .plugin("sync --consent ../consent.toml")
            .ok()
            .says("Every pinned plugin is installed");
    }
}

#[test]
fn a_command_writes_no_further_than_the_restriction_in_a_run_and_in_its_replay() {
    let user = User::new();
    user.write("../acme.wasm", probe("1.0.0", &["unused.invalid".into()]));
    user.plugin("install ../acme.wasm --yes --only write=src/**").ok();
    let team = "review.stages = ['look']\nagents.implementer.plugin = 'acme'
        agents.look = { plugin = 'acme', settings.script = 'note fine' }";
    user.write("triumvir.toml", team);
    user.write(
        "plan.md",
        "# Plan\n\n### Task 1: Write\n\nwrite src/a.txt a\nexec echo b > b.txt\n",
    );
    user.commit();
    user.run("run plan.md --iter it --offline --unsandboxed").ok();
    let files = user.git("diff --name-only main iter/it");
    assert!(files.contains("src/a.txt") && !files.contains("b.txt"), "{files}");
    user.run("replay it --unsandboxed").ok();
}
