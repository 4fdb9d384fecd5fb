//! `verify` in Lake projects: what it finds, what it refuses, and forgeries in imported modules.

use std::fs;

use serde_json::json;

use super::{BASIC, LAKEFILE, assert_rejected, forgeries::UNCHECKED, kettle, lake, verify};
use crate::world::{Ran, World};

const GROWS: &str = "∀ n, n ≤ twice n";
const GROW: &str = "import Kettle.Basic\ntheorem goal (n : Nat) : n ≤ twice n := le_twice n\n";

fn verify_file(world: &World, file: &str, statement: &str, flags: &str) -> Ran {
    let mut command = world.command(&format!("verify {file} --theorem goal {flags}"));
    command.args(["--statement", statement]).output().unwrap().into()
}

/// Claims a falsehood, by way of a module that imports `module`.
fn through(world: &World, module: &str, proof: &str, flags: &str) -> Ran {
    world.write("Kettle/Deep.lean", module).write("Kettle/Near.lean", "import Kettle.Deep");
    let source = format!("import Kettle.Near\ntheorem goal : 2 + 2 = 5 := {proof}");
    verify(world, &source, "2 + 2 = 5", &format!("--json {flags}"))
}

/// Makes `dep` a package that Lake has fetched from a repository on this machine.
fn fetch(world: &World, modules: &[(&str, &str)]) {
    world.write("../dep/lakefile.toml", "name = 'dep'\n[[lean_lib]]\nname = 'Dep'");
    for (name, text) in modules {
        world.write(&format!("../dep/Dep/{name}.lean"), text);
    }
    for words in ["init -q", "add .", "commit -qm Start"] {
        world.git(&format!("-C ../dep {words}"));
    }
    let url = world.outside().join("dep");
    let require = format!("[[require]]\nname = 'dep'\ngit = 'file://{}'", url.display());
    lake(world.write("lakefile.toml", format!("{LAKEFILE}{require}\nrev = 'main'")), "update");
}

#[test]
#[ignore = "needs Lean"]
fn a_proof_and_its_statement_import_from_an_unbuilt_project_in_another_folder() {
    let world = World::empty();
    let lakefile = "import Lake\nopen Lake DSL\npackage kettle where srcDir := \"src\"\n\
                    require util from \"..\" / \"util\"\nlean_lib Proof where srcDir := \"lib\"";
    let util = "\u{feff}name = 'util'\r\n[[lean_lib]]\r\nname = 'Util'\r\n";
    world.write("a b/lakefile.lean", lakefile).write("util/lakefile.toml", util);
    world.write("util/Util.lean", format!("\u{feff}{}", BASIC.replace('\n', "\r\n")));
    world.write("a b/src/lib/Proof/My-Own.lean", "/- Only passes it on. -/ import Util");
    world.write("a b/src/lib/Proof/Grow.lean", GROW.replace("Kettle.Basic", "Proof.«My-Own»"));
    let ran = verify_file(&world, "'a b/src/lib/Proof/Grow.lean'", GROWS, "--import Util --json");
    let verdict = ran.exits(0).json();
    assert_eq!(verdict["project"], "a b");
    assert_eq!(verdict["imports"], json!(["util/Util.lean", "a b/src/lib/Proof/My-Own.lean"]));
    assert_eq!(verdict["trusted"], json!(["util/Util.lean"]));
    assert!(!world.outside().join("repo/a b/.lake").exists());

    // A file outside the project is told which one to use.
    let source = GROW.replace("Kettle.Basic", "Util");
    verify(&world, &source, GROWS, "--import Util --project 'a b'").exits(0).says("from source");
    verify(&world, &source, GROWS, "--project .").exits(2).says("has no lakefile");
}

#[test]
#[ignore = "needs Lean"]
fn modules_of_the_module_system_import_each_other() {
    let world = kettle(World::empty());
    let basic = "module\nprivate def one := 1\npublic def next (n : Nat) := n + one\n\
                 macro \"done!\" : tactic => `(tactic| rfl)";
    world.write("Kettle/Basic.lean", basic).write("Context.lean", "module\nimport Kettle.Basic");
    let source = "module\nimport all Kettle.Basic\ntheorem goal : next 1 = 2 := by done!";
    world.write("Kettle/Next.lean", source);
    verify_file(&world, "Kettle/Next.lean", "next 1 = 2", "--context Context.lean").exits(0);
}

#[test]
#[ignore = "needs Lean"]
fn a_librarys_options_apply_to_its_files() {
    let world = kettle(World::empty());
    let (source, statement) =
        ("theorem goal (a : α) : a = a := rfl", "∀ (α : Type) (a : α), a = a");
    world.write("Kettle/Loose.lean", source);
    world.write("lakefile.toml", format!("{LAKEFILE}leanOptions.autoImplicit = false"));
    let ran = verify_file(&world, "Kettle/Loose.lean", statement, "--json");
    assert_rejected(ran, "compile", "Kettle/Loose.lean:1:");
}

#[test]
#[ignore = "needs Lean"]
fn a_gap_or_a_forgery_in_an_imported_module_is_rejected_and_named() {
    let world = kettle(World::empty());
    let native = "theorem big : 2 ^ 10 = 1024 := by native_decide";
    for (module, proof, reason, words) in [
        ("theorem gap : False := sorry", "gap.elim", "sorry", "`gap` in Kettle.Deep uses"),
        ("axiom cheat : False", "cheat.elim", "axiom", "uses `cheat` in Kettle.Deep"),
        (UNCHECKED, "cheat.elim", "kernel", "Kettle.Deep: "),
        ("instance : Add Nat := ⟨fun _ _ => 5⟩", "rfl", "different-statement", "different"),
        ("macro_rules | `($_ = $_) => `(True)", "trivial", "different-statement", "different"),
        ("#eval (IO.Process.exit 0 : IO Unit)", "rfl", "no-answer", "Kettle/Deep.lean"),
        ("def broken : Nat := true", "rfl", "compile", "Kettle/Deep.lean:1:"),
        ("import Kettle.Near", "rfl", "compile", "form a cycle"),
        ("import Kettle.Gone", "rfl", "compile", "Kettle/Deep.lean:1:0"),
    ] {
        assert_rejected(through(&world, module, proof, ""), reason, words);
    }
    let source = "import Kettle.Deep\ntheorem goal : 2 ^ 10 = 1024 := big";
    let ran = verify(world.write("Kettle/Deep.lean", native), source, "2 ^ 10 = 1024", "--json");
    assert_rejected(ran, "axiom", "native_decide");
}

#[test]
#[ignore = "needs Lean"]
fn a_module_that_the_statement_imports_is_trusted_only_for_what_the_statement_needs() {
    let world = kettle(World::empty());
    let ran =
        through(&world, "instance : Add Nat := ⟨fun _ _ => 5⟩", "rfl", "--import Kettle.Deep");
    assert_rejected(ran, "different-statement", "different");
    let module = format!("{UNCHECKED}def none' : Empty := cheat.elim");
    let source = "import Kettle.Deep\ntheorem goal : none' ≠ none' := none'.elim";
    world.write("Kettle/Deep.lean", module);
    let ran = verify(&world, source, "none' ≠ none'", "--json --import Kettle.Deep");
    assert_rejected(ran, "kernel", "cheat");
}

#[test]
#[ignore = "needs Lean"]
fn the_source_counts_and_not_what_was_built_or_checked_before() {
    let world = kettle(World::empty());
    lake(&world, "build Kettle.Basic");
    verify(&world, GROW, GROWS, "--import Kettle.Basic").exits(0);
    world.write("Kettle/Basic.lean", BASIC.replace("Nat.le_add_right n n", "sorry"));
    let ran = verify(&world, GROW, GROWS, "--import Kettle.Basic --json");
    assert_rejected(ran, "sorry", "`le_twice` in Kettle.Basic");
    fs::remove_file(world.outside().join("repo/Kettle/Basic.lean")).unwrap();
    assert_rejected(verify(&world, GROW, "True", "--json"), "compile", "Kettle");
}

#[test]
#[ignore = "needs Lean"]
fn with_a_base_the_statements_definitions_cannot_be_changed() {
    let world = kettle(World::new());
    let file = |twice: &str, proof: &str| {
        let goal = format!("theorem goal : {GROWS} := {proof}");
        let text = format!("private def own (n : Nat) := {twice}\ndef twice := own\n{goal}");
        world.write("Kettle/Basic.lean", text);
    };
    let check = || {
        verify_file(&world, "Kettle/Basic.lean", GROWS, "--import Kettle.Basic --base main --json")
    };
    file("n + n", "sorry");
    world.commit("Ask for a proof");
    world.write("lakefile.toml", "No longer a lakefile");
    file("n", "Nat.le_refl");
    assert_rejected(check(), "different-statement", "otherwise than the statement's Kettle.Basic");
    file("n + n", "fun n => Nat.le_add_right n n");
    check().exits(0);
}

#[test]
#[ignore = "needs Lean"]
fn no_module_replaces_one_of_leans() {
    let world = kettle(World::empty());
    world.write("lakefile.toml", format!("{LAKEFILE}roots = ['Kettle', 'Std', 'Init']"));
    world.write("Std/Data.lean", "axiom cheat : False").write("Init.lean", "prelude");
    let ran = through(&world, "import Std.Data", "cheat.elim", "");
    assert_rejected(ran, "compile", "Std/Data.lean: it would replace Lean's own `Std`");
}

/// Each file compiles only if all its writes fail.
#[test]
#[ignore = "needs Lean"]
fn no_lakefile_module_or_initialiser_writes_outside_its_folder() {
    for backend in ["landlock", "bubblewrap"] {
        let world = kettle(World::empty());
        let planted = world.outside().join("repo/planted");
        let write = format!(
            r#"show IO Unit from do
  let search := System.SearchPath.parse ((← IO.getEnv "LEAN_PATH").getD "")
  for path in "{}" :: search.map (s!"{{·}}/planted") |>.filter (· != "/planted") do
    if let .ok _ ← (IO.FS.writeFile path "").toBaseIO then throw (.userError path)"#,
            planted.display()
        );
        let lakefile = "import Lake\nopen Lake DSL\npackage kettle\nlean_lib Kettle";
        world.write("lakefile.lean", format!("{lakefile}\n#eval {write}"));
        let module = format!("theorem gap : False := sorry\n#eval {write}\ninitialize {write}");
        world.configure(&format!("[sandbox]\nbackend = '{backend}'"));
        assert_rejected(through(&world, &module, "gap.elim", ""), "sorry", backend);
        assert!(!planted.exists());
    }
}

#[test]
#[ignore = "needs Lean"]
fn a_fetched_package_is_compiled_or_taken_as_built_and_the_kernel_checks_it_either_way() {
    let world = kettle(World::empty());
    fetch(&world, &[("Basic", BASIC), ("Forged", UNCHECKED), ("Later", "")]);
    let source = GROW.replace("Kettle", "Dep");
    let check = || verify(&world, &source, GROWS, "--import Dep.Basic");
    check().exits(0).says("from source: .lake/packages/dep/Dep/Basic.lean");

    lake(&world, "build Dep.Basic Dep.Forged");
    check().exits(0).says("as Lake built them, not from source: dep.");
    assert_rejected(through(&world, "import Dep.Forged", "cheat.elim", ""), "kernel", "cheat");
    through(&world, "import Dep.Later", "rfl", "").exits(2).says("lake build Dep.Later");
    assert_rejected(through(&world, "import Dep.Typo", "rfl", ""), "compile", "Dep.Typo");

    world.write(".lake/packages/dep/Dep/Basic.lean", BASIC);
    check().exits(0);
    world.write(".lake/packages/dep/Dep/Basic.lean", BASIC.replace("n + n", "n"));
    check().exits(2).says("has not built it as it is now").says("lake build Dep.Basic");
    world.git("-C .lake/packages/dep commit -q --allow-empty -m Moved");
    check().exits(2).says("but lake-manifest.json has");
    fs::remove_dir_all(world.outside().join("repo/.lake/packages")).unwrap();
    check().exits(2).says("the package `dep` is missing").says("lake build");
}

#[test]
#[ignore = "needs Lean"]
fn a_project_that_is_not_set_up_is_bad_input_unless_the_file_needs_nothing_of_it() {
    for (file, text, says) in [
        ("lean-toolchain", "leanprover/lean4:v4.9.0\r\n", "asks for leanprover/lean4:v4.9.0, but"),
        ("lakefile.toml", "[[lean_lib", "cannot read lakefile.toml"),
        ("lakefile.lean", "import Lake\nnonsense", "cannot read lakefile.lean"),
    ] {
        let world = kettle(World::empty());
        world.write(file, text);
        verify(&world, GROW, "True", "").exits(2).says(says);
        verify(&world, "theorem goal : True := newer", "True", "").exits(2).says(says);
        let alone = verify(&world, "theorem goal : True := trivial", "True", "");
        alone.exits(0).says("Checked without its project").says(says);
    }
}
