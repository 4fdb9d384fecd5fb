//! The pipeline with real Lean.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;
use triumvir_testkit::Answer;

use super::{model::researcher, *};
use crate::world::{assert_has, wait_for};

#[test]
#[ignore = "needs Lean 4: cargo xtask lean"]
fn a_hypothesis_is_proved_while_experiments_are_designed() {
    let world = World::new();
    let _services = services::both(&world, vec![], vec![]);
    let begun = AtomicUsize::new(0);
    let _model = world.model(move |request| {
        let proves = request.tool("prove").is_some();
        if request.turn() == 0 && (proves || request.tool("experiment").is_some()) {
            begun.fetch_add(1, SeqCst);
            wait_for("both tasks at the model", || begun.load(SeqCst) >= 2);
        }
        match request.turn() {
            0 if proves => Answer::call("state", json!({"statement": "∀ n : Nat, n ≤ 2 * n"})),
            _ if proves => Answer::call("prove", json!({"proof": "by omega"})),
            _ => researcher(request),
        }
    });
    world.run("research 'cache eviction' --iter r").exits(0);
    let report = written(&world, "report.md");
    assert_has(&report, "### H1: proved");
    assert_has(&report, "theorem H1 : ∀ n : Nat, n ≤ 2 * n");
    assert_has(&written(&world, "H1.lean"), "by omega");
}
