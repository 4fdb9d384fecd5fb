//! `plugin test --fixtures`, with no key and no network.

use super::*;

const MANIFEST: &str = "name = 'probe'\nversion = '1.0.0'\nroles = ['reviewer', 'implementer']
    settings.script.default = ''\n[capabilities]\nread = ['**']\nwrite = ['**']\nhistory = true
    exec = true\nmodel = true\nhttp = ['api.invalid']";

const WHOLE: &str = r#"
task = """
changed-files BASE TIP
http POST https://api.invalid/v1?q=1 lodash
ask Is it sound?
finding 70 review a.py:1 too hot
finding 70 review a.py:2 too cold
status changes-requested
"""
removed = ["old.py"]

[[model]]
hears = "Is it sound?"
call = "bash"
arguments = { command = "ls" }

[[http]]
method = "POST"
url = "https://api.invalid/v1?q=1"
hears = "lodash"
status = 201
body = "noted"

[expect]
status = "changes-requested"
summary = """
changed-files: ok modified:a.py:+1:-1 deleted:old.py:+0:-1 added:triumvir.toml:+1:-0
http: ok status=201 body=noted
ask: ok stop=complete calls=bash"""
findings = [{ file = "a.py" }, { line = 1, kind = "review", message = "hot" }]
"#;

fn author() -> User {
    let user = User::new();
    user.write("probe.wasm", with_manifest(PROBE, MANIFEST));
    user
}

fn add(user: &User, name: &str, fixture: &str) {
    user.write(format!("cases/{name}/fixture.toml"), fixture);
    for (path, text) in [
        ("before/a.py", "1\n"),
        ("before/old.py", "gone\n"),
        ("after/a.py", "2\n"),
        ("after/triumvir.toml", "not a configuration\n"),
    ] {
        user.write(format!("cases/{name}/{path}"), text);
    }
}

fn test(user: &User, more: &str) -> Outcome {
    user.plugin(&format!("test probe.wasm --unsandboxed --fixtures cases{more}"))
}

#[test]
fn a_fixture_scripts_the_change_the_model_and_the_web() {
    let user = author();
    add(&user, "whole", WHOLE);
    add(&user, "windows", &format!("\u{feff}{}", WHOLE.replace('\n', "\r\n")));
    let writes = "role = 'implementer'\nsettings.script = \"write b.txt made\\nask Hi\"
        [expect]\nstatus = 'done'\nsummary = 'ask: unavailable'\nfiles = { 'b.txt' = 'made' }";
    add(&user, "writes", writes);
    assert_eq!(
        test(&user, "").ok().stdout,
        "ok      whole\nok      windows\nok      writes\n3 passed, 0 failed\n"
    );
    let one = test(&user, "/whole --json").ok().json();
    assert_eq!(
        (&one["passed"], &one["fixtures"][0]["report"]["status"]),
        (&1.into(), &"changes_requested".into())
    );
}

#[test]
fn each_way_to_differ_fails_its_fixture_and_is_named() {
    let user = author();
    let differences = [
        (
            "status = \"changes-requested\"",
            "status = \"approved\"",
            "is changes_requested, not approved",
        ),
        ("body=noted", "body=other", "the summary lacks"),
        (
            "line = 1",
            "line = 2",
            r#"no finding has { line = 2, kind = "review", message = "hot" }"#,
        ),
        ("{ file = \"a.py\" }, ", "", "a finding was not expected"),
        ("hears = \"Is it sound?\"", "hears = \"Other\"", r#"had not heard "Other""#),
        ("ask Is it sound?", "ask Is it sound?\nsend More", "reply 2, which the fixture lacks"),
        ("[[http]]", "[[model]]\n[[http]]", "it took 1 of the model's 2 replies"),
        (
            "hears = \"lodash\"",
            "hears = \"other\"",
            "no [[http]] fits its request: POST api.invalid/v1?q=1",
        ),
        ("[expect]", "[[http]]\nurl = 'https://api.invalid/b'\n[expect]", "did not request GET"),
        ("[expect]", "[expect]\nfiles = { 'a.py' = '3' }", r#""a.py" lacks "3""#),
        ("status changes-requested", "trap", "it trapped"),
    ];
    for (name, (from, to, _)) in ('a'..).zip(differences) {
        add(&user, &name.to_string(), &WHOLE.replace(from, to));
    }
    let result = test(&user, " --json").exits(3).json();
    assert_eq!(result["failed"], differences.len());
    for (outcome, (.., says)) in result["fixtures"].as_array().unwrap().iter().zip(differences) {
        assert!(outcome["problems"][0].as_str().unwrap().contains(says), "{outcome}");
    }
    test(&user, "/a").exits(3).says("FAILED  a\n").says("too hot").says("0 passed, 1 failed");
}

#[test]
fn a_fixture_with_a_mistake_is_refused_before_any_runs() {
    let user = author();
    test(&user, "").exits(2).says("has no fixtures");
    add(&user, "a", WHOLE);
    for (from, to, says) in [
        ("removed =", "removes =", "line 10: unknown field `removes`"),
        ("\"old.py\"]", "\"older.py\"]", "which is not in before/"),
        ("status = \"changes-requested\"", "status = \"fine\"", "unknown variant `fine`"),
        ("call = \"bash\"", "", "`arguments` and no `call`"),
        ("url = \"https://", "url = \"", "is not an address"),
    ] {
        add(&user, "b", &WHOLE.replace(from, to));
        assert_eq!(test(&user, "").exits(2).says("b/fixture.toml").says(says).stdout, "");
    }
    fs::remove_file(user.repo.join("cases/b/fixture.toml")).unwrap();
    test(&user, "").exits(2).says("cannot read the fixture");
}
