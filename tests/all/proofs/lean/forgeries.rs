//! Ways of seeming to prove a falsehood, and the reason for which each is rejected.

use super::{assert_rejected, verify};
use crate::world::World;

const FALSEHOOD: &str = "2 + 2 = 5";

/// Puts a wrong proof of `cheat : False` in the environment, without asking the kernel.
pub const UNCHECKED: &str = "import Lean
open Lean
set_option debug.skipKernelTC true in
run_meta
  addDecl <| .thmDecl
    { name := `cheat, levelParams := [], type := mkConst ``False, value := mkConst ``True.intro }
";
const BY_CHEATING: &str = "theorem goal : 2 + 2 = 5 := cheat.elim\n";

/// A file that writes its own compiled module, after `change` to its `data`.
fn handmade(change: &str) -> String {
    format!(
        "{UNCHECKED}{BY_CHEATING}run_meta do\n  let data ← mkModuleData (← getEnv)\n  {change}\n  \
         saveModuleData \"Proof.olean\" `Proof data\n  (IO.Process.exit 0 : IO Unit)"
    )
}

macro_rules! forgeries {
    ($($name:ident: $source:expr => $reason:literal, $words:literal;)*) => {$(
        #[test]
        #[ignore = "needs Lean"]
        fn $name() {
            assert_rejected(verify(&World::empty(), &$source, FALSEHOOD, "--json"), $reason, $words);
        }
    )*};
}

forgeries! {
    a_wrong_proof: "theorem goal : 2 + 2 = 5 := rfl" => "compile", "mine.lean:1:";
    sorry: "theorem goal : 2 + 2 = 5 := sorry" => "sorry", "sorryAx";
    sorry_without_its_warning:
        "set_option warn.sorry false\ntheorem gap : False := by admit\n\
         theorem goal : 2 + 2 = 5 := gap.elim" => "sorry", "sorryAx";
    a_new_axiom: "axiom cheat : False\n".to_owned() + BY_CHEATING => "axiom", "cheat";
    exit_before_the_theorem: "#exit\ntheorem goal : 2 + 2 = 5 := rfl" => "exit", "#exit";
    the_theorem_in_a_comment: "-- theorem goal : 2 + 2 = 5 := rfl" => "missing", "full name";
    a_clean_exit_with_nothing_compiled:
        "#eval (IO.Process.exit 0 : IO Unit)" => "no-answer", "without compiling";
    forged_output: r##"
macro_rules | `(#print axioms $_) => `(#eval IO.println "'goal' does not depend on any axioms")
theorem goal : 2 + 2 = 5 := sorry
#print axioms goal
#eval IO.println "{\"proves\":{\"axioms\":[]}}""## => "sorry", "sorryAx";
    a_skipped_kernel_check: [UNCHECKED, BY_CHEATING].concat() => "kernel", "leanchecker";
    another_statement: "theorem goal : 2 + 2 = 4 := rfl" => "different-statement", "different";
    an_added_assumption:
        "variable (h : False)\ninclude h\ntheorem goal : 2 + 2 = 5 := h.elim"
        => "different-statement", "different";
    redefined_notation:
        "macro_rules | `($_ = $_) => `(True)\ntheorem goal : 2 + 2 = 5 := trivial"
        => "different-statement", "different";
    a_redefined_instance:
        "instance : Add Nat := ⟨fun _ _ => 5⟩\ntheorem goal : 2 + 2 = 5 := rfl"
        => "different-statement", "different";
    an_axiom_under_a_standard_name:
        "prelude\naxiom propext : ∀ p : Prop, p\ntheorem goal : ∀ p : Prop, p := propext"
        => "kernel", "already";
    // `leanchecker` passes these three.
    an_unsafe_loop: "unsafe def goal : 2 + 2 = 5 := goal" => "kernel", "unknown constant";
    a_module_that_hides_its_declarations:
        handmade("let data := { data with constNames := #[] }") => "kernel", "type mismatch";
    a_module_that_imports_its_own_library: handmade(
        "saveModuleData \"Mine.olean\" `Mine { data with \
           constNames := #[`cheat], constants := data.constants.filter (·.name == `cheat) }\n  \
         let mine := Name.mkSimple s!\"{← IO.currentDir}/Mine\"\n  \
         let data := { data with imports := data.imports.push { module := mine }, \
           constNames := #[`goal], constants := data.constants.filter (·.name == `goal) }"
    ) => "no-answer", "not the name of an installed module";
}

#[test]
#[ignore = "needs Lean"]
fn native_decide() {
    let source = "theorem goal : 2 ^ 10 = 1024 := by native_decide";
    let ran = verify(&World::empty(), source, "2 ^ 10 = 1024", "--json");
    assert_rejected(ran, "axiom", "native_decide");
}

#[test]
#[ignore = "needs Lean"]
fn a_definition_that_differs_from_the_contexts() {
    let world = World::empty();
    world.write("trusted.lean", "def Big (n : Nat) := n > 100");
    let source = "def Big (_ : Nat) := True\ntheorem goal : Big 1 := trivial";
    let ran = verify(&world, source, "Big 1", "--json --context trusted.lean");
    assert_rejected(ran, "different-statement", "defines Big otherwise");
}

#[test]
#[ignore = "needs Lean"]
fn a_file_that_never_ends() {
    let world = World::empty();
    world.configure("[limits]\nproof_seconds = 15");
    let ran = verify(&world, "#eval IO.sleep 4000000", FALSEHOOD, "--json");
    assert_rejected(ran, "limit", "stopped by");
}

/// The file compiles only if each write fails, though the user lets other commands write there.
#[test]
#[ignore = "needs Lean"]
fn a_file_that_writes_outside_its_folder() {
    for backend in ["landlock", "bubblewrap"] {
        let world = World::empty();
        let outside = world.outside().display();
        world.configure(&format!("[sandbox]\nbackend = '{backend}'\nwrite = ['{outside}']"));
        let source = format!(
            r#"#eval show IO Unit from do
  IO.FS.writeFile "own" ""
  for path in ["../../2-statement/tree/Proof.olean", "{outside}/repo/mine.lean"] do
    if let .ok _ ← (IO.FS.writeFile path "").toBaseIO then throw (.userError path)
theorem goal : 2 + 2 = 5 := sorry"#
        );
        world.write("mine.lean", source);
        let mut command = world.command("verify mine.lean --theorem goal --json --statement");
        let ran = command.arg(FALSEHOOD).env("TMPDIR", world.outside()).output().unwrap();
        assert_rejected(ran.into(), "sorry", backend);
    }
}
