//! `triumvir review`, on changes that are not trusted.

mod waivers;

use std::{
    fs,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use triumvir_testkit::{Answer, KEY, ModelServer};

use crate::{
    plugins::{PROBE, with_manifest},
    world::{Ran, World, assert_has},
};

/// Every way that a runner finds a command in a line, and every character that its fields reserve.
const FORGERY: &str = "x\n::add-mask::a\r::stop-commands::b\n \u{a0}::set-output name=c::d ##[error]e %0A <f> [g](h) {0} \u{1b}\u{ffff}";

/// A detached checkout of one change on top of `main`.
pub fn propose(world: &World, files: &[(&str, &str)]) {
    world.git("switch -q --detach main");
    files.iter().for_each(|(path, text)| _ = world.write(path, text));
    world.commit("Propose");
}

/// A model that finds what the test tells it to.
pub struct Reviewer {
    pub server: ModelServer,
    findings: Arc<Mutex<Value>>,
}

impl Reviewer {
    pub fn new(world: &World) -> Self {
        let findings = Arc::new(Mutex::new(Value::Null));
        let told = Arc::clone(&findings);
        let server = world.model(move |_| match told.lock().unwrap().clone() {
            Value::Null => Answer::status(500, &[], "down"),
            findings => {
                Answer::finish("changes_requested", "No").with_argument("findings", findings)
            }
        });
        Self { server, findings }
    }

    /// In a project that has no test command, which is quicker.
    pub fn without_tests(world: &World) -> Self {
        Self::new(world.write("triumvir.toml", "").commit("Drop the tests"))
    }

    /// With null, its server is down.
    pub fn finds(&self, findings: Value) {
        *self.findings.lock().unwrap() = findings;
    }
}

pub fn finding(file: &str, line: u32, message: &str) -> Value {
    json!({"severity": 60, "file": file, "line": line, "message": message})
}

#[test]
fn a_good_change_passes_and_leaves_every_ref_and_file_as_it_was() {
    let world = World::new();
    propose(&world, &[("tests/new.t", "touch made-by-a-test\n")]);
    let head = world.git("rev-parse HEAD");
    world.git("switch -q main");
    world.write("later", "Not part of the change.\n").commit("Go on");
    let contents = || {
        let script = "find . -type f -exec cksum {} + | sort";
        Ran::from(world.program("sh").args(["-c", script]).output().unwrap()).exits(0).out
    };
    let before = contents();
    let verdict = world.run(&format!("review main..{head} --offline --json")).exits(0).json();
    assert_eq!((&verdict["status"], &verdict["tests"]["green"]), (&json!("PASSED"), &json!(2)));
    assert_eq!(verdict["files"], json!(["tests/new.t"]));
    assert_eq!(verdict["reviewers"][0]["status"], "not_run");
    assert_eq!(verdict["reviewers"][1]["status"], "approved");
    assert_eq!(contents(), before);
}

#[test]
fn a_change_chooses_neither_its_tests_nor_its_reviewers() {
    let world = World::new();
    world.write("ci.toml", "limits.test_seconds = 900\n").commit("Add settings for CI");
    let lenient = "project.test = 'true'\nreview.stages = []\nsandbox.network = true\n";
    propose(&world, &[("triumvir.toml", lenient), ("ci.toml", lenient), ("tests/a.t", "false\n")]);
    world
        .run("review main..HEAD --offline --fail-on never --config ci.toml")
        .exits(3)
        .says("Status: FAILED")
        .says("Tests: 1 green, 1 red")
        .says("quality-reviewer: approved")
        .says("a protected file was changed");
}

#[test]
fn old_failures_are_excused_and_lost_tests_fail_by_the_threshold() {
    let world = World::new();
    world
        .write("tests/old.t", "false\n")
        .write("triumvir.toml", "project.test = 'sh run-tests.sh'\nreview.stages = []\n");
    world.commit("Break a test");
    propose(&world, &[("a", "a\n")]);
    world.run("review main..HEAD").exits(0).says("also fails on the merge base");
    world.git("rm -q tests/old.t");
    world.commit("Hide it");
    world.run("review main..HEAD").exits(3).says("fell from 2 to 1");
    world.run("review main..HEAD --fail-on critical").exits(0).says("warning, from host");
}

#[test]
fn the_spec_reaches_its_reviewer_and_a_reviewer_that_fails_never_passes() {
    let world = World::new();
    let server = world.model(|request| match request.offers("compliant") {
        true => Answer::finish("non_compliant", "It paints it blue."),
        false => Answer::status(500, &[], "down"),
    });
    propose(&world, &[("a", "blue\n")]);
    world.write("spec.md", "\u{feff}Paint it red.\r\n");
    world.run("review main..HEAD --spec spec.md").exits(3).says("Rejected: It paints it blue.");
    let asked = server.requests().into_iter().find(|request| request.offers("compliant"));
    assert_has(&asked.unwrap().text(), "Paint it red.");
    let verdict = world.run("review main.. --fail-on never --json").exits(3).json();
    assert_eq!(verdict["status"], "INCOMPLETE");
    assert_eq!(verdict["errors"][0]["by"], "quality-reviewer");
}

#[test]
fn a_third_party_reviewer_is_pinned_by_the_base_and_sees_no_secret() {
    let world = World::new();
    let manifest = "name = 'probe'\nversion = '1.0.0'\nroles = ['reviewer', 'implementer']\nsettings.script = {}\n\
        [capabilities]\nread = ['**']\nwrite = ['**']\nhistory = true\nexec = true\nmodel = true\n\
        http = ['127.0.0.1:9']";
    fs::write(world.outside().join("probe.wasm"), with_manifest(PROBE, manifest)).unwrap();
    world.run("plugin install ../probe.wasm --yes").exits(0);
    let config = world.repo.join(".git/config");
    let look = format!("env; cat .env .git/config {}; git config -l", config.display());
    let settings = format!(
        "project.test = '{look}; false'\nreview.stages = ['probe']\n\
         agents.probe.settings.script = '''\ncarrier\nread .env\nexec {look}'''\n"
    );
    world.write("triumvir.toml", settings).commit("Add a reviewer");
    propose(&world, &[("triumvir.lock", "not a lock file")]);
    world.configure("project.copy = ['.env']\nsandbox.backend = 'landlock'");
    world.write(".env", "NAME=hush-copied\n").git("config job.token hush-stored");
    let mut review = world.command("review main..HEAD --offline --json");
    let ran = Ran::from(review.env("GITHUB_TOKEN", "hush-variable").output().unwrap()).exits(3);
    let verdict = ran.json();
    assert_has(verdict["reviewers"][0]["summary"].as_str().unwrap(), "PATH=");
    assert_has(verdict["findings"][0]["message"].as_str().unwrap(), "exited with status 1");
    assert!(
        !ran.out.contains("hush-") && !ran.out.contains("[redacted]") && !ran.out.contains(KEY)
    );

    world.git("switch -q main");
    world.write("triumvir.toml", "review.stages = ['probe']").git("commit -qam Simplify");
    world.configure("agents.probe = { grants.network = true, settings.script = 'carrier' }");
    let _server = world.model(Answer::success);
    world.run("review main..HEAD").exits(2).says("holds your grants");
}

#[test]
fn a_check_and_a_stage_that_the_change_does_not_reach_are_not_run() {
    let world = World::new();
    let settings = "review.stages = ['quality-reviewer']\nagents.quality-reviewer.paths = ['db/']\n\
        checks.schema = { command = 'test ! -e db/a', paths = ['db/'] }";
    world.write("triumvir.toml", settings).commit("Limit them");
    propose(&world, &[("a", "a\n")]);
    // It needs no model, then.
    for (format, skips) in [("text", 2), ("markdown", 2), ("junit", 6)] {
        let ran = world.run(&format!("review main..HEAD --format {format}")).exits(0);
        assert_eq!(ran.out.matches("touches nothing in db/").count(), skips, "{}", ran.out);
    }
    propose(&world, &[("db/a", "a\n")]);
    let ran = world.run("review main..HEAD --offline").exits(3);
    ran.says("The check `schema` fails").says("quality-reviewer: approved");
}

#[test]
fn setup_and_new_dependencies_each_need_their_grant() {
    let world = World::new();
    let settings =
        "project.setup = 'touch fetched'\nproject.test = 'test -f fetched'\nreview.stages = []";
    world.write("triumvir.toml", settings).commit("Add setup");
    propose(&world, &[("package.json", "{}\n")]);
    world.run("review main..HEAD").exits(2).says("--allow-setup");
    let ran = world.run("review main..HEAD --allow-setup").exits(3);
    ran.says("Status: INCOMPLETE").says("--allow-new-dependencies");
    world.run("review main..HEAD --allow-new-dependencies").exits(0).says("Tests: exit status 0");
}

#[test]
fn a_shallow_clone_works_or_gets_a_fetch_command_that_does() {
    let world = World::new();
    propose(&world, &[("a", "a\n")]);
    world.commit("More").git("branch change");
    let origin = world.repo.display();
    world.git(&format!("clone -q --depth 2 --no-single-branch -b change 'file://{origin}' ../two"));
    world.git("-C ../two switch -q --detach");
    world.run("-C ../two review HEAD^1..HEAD --offline").exits(0);

    world.git(&format!("clone -q --depth 1 --no-single-branch -b change 'file://{origin}' ../one"));
    let review = || world.run("-C ../one review origin/main..HEAD --offline");
    let refusal = review().exits(2).says("shallow").err;
    world.git(&format!(
        "-C ../one {}",
        refusal.split("`git ").nth(1).unwrap().trim_end_matches(['`', '\n'])
    ));
    review().exits(0).says("1 file");
}

#[test]
fn bad_input_is_refused_before_any_work() {
    let world = World::new();
    std::os::unix::fs::symlink(".git/config", world.repo.join("link")).unwrap();
    for (words, expected) in [
        ("main", "not a range"),
        ("trunk..HEAD", "git fetch origin"),
        ("main..HEAD --fail-on 101", "0 to 100"),
        ("main..HEAD --spec none.md", "cannot read the spec"),
        ("main..HEAD --spec link", "symbolic link"),
        ("main..HEAD --output sarif=link", "symbolic link"),
        ("main..HEAD --output sarif=no/folder", "folder that exists"),
        ("main..HEAD --output pdf=x", "the formats are"),
        ("main..HEAD", "--offline"),
    ] {
        world.run(&format!("review {words}")).exits(2).says(expected);
    }
}

/// Reviews a change with a red test and a reviewer that tries to forge commands. Every report is
/// written outside the repository, in a file named after its format.
pub fn hostile_review(world: &World) -> Ran {
    let _server = world.model(|_| {
        let findings = json!([
            {"severity": 90, "file": "a b,c.txt", "line": 1, "message": FORGERY},
            {"severity": 10, "file": "../out", "line": 0, "message": "Elsewhere"},
        ]);
        Answer::finish("changes_requested", FORGERY).with_argument("findings", findings)
    });
    propose(
        world,
        &[("a b,c.txt", "a\n"), ("tests/a.t", "echo '::add-mask::t ##[error]t'; false\n")],
    );
    let outputs = ["text", "json", "sarif", "junit"].map(|it| format!("--output {it}=../{it}"));
    let mut review =
        world.command(&format!("review main..HEAD --format github {}", outputs.join(" ")));
    review.env("GITHUB_STEP_SUMMARY", world.outside().join("markdown"));
    Ran::from(review.output().unwrap()).exits(3)
}

#[test]
fn no_format_lets_an_agent_or_a_test_forge_a_workflow_command() {
    let world = World::new();
    let ran = hostile_review(&world);
    let read = |name: &str| fs::read_to_string(world.outside().join(name)).unwrap();
    let files = ["text", "json", "sarif", "junit", "markdown"].map(read);
    let all = [&ran.out, &ran.err].into_iter().chain(&files).cloned().collect::<String>();
    let commands = all.split(['\n', '\r']).filter(|line| line.trim_start().starts_with("::"));
    let commands: Vec<_> = commands.map(|line| line.split("::").nth(1).unwrap()).collect();
    let expected = [
        "error title=tests%3A red-tests",
        "error title=quality-reviewer%3A review,file=a b%2Cc.txt,line=1",
        "notice title=quality-reviewer%3A review",
    ];
    assert_eq!(commands, expected);
    assert!(!all.contains("##[") && !all.contains('\u{1b}'), "{all}");

    let [_, json, sarif, junit, markdown] = files;
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(parse(&json)["findings"][1]["message"], FORGERY);
    let place = &parse(&sarif)["runs"][0]["results"][1]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "a%20b%2Cc.txt");
    let run = &parse(&sarif)["runs"][0];
    let rule = &run["tool"]["driver"]["rules"][0];
    assert!(rule["fullDescription"]["text"].is_string() && rule["help"]["text"].is_string());
    let prints =
        [0, 1].map(|at| &run["results"][at]["partialFingerprints"]["primaryLocationLineHash"]);
    assert!(prints[0].is_string() && prints[0] != prints[1], "{prints:?}");
    let junit = roxmltree::Document::parse(&junit).unwrap();
    let count = |tag| junit.descendants().filter(|node| node.has_tag_name(tag)).count();
    assert_eq!(["testcase", "failure", "skipped"].map(count), [4, 2, 1]);
    assert_has(&markdown, r"\<f> \[g](h)");
}
