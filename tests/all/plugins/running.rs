//! Plugins at work: `plugin test`, and installed ones in a run.

use triumvir_testkit::{Answer, ModelServer};

use super::*;

/// A user with probe.wasm, which can fill any role and asks for everything.
fn prober() -> User {
    let manifest = "name = 'probe'\nversion = '1.0.0'\nroles = ['reviewer', 'implementer']\n\
        settings.script = {}\n[capabilities]\nread = ['**']\nwrite = ['**']\nhistory = true\n\
        exec = true\nmodel = true\nhttp = ['127.0.0.1:9']";
    let user = User::new();
    user.write("../probe.wasm", with_manifest(PROBE, manifest));
    user
}

fn test(user: &User, script: &str, more: &str) -> Outcome {
    user.plugin(&format!(
        "test ../probe.wasm --offline --unsandboxed --set 'script={script}' {more}"
    ))
}

#[test]
fn test_shows_notes_denials_and_traps_and_installs_nothing() {
    let user = prober();
    test(&user, "note hi", "").exits(2).says("needs your consent");
    test(&user, "note hi\\e[2J\ndiff BASE TIP\nwrite a.txt a", "--yes")
        .ok()
        .says(r"note: hi\u{1b}[2J")
        .says("shell=True")
        .says("`probe` was denied")
        .says("a.txt")
        .says("Status: approved");
    test(&user, "err no luck", "--yes").exits(3).says("no luck");
    test(&user, "trap", "--yes").exits(3).says("unreachable");
    assert!(user.ready().is_empty());
}

#[test]
fn test_works_on_a_copy_of_real_commits() {
    let user = prober();
    user.write("new.txt", "real work\n");
    user.commit();
    test(&user, "read new.txt", "--yes --range nope..HEAD").exits(2).says("not a range");
    let script = "diff BASE TIP\nwrite new.txt changed\nread new.txt";
    test(&user, script, "--yes --range HEAD~..HEAD --role implementer")
        .ok()
        .says("+real work")
        .says("read: ok changed");
    assert_eq!(user.git("status --porcelain"), "");
}

/// Installs the probe as the implementer of a plan whose one task is `script`.
fn planner(script: &str) -> (User, Vec<u8>) {
    let user = prober();
    user.plugin("install ../probe.wasm --yes").ok();
    let team = "review.stages = ['look']\n\
        agents.implementer = { plugin = 'probe', settings.script = '' }\n\
        agents.look = { plugin = 'probe', settings.script = 'note fine' }\n";
    user.write("triumvir.toml", team);
    user.write("plan.md", format!("# Plan\n\n### Task 1: Write\n\n{script}\n"));
    user.commit();
    let plugin = user.bytes("../probe.wasm");
    (user, plugin)
}

#[test]
fn a_plugin_for_another_interface_version_is_refused_before_a_branch_exists() {
    let (user, plugin) = planner("write a.txt a");
    // As another release of Triumvir would have left it.
    let other = replace(&plugin, "@0.1.1", "@0.9.0");
    fs::write(user.stored(&other), &other).unwrap();
    for file in ["triumvir.lock", "../.local/share/triumvir/plugins/installed.toml"] {
        user.write(file, user.read(file).replace(&sha256(&plugin), &sha256(&other)));
    }
    user.run("run plan.md --offline")
        .exits(2)
        .says("`probe` was built for triumvir:agent 0.9.0, and this Triumvir speaks 0.1.1")
        .says("triumvir plugin update");
    assert_eq!(user.git("branch --list iter/*"), "");
}

#[test]
fn plugin_files_from_a_newer_release_ask_only_for_an_upgrade() {
    let (user, _) = planner("write a.txt a");
    for file in ["../.local/share/triumvir/plugins/installed.toml", "triumvir.lock"] {
        let stored = user.read(file);
        user.write(file, stored.replace("version = 1\n", "version = 2\n"));
        for command in ["plugin list", "run plan.md --offline"] {
            user.run(command).exits(2).says("fix: upgrade Triumvir\n");
        }
        user.write(file, stored);
    }
}

#[test]
fn replacing_a_plugin_during_a_run_changes_nothing() {
    let (user, plugin) = planner("ask now\nwrite a.txt a");
    let stored = user.stored(&plugin);
    let model = ModelServer::start_keyless(move |_| {
        fs::write(&stored, "replaced").unwrap();
        Answer::finish("done", "nothing to add")
    });
    let settings = format!("[models.default]\napi = 'openai'\nname = 'a'\nurl = '{}'", model.url());
    user.write("../.config/triumvir/config.toml", settings);

    let report = user.run("run plan.md --iter it --json --unsandboxed").ok().json();
    assert_eq!(fs::read(user.stored(&plugin)).unwrap(), b"replaced");
    let stats = user.git(&format!("show iter/it:{}", report["stats"].as_str().unwrap()));
    assert!(stats.contains(&sha256(&plugin)), "{stats}");
}

#[test]
fn dispatch_tries_an_installed_or_built_in_reviewer_on_real_commits() {
    let user = User::new();
    let manifest = "name = 'look'\nversion = '1.0.0'\nroles = ['implementer', 'reviewer']\n\
        settings.script = {}\n[capabilities]\nread = ['**']\nwrite = ['**']\nhistory = true\n\
        exec = true\nmodel = true\nhttp = ['127.0.0.1:9']";
    user.install(&with_manifest(PROBE, manifest)).ok();
    user.write("triumvir.toml", "agents.look.settings.script = \"diff BASE TIP\\nread new.txt\"");
    user.commit();
    user.git("switch -q -c change");
    user.write("new.txt", "real work\n");
    user.commit();
    user.git("switch -q main");
    user.write("later.txt", "no part of it\n");
    user.commit();

    let dispatch = |line: &str| user.run(&format!("dispatch {line} --offline --unsandboxed"));
    let seen = dispatch("look --range main..change").ok().says("Status: approved");
    assert!(!seen.says("+real work").says("read: ok real work").stdout.contains("later.txt"));
    dispatch("quality-reviewer --range main...change --task Look").ok().says("Status: approved");
    dispatch("look --range main").exits(2).says("not a range");
    dispatch("look --range main..").exits(2).says("holds no commit");
    dispatch("look --range main..change --iter a").exits(2).says("cannot be used with");
    assert_eq!(user.git("status --porcelain"), "");
}

#[test]
fn the_hint_after_an_install_keeps_the_projects_stages() {
    let user = User::new();
    user.write("triumvir.toml", "review.stages = ['quality-reviewer', 'sql']");
    let reviewer = with_manifest(ECHO, "name = 'acme'\nversion = '1.0.0'\nroles = ['reviewer']");
    let stages = r#"stages = ["quality-reviewer", "sql", "acme"]"#;
    user.install(&reviewer).ok().says(stages);
    user.plugin("inspect acme").ok().says(stages);
}
