//! What `verify` accepts, and the statements that it refuses.

use serde_json::json;

use super::verify;
use crate::world::World;

const DEFINITIONS: &str = r#"import Std.Data.HashMap
inductive Rose (α : Type u) | node (label : α) (children : List (Rose α))
mutual
inductive Even : Nat → Prop | zero : Even 0 | next : Odd n → Even (n + 1)
inductive Odd : Nat → Prop | next : Even n → Odd (n + 1)
end
structure Label where text : String := "é"
private def total : Nat → Nat | 0 => 0 | n + 1 => total n + (n + 1)
notation "Σ≤" n:max => total n
def halvings (n : Nat) : Nat := if n = 0 then 0 else halvings (n / 2) + 1
"#;

#[test]
#[ignore = "needs Lean"]
fn a_true_proof_is_accepted_as_an_editor_may_save_it() {
    let source = "\u{feff}theorem unrelated : False := sorry\r\n\
                  theorem goal {α : Type u} (a : List α) : a ++ [] = a := by\r\n  simp\r\n";
    let ran = verify(&World::empty(), source, "∀ (β : Type u) (l : List β), l ++ [] = l", "");
    ran.exits(0).says("Accepted: `goal` is proved, from propext.");
}

#[test]
#[ignore = "needs Lean"]
fn a_file_that_is_a_module_is_accepted() {
    let source = "module\ntheorem goal : 1 < 2 := Nat.lt.base 1";
    let verdict = verify(&World::empty(), source, "1 < 2", "--json").exits(0).json();
    assert_eq!((&verdict["accepted"], &verdict["axioms"]), (&json!(true), &json!([])));
}

#[test]
#[ignore = "needs Lean"]
fn a_statement_gets_its_definitions_from_the_context_alone() {
    let world = World::empty();
    let statement = r#"(∀ n, 2 * Σ≤ n = n * (n + 1)) ∧ Even 2 ∧ halvings 0 = 0 ∧
      ({} : Label).text = "é" ∧ (∀ t : Rose Nat, sizeOf t > 0) ∧ (∅ : Std.HashMap Nat Nat).size = 0"#;
    let source = format!(
        "{DEFINITIONS}theorem goal : {statement} := by
  refine ⟨fun n => ?_, .next (.next .zero), by simp [halvings], rfl, fun ⟨_, _⟩ => ?_, by simp⟩
  · induction n <;> grind [total]
  · simp; omega"
    );
    verify(&world, &source, "Even 2", "").exits(2).says("Even").says("--context");
    world.write("trusted.lean", DEFINITIONS);
    verify(&world, &source, statement, "--context trusted.lean").exits(0);
}

#[test]
#[ignore = "needs Lean"]
fn a_statement_is_one_closed_proposition() {
    for statement in ["n = n", "1 + 1", "1 =", "True := sorry theorem decoy : False", "True\n#exit"]
    {
        let ran = verify(&World::empty(), "theorem goal : True := trivial", statement, "");
        ran.exits(2).says("statement: error");
    }
}

#[test]
#[ignore = "needs Lean"]
fn a_context_cannot_stand_in_for_the_proof() {
    let world = World::empty();
    world.write("trusted.lean", "theorem goal : True := trivial");
    let ran = verify(&world, "theorem goal : True := sorry", "True", "--context trusted.lean");
    ran.exits(2).says("declares goal itself");
}

#[test]
#[ignore = "needs Lean"]
fn doctor_tries_a_proof() {
    World::new().run("doctor --offline").exits(0).says("a trial proof was accepted");
}
