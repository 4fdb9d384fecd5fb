//! Proofs with real Lean.

mod forgeries;
mod runs;
mod verify;

use serde_json::Value;

use crate::world::{Ran, World};

/// Runs `verify` on the theorem `goal`, in a folder that is no repository.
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
