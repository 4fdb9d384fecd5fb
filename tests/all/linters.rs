//! Checks that write SARIF, where only what a change introduces counts.

use serde_json::{Value, json};
use triumvir_testkit::Answer;

use crate::{
    ci::propose,
    world::{Ran, World, assert_has, is_implementer, obedient},
};

/// Reports each line of a `.src` file that has `BAD`, by its absolute path and its line's number.
const LINTER: &str = r#"find . -name '*.src' | sort | xargs awk -v root="$PWD" '
BEGIN { printf "{\"version\": \"2.1.0\", \"runs\": [{\"results\": [" }
match($0, /BAD[a-z]*/) {
  file = root substr(FILENAME, 2)
  printf "%s{\"ruleId\": \"no-bad\", \"level\": \"error\", \"message\": {\"text\": \"%s in %s, line %d\"}, ", comma, substr($0, RSTART, RLENGTH), file, FNR
  printf "\"locations\": [{\"physicalLocation\": {\"artifactLocation\": {\"uri\": \"file://%s\"}, \"region\": {\"startLine\": %d}}}]}", file, FNR
  comma = ","
}
END { print "]}]}" }' /dev/null > lint.sarif
"#;
const OLD: &str = "one\ntwo\nx = BADold\nthree\nfour\nfive\nsix\nseven\n";

fn configure(world: &World, command: &str, sarif: &str) {
    let check = format!("[checks.lint]\ncommand = {command:?}\nsarif = '{sarif}'\n");
    world.write("triumvir.toml", format!("project.test = 'sh run-tests.sh'\n{check}"));
    world.commit("Lint");
}

/// A project with one old finding, whose linter always exits with `status`.
pub fn linted(status: u8) -> World {
    let world = World::new();
    world.write("lint.sh", LINTER).write("a.src", OLD);
    configure(&world, &format!("sh lint.sh; exit {status}"), "lint.sarif");
    world
}

fn review(world: &World) -> (Ran, Value) {
    let ran = world.run("review main..HEAD --offline --json");
    let runs = ran.json()["evidence"].take();
    let lint = runs.as_array().unwrap().iter().find(|run| run["check"] == "lint").unwrap();
    (ran, lint["sarif"].clone())
}

/// `FILE:LINE RULE` of each finding that the checkout introduces.
#[track_caller]
fn introduced(world: &World) -> Vec<String> {
    let (ran, sarif) = review(world);
    let new = sarif["new"].as_array().unwrap_or_else(|| panic!("{ran:?}"));
    ran.exits(if new.is_empty() { 0 } else { 3 });
    let place = |it: &Value| format!("{}:{} {}", it["file"], it["line"], it["rule"]);
    new.iter().map(|it| place(it).replace('"', "")).collect()
}

#[test]
fn only_what_a_change_introduces_counts_whatever_the_exit_status() {
    let world = linted(1);
    for (change, expected) in [
        ("{ echo top; cat a.src; } > b; mv b a.src", ""),
        ("{ grep -v BAD a.src; echo '  x = BADold'; } > b; mv b a.src", ""),
        ("sed s/x/y/ a.src > b; mv b a.src", ""),
        ("{ echo top; cat a.src; } > b.src; rm a.src", ""),
        ("grep BAD a.src > b.src; rm a.src", ""),
        ("{ echo 'x = BADold'; cat a.src; } > b; mv b a.src", "a.src:1 no-bad"),
        ("cp a.src b.src", "b.src:3 no-bad"),
        ("sed s/BADold/BADnew/ a.src > b; mv b a.src", "a.src:3 no-bad"),
        ("{ grep -v BAD a.src; echo 'z = BADold'; } > b; mv b a.src", "a.src:8 no-bad"),
    ] {
        world.git("switch -q --detach main");
        assert!(world.program("sh").args(["-ec", change]).status().unwrap().success());
        world.commit("Propose");
        assert_eq!(introduced(&world).join(", "), expected, "{change}");
    }

    let world = linted(0);
    propose(&world, &[("b.src", "BADnew\n")]);
    let finding = json!({
        "severity": 70, "kind": "error", "file": "b.src", "line": 1, "rule": "no-bad",
        "message": "BADnew in b.src, line 1 [no-bad]", "suggestion": null,
    });
    let (ran, sarif) = review(&world);
    assert_eq!(sarif, json!({"report": "read", "new": [finding], "unlisted": 0, "old": 1}));
    let saved = ran.exits(3).out;
    assert_has(&saved, "canary");
    world.write("../report", saved);
    world.run("review main..HEAD --from ../report").exits(3).says("lint: 1 new finding, 1 old");
}

#[test]
fn a_review_says_that_it_leaves_uncommitted_settings_out() {
    let (world, note) = (linted(0), "is not as it is committed");
    propose(&world, &[("b.src", "BADnew\n")]);
    assert!(!review(&world).0.out.contains(note));
    world.write("triumvir.toml", "project.test = 'true'");
    review(&world).0.exits(3).says(note);
}

#[test]
fn a_linter_may_run_in_a_folder_and_find_more_than_is_listed() {
    let world = World::new();
    world.write("lint.sh", LINTER.replace("$PWD", ".").replace("file://", ""));
    world.write("app/a.src", OLD);
    configure(&world, "cd app && sh ../lint.sh", "app/lint.sarif");
    propose(&world, &[("app/a.src", &format!("x = BADold\n{OLD}"))]);
    assert_eq!(introduced(&world), ["app/a.src:1 no-bad"]);

    propose(&world, &[("app/b.src", &"BADnew\n".repeat(503))]);
    let (ran, sarif) = review(&world);
    assert_eq!((sarif["new"].as_array().unwrap().len(), &sarif["unlisted"]), (500, &json!(3)));
    ran.exits(3).says("introduces 503 findings");
}

#[test]
fn a_report_that_cannot_be_relied_on_fails_closed() {
    const CLEAN: &str = r#"{"version": "2.1.0", "runs": [{"results": []}]}"#;
    let world = World::new();
    // The base's own copy must not stand in for one that was not written.
    world.write("clean", CLEAN).write("out/lint.sarif", CLEAN);
    world.write("lint.sh", "cp clean out/lint.sarif\n");
    configure(&world, "sh lint.sh", "out/lint.sarif");
    let failed = |invocation: Value| {
        let run = json!({"results": [{"message": {"text": "m"}}], "invocations": [invocation]});
        format!("echo '{}' > out/lint.sarif", json!({"version": "2.1.0", "runs": [run]}))
    };
    let note = json!({"level": "error", "message": {"text": "no parser"}});
    for (script, cause) in [
        ("true", "out/lint.sarif, was not written"),
        ("ln -s ../clean out/lint.sarif", "is a symbolic link"),
        ("mv out real; ln -s real out; cp clean out/lint.sarif", "or lies behind one"),
        ("mkfifo out/lint.sarif", "is not a regular file"),
        ("cp clean out/lint.sarif; echo >> clean", "since the command changed clean"),
        (": > out/lint.sarif", "is empty"),
        ("echo All good > out/lint.sarif", "it is not SARIF"),
        (r"printf '\377\376{\0' > out/lint.sarif", "cannot be read as UTF-8"),
        ("dd if=/dev/null of=out/lint.sarif bs=1048576 seek=33", "has over 32 MiB"),
        (r#"echo '{"version": "2.1.0", "runs": []}' > out/lint.sarif"#, "no tool ran"),
        (&failed(json!({"executionSuccessful": false})), "it says that the tool failed"),
        (&failed(json!({"toolExecutionNotifications": [note]})), "the tool failed: no parser"),
    ] {
        propose(&world, &[("lint.sh", script)]);
        let (ran, sarif) = review(&world);
        assert_eq!(sarif, json!({"report": "unread"}), "{script}");
        ran.exits(3).says(cause);
    }
    propose(&world, &[("out/lint.sarif", &format!("{CLEAN}\n"))]);
    review(&world).0.exits(3).says("The change commits its report");
    propose(&world, &[("clean", &format!("\u{feff}{CLEAN}\r\n"))]);
    review(&world).0.exits(0);
}

#[test]
fn the_implementer_repairs_its_own_findings_and_commits_no_report() {
    let world = linted(1);
    let server = world.model(|request| match request.turn() {
        0 if is_implementer(request) && request.text().contains("The change introduces") => {
            Answer::bash("echo good > b.src; sh lint.sh")
        }
        _ => obedient(request),
    });
    world.plan(&["RUN: echo BADnew > b.src; sh lint.sh"]);
    let mut killed = world.command("run plan.md");
    let killed = Ran::from(killed.env("TRIUMVIR_KILL_AFTER_EVENT", "20").output().unwrap());
    assert_eq!(killed.says("baseline, lint: 0 new findings, 1 old").code, None);
    world.run("resume plan").exits(0).says("lint: 1 new finding, 1 old");

    let told = server.requests().into_iter().rfind(is_implementer).unwrap().text();
    assert_has(&told, "b.src:1: BADnew in b.src, line 1 [no-bad]");
    assert!(!told.contains("BADold"));
    assert_eq!(world.git("log --all --format=%s -- lint.sarif"), "");
    assert_has(&world.journal("plan"), "lint: 0 new findings, 1 old");
    world.run("replay plan").exits(0);
}

#[test]
fn a_merge_answers_for_what_it_brings_to_the_base_as_it_is_now() {
    let stricter = LINTER.replace("/BAD[a-z]*/", "/(BAD|odd)[a-z]*/");
    for (path, text, status) in [("c.src", "BADtheirs\n", 0), ("lint.sh", &stricter, 3)] {
        let world = linted(1);
        let _server = world.model(obedient);
        world.plan(&["RUN: echo odd > b.src"]).run("run plan.md").exits(0);
        world.write(path, text).commit("Go on");
        let said = if status == 0 { "0 new findings, 2 old" } else { "b.src:1: odd" };
        world.run("merge plan").exits(status).says(said);
    }
}

#[test]
fn a_linter_that_gives_no_report_is_charged_to_no_agent() {
    let world = linted(0);
    let server = world.model(obedient);
    configure(&world, "sh lint.sh", "other.sarif");
    let ran = world.plan(&["RUN: touch b"]).run("run plan.md").exits(3);
    ran.says("other.sarif, was not written").says("`checks.lint.sarif`");
    assert!(server.requests().is_empty());

    let broken = world.outside().join("state/broken");
    std::fs::create_dir(broken.parent().unwrap()).unwrap();
    world.configure(&format!("[sandbox]\nwrite = [{:?}]", broken.parent().unwrap()));
    configure(&world, &format!("test -e {} || sh lint.sh", broken.display()), "lint.sarif");
    world.plan(&[&format!("RUN: touch b {}", broken.display())]);
    world.run("run plan.md --iter later").exits(3).says("No change is to blame");
    std::fs::remove_file(broken).unwrap();
    world.run("resume later").exits(0);
    assert_eq!(world.stats("later")["tasks"][0]["rejections"], 0);
}

#[test]
#[ignore = "needs ruff and bandit"]
fn real_linters_report_only_what_is_new() {
    const SOURCE: &str = "import os\nimport json\nimport json\n\n\ndef read(text):\n    \
        return eval(text)\n\n\ndef write(value):\n    return json.dumps(value)\n";
    let tools = std::env::var("INTEGRATION_TOOLS").expect("run `cargo xtask integrations`");
    for (command, expected) in [
        ("ruff check --select F --output-format sarif -o lint.sarif", "src/new.py:2 F401"),
        ("bandit -q -r . -f sarif -o lint.sarif", "src/new.py:17 B307"),
    ] {
        let world = World::new();
        world.configure(&format!("sandbox.read = ['{tools}']")).write("src/old.py", SOURCE);
        configure(&world, &format!("{tools}/venv/bin/{command}"), "lint.sarif");
        let moved = format!("# Moved.\n{SOURCE}");
        world.git("switch -q --detach");
        world.git("mv src/old.py src/new.py");
        world.write("src/new.py", &moved).commit("Move");
        assert_eq!(introduced(&world), [""; 0]);
        assert_ne!(review(&world).1["old"], 0);

        let more = "\n\ndef again(text):\n    return eval(text)\n";
        world.write("src/new.py", format!("# Moved.\nimport sys\n{SOURCE}{more}")).commit("Add");
        assert_eq!(introduced(&world), [expected]);
    }
}
