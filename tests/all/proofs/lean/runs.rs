//! `formalize`, the host's check and the Warden in workflows.

use serde_json::{Value, json};
use triumvir_testkit::{Answer, Request};

use super::forgeries::UNCHECKED;
use crate::{
    proofs::{pipeline, proof_table, without_lean},
    teams::{PROBE, PROBE_ASKS, answers, dispatches, install, of_kind, task, with_mate},
    world::{World, assert_has, obedient},
};

pub fn is_about(id: &str, request: &Request) -> bool {
    request.first_user_text().contains(&format!("Hypothesis {id}"))
}

pub fn state(statement: &str, context: &str) -> Answer {
    Answer::call("state", json!({"statement": statement, "context": context}))
}

pub fn prove(proof: &str, lemmas: &str) -> Answer {
    Answer::call("prove", json!({"proof": proof, "lemmas": lemmas}))
}

/// Each checked theorem, and the reason if it was rejected.
pub fn checked(world: &World) -> Vec<Value> {
    let events = of_kind(&world.events("w"), "proofs_checked");
    let checks = events.iter().flat_map(|event| event["proofs"]["checks"].as_array().unwrap());
    checks.map(|check| json!([check["goal"]["theorem"], check["verdict"]["reason"]])).collect()
}

#[test]
#[ignore = "needs Lean"]
fn formalize_repairs_a_proof_and_leaves_what_it_cannot_prove_unverified() {
    let world = with_mate();
    world.configure("[agents.formalize.settings]\nattempts = 3");
    let _server = world.model(|request| {
        let heard = |words| request.last_results().concat().contains(words);
        match request.turn() {
            0 if is_about("H1", request) => state("∀ n, twice n ≥ n", ""),
            1 if heard("twice") && heard("error") => {
                state("∀ n, twice n ≥ n", "def twice (n : Nat) := 2 * n")
            }
            2 if is_about("H1", request) => state("True", ""),
            3 if heard("cannot change") => prove("by\n  intro n\n  omega", ""),
            4 if heard("At `  omega`") => prove("by\n  intro n\n  unfold twice\n  omega", ""),
            0 if is_about("H2", request) => state("2 + 2 = 5", ""),
            1 if is_about("H2", request) => prove("sorry", ""),
            2 if heard("`sorry`") => prove("rfl", "instance : Add Nat := ⟨fun _ _ => 5⟩"),
            3 if heard("change what the statement means") => {
                prove("cheat.elim", "axiom cheat : False")
            }
            _ => Answer::finish("done", "I have proved it"),
        }
    });
    let facts = "state H1 hypothesis Doubling never shrinks\nstate H2 hypothesis Two twos are five\n\
                 state H3 hypothesis All is well\nstate H4 hypothesis Cats purr\nstate H4 kind empirical";
    pipeline(&world, facts, "briefing proofs.json\nfind * not-proved");
    world.run("run w.toml").exits(0).says("[prove] `H1` is proved");

    assert_eq!(checked(&world), [json!(["H1", null])]);
    assert_eq!(dispatches(&world, "w"), ["think:mate", "prove:formalize", "report:mate"]);
    let told = &answers(&world, "w")["report"];
    assert_eq!(told.matches("\"theorem\"").count(), 1);
    for words in
        ["unfold twice", "None of 3 attempts", "stopped without a proof", "it is empirical"]
    {
        assert_has(told, words);
    }
    assert_has(&world.journal("w"), "Statement: ∀ n, twice n ≥ n");
    assert_eq!(world.stats("w")["proofs"][0]["accepted"], true);
    world.run("replay w").exits(0).says("1 proof.");
}

#[test]
#[ignore = "needs Lean"]
fn a_forgery_that_gets_past_formalize_is_refuted_and_its_statement_stays() {
    let world = with_mate();
    let (imports, lemmas) = UNCHECKED.split_once('\n').unwrap();
    let _server = world.model(move |request| match request.turn() {
        _ if request.tool("prove").is_none() => Answer::success(request),
        0 if request.text().contains("fixed already") => state("True", ""),
        0 => state("2 + 2 = 5", imports),
        1 if request.text().contains("cannot change") => Answer::finish("blocked", "It is false"),
        _ => prove("cheat.elim", lemmas),
    });
    pipeline(&world, "state H1 hypothesis Two twos are five", "briefing proofs.json");
    world.run("run w.toml").exits(3).says("claim-refuted").says("incomplete-proof, critical");
    assert_eq!(
        dispatches(&world, "w")[2..],
        ["warden-1:warden", "builder-2:builder", "judge-3:judge"]
    );

    world.run("resume w").exits(0);
    assert_eq!(checked(&world), [json!(["H1", "kernel"])]);
    assert_has(&answers(&world, "w")["report"], "briefing: not-found");
}

#[test]
#[ignore = "needs Lean"]
fn any_agents_claim_is_checked_after_a_resume_and_no_warden_can_overrule_that() {
    let world = with_mate();
    install(&world, "lenient", PROBE, &format!("roles = ['implementer', 'warden']\n{PROBE_ASKS}"));
    world.configure("[agents.warden]\nplugin = 'lenient'\nsettings.script = 'status compliant'");
    let script = "state goal lean-statement 2 + 2 = 5\nstate goal lean-statement True\n\
                  output proof:goal theorem goal : True := trivial\n\
                  output proof:other theorem other : True := trivial";
    world.write("w.toml", task("a", "mate", script, ""));
    without_lean(&world, "run w.toml --offline").exits(3);
    world.run("resume w").exits(3).says("compliant").says("claim-refuted");
    let reasons = [json!(["goal", "different-statement"]), json!(["other", "statement"])];
    assert_eq!(checked(&world), reasons);
    assert_eq!(world.stats("w")["registers"]["stark_trace"][0]["valid"], false);
    without_lean(&world, "replay w").exits(0).says("as Lean is not here");
}

#[test]
#[ignore = "needs Lean"]
fn a_workflow_fixes_the_statement_and_a_gap_takes_the_branch_back() {
    let world = World::new();
    let _server = world.model(obedient);
    let workflow = |proof: &str| {
        let order = format!("RUN: echo 'theorem goal : 1 < 2 := {proof}' > a.lean");
        world.write("w.toml", task("a", "implementer", &order, &proof_table("a.lean", "1 < 2")));
    };
    workflow("sorry");
    world.run("run w.toml").exits(3).says("claim-refuted").says("a.lean: `goal` is not proved");
    assert!(!world.files("iter/w").contains(&"a.lean".into()));
    workflow("by decide");
    world.run("resume w").exits(0);
    assert_eq!(checked(&world), [json!(["goal", "sorry"]), json!(["goal", null])]);

    world.run("replay w --export ../w.bundle").exits(0);
    world.run("replay ../w.bundle").exits(0).says("2 proofs.");
    let log = std::fs::read_to_string(world.log_path("w")).unwrap();
    std::fs::write(world.log_path("w"), log.replace(r#""reason":"sorry""#, r#""reason":null"#))
        .unwrap();
    world.run("replay w").exits(3).says("the check of its proofs");
}

#[test]
#[ignore = "needs Lean"]
fn a_proof_is_checked_again_when_a_later_task_changes_its_file() {
    let world = World::new();
    let _server = world.model(obedient);
    let order = |proof| format!("RUN: echo 'theorem goal : 1 < 2 := {proof}' > a.lean");
    let first = task("a", "implementer", &order("by decide"), &proof_table("a.lean", "1 < 2"));
    world.write("w.toml", first + &task("b", "implementer", &order("sorry"), "needs = ['a']"));
    world.run("run w.toml").exits(3).says("claim-refuted");
    assert_eq!(checked(&world), [json!(["goal", null]), json!(["goal", "sorry"])]);
}

#[test]
#[ignore = "needs Lean"]
fn offline_a_task_of_the_wardens_rests_on_the_check_alone() {
    let world = World::new();
    world.write("triumvir.toml", "").write("a.lean", "theorem goal : 1 < 2 := by decide");
    world.commit("Prove it");
    world.write("w.toml", task("check", "warden", "It holds", &proof_table("a.lean", "1 < 2")));
    world.run("run w.toml --offline").exits(0);
    assert_eq!(checked(&world), [json!(["goal", null])]);
    assert_eq!(world.stats("w")["registers"]["warden_valid"], true);
}
