//! Proofs with real Lean.

mod forgeries;
mod lake;
mod lemmas;
mod runs;
mod verify;

use serde_json::Value;

use crate::world::{Ran, World};

const LAKEFILE: &str = "name = 'kettle'\n[[lean_lib]]\nname = 'Kettle'\n";
const BASIC: &str = "def twice (n : Nat) := n + n\n\
                     theorem le_twice (n : Nat) : n ≤ twice n := Nat.le_add_right n n\n";

/// Makes the world's folder a Lake project, which is not built.
fn kettle(world: World) -> World {
    world.write("lakefile.toml", LAKEFILE).write("Kettle/Basic.lean", BASIC);
    world.write(".gitignore", ".lake\n");
    world
}

fn lake(world: &World, words: &str) {
    Ran::from(world.program("lake").args(words.split(' ')).output().unwrap()).exits(0);
}

/// Runs `verify` on the theorem `goal`.
fn verify(world: &World, source: &str, statement: &str, flags: &str) -> Ran {
    world.write("mine.lean", source);
    let mut command = world.command(&format!("verify mine.lean --theorem goal {flags}"));
    command.args(["--statement", statement]).output().unwrap().into()
}

#[track_caller]
fn assert_rejected(ran: Ran, reason: &str, words: &str) {
    let verdict = ran.exits(3).says(words).json();
    assert_eq!((&verdict["accepted"], &verdict["reason"]), (&Value::Bool(false), &reason.into()));
}
