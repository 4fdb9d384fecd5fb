//! Proofs in a run that rest on other files, and on what was proved before them.

use serde_json::json;
use triumvir_testkit::Answer;

use super::{
    BASIC, LAKEFILE, kettle,
    runs::{checked, is_about, prove, state},
};
use crate::{
    proofs::{pipeline, proof_table},
    teams::{answers, task, with_mate},
    world::{World, assert_has, obedient},
};

const GROWS: &str = "∀ n, n ≤ twice n";

/// A task that writes `text` to `file`, with `;;` for a line break.
fn writer(id: &str, file: &str, text: &str, more: &str) -> String {
    let lines = text.split(";;").map(|line| format!("'{line}' ")).collect::<String>();
    task(
        id,
        "implementer",
        &format!("Write it.\nRUN: (for l in {lines}; do echo $l; done) > {file}"),
        more,
    )
}

fn about_twice(file: &str, module: &str) -> String {
    format!("{}\ncontext = 'import {module}'\n", proof_table(file, GROWS))
}

#[test]
#[ignore = "needs Lean"]
fn a_later_proof_imports_an_earlier_tasks_file_and_is_checked_again_when_that_changes() {
    let world = World::new();
    let _server = world.model(obedient);
    world.write("math/lakefile.toml", LAKEFILE).write("math/Kettle/Keep.lean", "").commit("Begin");
    let (basic, grow) = ("math/Kettle/Basic.lean", "math/Kettle/Grow.lean");
    let lemmas = BASIC.replace('\n', ";;");
    let tasks = [
        writer("a", basic, &lemmas, ""),
        writer(
            "b",
            grow,
            &format!("import Kettle.Basic;;theorem goal : {GROWS} := le_twice"),
            &format!("needs = ['a']\n{}", about_twice(grow, "Kettle.Basic")),
        ),
        writer("c", "math/Kettle/Keep.lean", "def unrelated := 1", "needs = ['b']"),
    ];
    world.write("w.toml", tasks.concat());
    world.run("run w.toml").exits(0);
    assert_eq!(checked(&world), [json!(["goal", null])]);
    assert_has(&world.journal("w"), &format!("Imports compiled from source: {basic}."));
    world.run("replay w").exits(0).says("1 proof.");

    // The lemma is still true, of another `twice` than the one that `b` was asked about.
    let other = lemmas.replace("n + n", "n + 1").replace("right n n", "right n 1");
    world.write("w.toml", tasks.concat() + &writer("d", basic, &other, "needs = ['c']"));
    world.run("run w.toml").exits(3);
    assert_eq!(checked(&world)[1], json!(["goal", "different-statement"]));
}

#[test]
#[ignore = "needs Lean"]
fn a_prover_cannot_change_the_definitions_or_the_settings_that_its_statement_rests_on() {
    let world = kettle(World::new());
    world.commit("Begin");
    let _server = world.model(obedient);
    let text = format!("def twice (n : Nat) := n;;theorem goal : {GROWS} := Nat.le_refl");
    let file = "Kettle/Basic.lean";
    let task = writer("a", file, &text, &about_twice(file, "Kettle.Basic"));
    world.write("w.toml", task.replace("RUN: ", "RUN: echo broken > lakefile.toml; "));
    world.run("run w.toml").exits(3).says("It defines twice otherwise");
    assert_eq!(checked(&world)[0], json!(["goal", "different-statement"]));
}

#[test]
#[ignore = "needs Lean"]
fn without_a_lakefile_a_proof_imports_the_files_beside_it() {
    let world = World::new();
    let _server = world.model(obedient);
    let proof = format!("needs = ['a']\n{}", proof_table("B.lean", "1 < 2"));
    let tasks = [
        writer("a", "A.lean", "theorem less : 1 < 2 := by decide", ""),
        writer("b", "B.lean", "import A;;theorem goal : 1 < 2 := less", &proof),
        writer("c", "A.lean", "theorem less : 1 < 2 := sorry", "needs = ['b']"),
    ];
    world.write("w.toml", tasks.concat()).run("run w.toml").exits(3).says("`less` in A uses");
    assert_eq!(checked(&world)[..2], [json!(["goal", null]), json!(["goal", "sorry"])]);
}

#[test]
#[ignore = "needs Lean"]
fn the_builder_is_told_of_a_gap_in_an_import_and_its_repair_is_checked() {
    let world = kettle(World::new());
    world.write("Kettle/Basic.lean", BASIC.replace("Nat.le_add_right n n", "sorry"));
    world.commit("Leave a gap");
    let _server = world.model(|request| {
        let is_told = request.text().contains("`le_twice` in Kettle.Basic uses");
        match request.tool("bash") {
            Some(_) if is_told && request.turn() == 0 => {
                Answer::bash("sed -i 's/sorry/Nat.le_add_right n n/' Kettle/Basic.lean")
            }
            _ => obedient(request),
        }
    });
    let text = format!("import Kettle.Basic;;theorem goal : {GROWS} := le_twice");
    let file = "Kettle/Grow.lean";
    world.write("w.toml", writer("a", file, &text, &about_twice(file, "Kettle.Basic")));
    world.run("run w.toml").exits(0);
    assert_eq!(checked(&world), [json!(["goal", "sorry"]), json!(["goal", null])]);
}

#[test]
#[ignore = "needs Lean"]
fn a_fault_of_the_set_up_is_charged_to_no_agent() {
    let world = kettle(World::new());
    let _server = world.model(obedient);
    let text = format!("import Far;;theorem goal : {GROWS} := le_twice");
    world.write("w.toml", writer("a", "A.lean", &text, &about_twice("A.lean", "Kettle.Basic")));
    for (file, text, says) in [
        ("lean-toolchain", "leanprover/lean4:v4.9.0", "asks for leanprover/lean4:v4.9.0"),
        ("Kettle/Basic.lean", "def once := 1", "cannot read the statement of `goal`"),
    ] {
        world.write(file, text).commit("Break it");
        world.run("run w.toml").exits(2).says(says);
        assert_eq!(world.git("branch --list iter/*"), "");
        world.git(&format!("rm -q {file}"));
    }

    let require = "[[require]]\nname = 'far'\ngit = 'file:///nowhere'";
    world.write("Kettle/Basic.lean", BASIC).write("lakefile.toml", format!("{LAKEFILE}{require}"));
    world.commit("Require a package").run("run w.toml").exits(3).says("`far` is missing");
    assert_eq!(checked(&world).len(), 0);
    let far = ".lake/packages/far";
    world.write(&format!("{far}/lakefile.toml"), "name = 'far'\n[[lean_lib]]\nname = 'Far'");
    world.write(&format!("{far}/Far.lean"), BASIC).run("resume w").exits(0);
    assert_eq!(checked(&world), [json!(["goal", null])]);

    world.run("replay w").exits(0).says("1 proof.");
    std::fs::remove_dir_all(world.outside().join("repo/.lake")).unwrap();
    world.run("replay w").exits(0).says("`far` is missing");
}

#[test]
#[ignore = "needs Lean"]
fn formalize_tries_again_with_what_it_has_proved_since() {
    let world = with_mate();
    world.configure("[agents.formalize.settings]\nattempts = 1");
    let context = "import Std.Data.HashMap\n/-- Doubles. -/\ndef twice (n : Nat) := n + n";
    let _server = world.model(move |request| {
        let is_fixed = request.text().contains("fixed already");
        match request.turn() {
            0 if is_about("H1", request) && !is_fixed => state("∀ n, n ≤ twice (twice n)", context),
            0 if is_about("H2", request) => state(GROWS, context),
            _ if is_about("H2", request) => prove("le_twice", BASIC.split_once('\n').unwrap().1),
            _ if request.text().contains(&format!("theorem H2 : {GROWS}")) => {
                prove("fun n => Nat.le_trans (H2 n) (H2 _)", "")
            }
            _ => Answer::finish("blocked", "It needs a lemma"),
        }
    });
    let facts =
        "state H1 hypothesis Doubling twice never shrinks\nstate H2 hypothesis Nor does once";
    pipeline(&world, facts, "find * not-proved");
    world.run("run w.toml").exits(0);
    assert_eq!(checked(&world), [json!(["H1", null]), json!(["H2", null])]);
    assert!(!answers(&world, "w")["report"].contains("H1"));
}

#[test]
#[ignore = "needs Lean"]
fn formalize_builds_on_a_proof_that_the_host_accepted_in_a_project() {
    let world = kettle(with_mate());
    let source = format!("import Kettle.Basic\ntheorem goal : {GROWS} := le_twice");
    world.write("Kettle/Grow.lean", source).write("triumvir.toml", "").commit("Prove it");
    let _server = world.model(|request| match request.turn() {
        0 if is_about("H1", request) => state("3 ≤ twice 3", "import Kettle.Basic"),
        _ if is_about("H1", request) && request.text().contains("theorem goal") => {
            prove("goal 3", "")
        }
        _ => Answer::success(request),
    });
    let tasks = [
        task(
            "old",
            "mate",
            "state H1 hypothesis Three grows",
            &about_twice("Kettle/Grow.lean", "Kettle.Basic"),
        ),
        task("new", "formalize", "Formalize it.", "needs = ['old']"),
    ];
    world.write("w.toml", tasks.concat()).run("run w.toml").exits(0);
    assert_eq!(checked(&world), [json!(["goal", null]), json!(["H1", null])]);
}
