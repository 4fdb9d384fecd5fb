//! Fingerprints, the waivers in the base, and a report that another job has made.

use std::fs;

use serde_json::{Value, json};

use super::{Reviewer, finding, propose};
use crate::{
    linters::linted,
    world::{World, assert_has},
};

const FILE: &str = "triumvir-waivers.toml";

fn prints(world: &World, status: i32) -> Vec<String> {
    let verdict = world.run("review main..HEAD --json").exits(status).json();
    let findings = verdict["findings"].as_array().unwrap().iter();
    findings.map(|it| it["fingerprint"].as_str().unwrap().into()).collect()
}

/// Commits a file to `main`, under the change.
fn put_in_base(world: &World, path: &str, text: &str) {
    let head = world.git("rev-parse HEAD");
    world.git("switch -q main");
    world.write(path, text).commit("Go on");
    world.git(&format!("switch -q --detach {head}"));
}

fn entry(fingerprint: &str) -> String {
    format!("[[waiver]]\nfingerprint = '{fingerprint}'\nreason = 'It is meant so'\n")
}

#[test]
fn a_fingerprint_outlives_a_rebase_and_a_rewording_but_not_its_code() {
    let world = World::new();
    let reviewer = Reviewer::without_tests(&world);
    let code = "boil:\n  wait\npour:\n  wait\n";
    world.write("a", "one\ntwo\nthree\n").commit("Begin");
    propose(&world, &[("a", &format!("one\ntwo\nthree\n{code}"))]);
    let whole = json!({"severity": 50, "message": "It is all wrong"});
    reviewer.finds(json!([finding("a", 5, "Slow"), finding("a", 7, "Slow"), whole]));
    let first = prints(&world, 3);
    // Waivers hold these, so no release may change them.
    assert_eq!(first, ["918f3953f0a7042b", "3fda73139156f45e", "6ed92392f7ac0c29"]);

    put_in_base(&world, "a", "zero\none\ntwo\nthree\n");
    world.git("rebase -q main");
    let whole = json!({"severity": 45, "message": "None of it is right"});
    reviewer.finds(json!([finding("./a", 8, "It dawdles"), whole]));
    assert_eq!(prints(&world, 3), first[1..]);

    world.write("a", format!("zero\none\ntwo\nthree\n{}", code.replace("wait", "sleep")));
    world.commit("Sleep");
    assert!(prints(&world, 3).iter().all(|print| !first.contains(print)));
}

#[test]
fn what_is_printed_waives_a_finding_from_the_base_only_and_until_its_date() {
    let world = World::new();
    let reviewer = Reviewer::without_tests(&world);
    reviewer.finds(json!([finding("a", 1, "The lid is loose")]));
    propose(&world, &[("a", "lid\n")]);
    let said = world.run("review main..HEAD").exits(3).out;
    let pasted = said.split("base branch:\n").nth(1).unwrap().split("Or, ").next().unwrap();
    let (print, waiver) = (pasted.split('"').nth(1).unwrap(), pasted.replace("REASON", "It vents"));

    world.write(FILE, &waiver).commit("Excuse myself");
    let own = world.run("review main..HEAD").exits(3);
    own.says("error, from quality-reviewer").says("propose them on their own");
    world.git("reset -q --hard HEAD^");

    put_in_base(&world, FILE, &format!("{waiver}until = 2020-02-29"));
    world.run("review main..HEAD").exits(3).says("has expired").says("until 2020-02-29: It vents");

    put_in_base(&world, FILE, &format!("\u{feff}{waiver}until = 2999-01-01").replace('\n', "\r\n"));
    let formats = ["json", "sarif", "junit", "markdown", "github"];
    let outputs = formats.map(|it| format!("--output {it}=../{it}")).join(" ");
    world
        .run(&format!("review main..HEAD {outputs}"))
        .exits(0)
        .says("waived, from quality-reviewer");
    let reports = formats.map(|it| fs::read_to_string(world.outside().join(it)).unwrap());
    for report in &reports {
        assert!(report.contains(print) && report.contains("It vents"), "{report}");
    }
    let sarif: Value = serde_json::from_str(&reports[1]).unwrap();
    assert_eq!(sarif["runs"][0]["results"][0]["suppressions"][0]["kind"], "external");
}

#[test]
fn a_change_to_the_waivers_alone_passes_if_they_can_be_read() {
    let world = World::new();
    world.write("triumvir.toml", "review.stages = []").write(FILE, "[[waiver]\n").commit("Slip");
    propose(&world, &[(FILE, &entry("0123456789abcdef"))]);
    world.run("review main..HEAD").exits(0).says("does not count: line 1").says("for later ones");
    propose(&world, &[(FILE, &entry("0123"))]);
    world.run("review main..HEAD").exits(3).says("is not 16 hex digits");
}

#[test]
fn a_rejection_falls_with_its_findings_and_no_waiver_passes_what_is_red_or_failed() {
    let world = World::new();
    let reviewer = Reviewer::new(&world);
    let minor = |line| json!({"severity": 10, "file": "a", "line": line, "message": "Hm"});
    reviewer.finds(json!([minor(1), minor(2)]));
    propose(&world, &[("a", "lid\nspout\n")]);
    let [_rejection, lid, spout] = prints(&world, 3).try_into().unwrap();
    put_in_base(&world, FILE, &entry(&lid));
    world.run("review main..HEAD").exits(3).says("error, from quality-reviewer:\n  | Rejected");
    put_in_base(&world, FILE, &(entry(&lid) + &entry(&spout)));
    world.run("review main..HEAD").exits(0).says("waived, from quality-reviewer:\n  | Rejected");

    reviewer.finds(Value::Null);
    world.run("review main..HEAD").exits(3).says("INCOMPLETE");
    world.write("tests/a.t", "false\n").commit("Break it");
    put_in_base(&world, FILE, &entry(&prints(&world, 3)[0]));
    let red = world.run("review main..HEAD --offline").exits(3).says("error, from tests");
    assert!(!red.out.contains("To waive"), "{}", red.out);
}

#[test]
fn a_linters_findings_are_waived_one_by_one_and_its_lack_of_a_report_is_not() {
    let world = linted(1);
    world.configure("review.stages = []");
    propose(&world, &[("b.src", "BADone\nBADtwo\n")]);
    let [one, two] = prints(&world, 3).try_into().unwrap();
    put_in_base(&world, FILE, &entry(&one));
    let ran = world.run("review main..HEAD --output junit=../junit").exits(3);
    ran.says("waived, from lint")
        .says("error, from lint:\n  | b.src:2: BADtwo in b.src, line 2 (no-bad,");
    let junit = fs::read_to_string(world.outside().join("junit")).unwrap();
    assert_has(&junit, "name=\"lint\">\n      <failure message=\"b.src:2");
    put_in_base(&world, FILE, &(entry(&one) + &entry(&two)));
    world.run("review main..HEAD --strict").exits(0);

    world.write("tests/a.t", "false\n").commit("Break a test");
    world.run("review main..HEAD").exits(3).says("red-tests");
    propose(&world, &[("lint.sh", "true\n")]);
    put_in_base(&world, FILE, &entry(&prints(&world, 3)[0]));
    world.run("review main..HEAD").exits(3).says("red-check");
}

#[test]
fn the_waiver_of_a_protected_file_covers_that_very_edit() {
    let world = World::new();
    world.write("triumvir.toml", "review.stages = []").commit("Simplify");
    propose(&world, &[(".ci/run", "make\n")]);
    put_in_base(&world, FILE, &entry(&prints(&world, 3)[0]));
    world.write("other", "").commit("Go on").run("review main..HEAD").exits(0).says("waived");
    // The change has no tests, which is a doubt.
    let strict = world.run("review main..HEAD --strict --json").exits(3).json();
    assert_eq!(strict["doubted"][0]["fails"], true);
    world.write(".ci/run", "make\nleak\n").commit("Slip it in").run("review main..HEAD").exits(3);
}

#[test]
fn a_saved_report_is_judged_anew_and_must_be_about_the_change() {
    let world = World::new();
    let reviewer = Reviewer::without_tests(&world);
    reviewer.finds(json!([finding("a", 1, "The lid is loose")]));
    propose(&world, &[("a", "lid\n"), (".github/workflows/review.yml", "forge it\n")]);
    let made = world.run("review main..HEAD --json").exits(3).json();
    drop(reviewer);
    let judge = |forge: &dyn Fn(&mut Value)| {
        let mut report = made.clone();
        forge(&mut report);
        fs::write(world.outside().join("report"), report.to_string()).unwrap();
        world.run("review main..HEAD --from ../report --json")
    };
    assert_eq!(judge(&|_| {}).exits(3).json(), made);
    let excused = judge(&|report| {
        (report["status"], report["fail_on"]) = ("PASSED".into(), Value::Null);
        let finding = &mut report["findings"][1];
        (finding["fails"], finding["fingerprint"]) = (false.into(), "0123456789abcdef".into());
        finding["waiver"] = json!({"reason": "Trust me", "until": null, "by": "owner"});
    });
    assert_eq!(excused.exits(3).json(), made);
    let emptied = judge(&|report| report["findings"] = json!([])).exits(3).json();
    assert_eq!(emptied["findings"], json!([made["findings"][0]]));
    assert_has(&emptied["findings"][0].to_string(), "a protected file was changed");

    for (field, value, says) in [
        ("head", &made["base"], "is about"),
        ("merge_base", &made["head"], "is about"),
        ("base", &made["head"], "another base"),
        ("base", &json!("main"), "another base"),
        ("version", &json!(2), "has version 2"),
        ("errors", &Value::Null, "not a report"),
    ] {
        judge(&|report| report[field] = value.clone()).exits(2).says(says);
    }
    world.run("review main..HEAD --from ../report --offline").exits(2).says("cannot be used with");
}
