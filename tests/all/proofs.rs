//! Proofs on a machine without Lean. Those in `lean` need it, and run by `cargo xtask lean`.

mod lean;

use std::{env, fs, os::unix::fs::symlink};

use triumvir_testkit::Answer;

use crate::{
    teams::{answers, task, with_mate},
    world::{Ran, World, assert_has},
};

/// A workflow that states hypotheses, formalizes them, and then runs `last` as the agent `mate`.
fn pipeline(world: &World, facts: &str, last: &str) {
    let tasks = [
        task("think", "mate", facts, ""),
        task("prove", "formalize", "Formalize them.", "needs = ['think']"),
        task("report", "mate", last, "needs = ['prove']"),
    ];
    world.write("w.toml", tasks.concat());
}

fn proof_table(file: &str, statement: &str) -> String {
    format!("[[task.proof]]\nfile = '{file}'\ntheorem = 'goal'\nstatement = '{statement}'")
}

/// Runs the binary with every program on PATH but `lean`.
fn without_lean(world: &World, words: &str) -> Ran {
    let others = world.outside().join("others");
    fs::create_dir_all(&others).unwrap();
    let path = env::var_os("PATH").unwrap();
    let (with, without): (Vec<_>, Vec<_>) =
        env::split_paths(&path).partition(|bin| bin.join("lean").exists());
    for program in with.iter().flat_map(|bin| fs::read_dir(bin).unwrap().flatten()) {
        if program.file_name() != "lean" {
            _ = symlink(program.path(), others.join(program.file_name()));
        }
    }
    let path = env::join_paths(without.into_iter().chain([others])).unwrap();
    world.command(words).env("PATH", path).output().unwrap().into()
}

#[test]
fn verify_refuses_bad_input_and_says_how_to_get_lean() {
    let world = World::empty();
    world.write("a.lean", "theorem goal : True := trivial").write("wide.lean", b"\xff\xfet\0");
    for (words, says) in [
        ("a.lean --theorem goal --statement True", "install Lean 4"),
        ("b.lean --theorem goal --statement True", "cannot read the proof"),
        ("wide.lean --theorem goal --statement True", "not UTF-8"),
        ("a.lean --theorem goal --statement True --context c.lean", "cannot read the context"),
        ("a.lean --theorem '' --statement True", "not the name of a theorem"),
        ("a.lean --theorem goal --statement ' '", "is empty"),
        (
            "a.lean --theorem goal --statement True --import Kettle/Basic.lean",
            "--import Kettle.Basic",
        ),
    ] {
        without_lean(&world, &format!("verify {words}")).exits(2).says(says);
    }
}

#[test]
fn doctor_passes_without_lean() {
    without_lean(&World::new(), "doctor --offline").exits(0).says("lean          not on PATH");
}

#[test]
fn a_workflow_with_proofs_is_refused_if_they_cannot_be_checked() {
    let world = World::new();
    for (file, statement, says) in [
        ("a.lean", "True", "`lean` is not on PATH"),
        ("../a.lean", "True", "w.toml:2: task `a`: \"../a.lean\" is not a file's path"),
        ("a.lean", "", "the statement of `goal` is empty"),
    ] {
        world.write("w.toml", task("a", "echo", "Prove it.", &proof_table(file, statement)));
        without_lean(&world, "run w.toml --offline").exits(2).says(says);
    }
    assert_eq!(world.git("branch --list iter/*"), "");
}

#[test]
fn formalize_is_not_done_without_a_model_or_lean_and_the_run_goes_on() {
    let world = with_mate();
    let _server = world.model(|_| Answer::status(400, &[], "No request was expected."));
    pipeline(&world, "state H1 hypothesis All is well", "find H1 not-proved\nbriefing proofs.json");
    for (iter, flag, lack) in [("a", "--offline", "needs a model"), ("b", "", "needs Lean 4")] {
        without_lean(&world, &format!("run w.toml --iter {iter} {flag}")).exits(0);
        let answers = answers(&world, iter);
        assert_has(&answers["prove"], &format!("Not done: formalizing {lack}"));
        assert_has(&answers["report"], lack);
        assert_has(&answers["report"], "briefing: not-found");
        assert_has(&world.journal(iter), "Task prove: H1 is not proved.");
    }
}

#[test]
fn a_claim_that_cannot_be_checked_stops_the_run() {
    let world = with_mate();
    let claim = "state goal lean-statement True\noutput proof:goal theorem goal : True := trivial";
    world.write("w.toml", task("a", "mate", claim, "") + &task("b", "echo", "On", "needs = ['a']"));
    without_lean(&world, "run w.toml --offline").exits(3).says("`lean` is not on PATH");
    assert!(!answers(&world, "w").contains_key("b"));
}
