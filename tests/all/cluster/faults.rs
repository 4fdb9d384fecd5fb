//! Workers, the server and the coordinator fail in the middle of a run.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use super::*;
use crate::teams::{killed_at, stumble};

const IMPATIENT: &str = "--limit worker_seconds=5";

/// Holds the model's replies to task 1's implementer, once that has run its command.
#[derive(Default)]
struct Gate {
    arrived: AtomicUsize,
    released: AtomicUsize,
}

impl Gate {
    /// The first `count` such requests wait.
    fn model(world: &World, count: usize) -> (Arc<Self>, ModelServer) {
        let gate = Arc::<Self>::default();
        let own = Arc::clone(&gate);
        let model = world.model(move |request| {
            let is_first_task = request.first_user_text().contains("RUN: echo one");
            if is_first_task && is_implementer(request) && request.turn() == 1 {
                let earlier = gate.arrived.fetch_add(1, SeqCst);
                if earlier < count {
                    wait_for("the gate to open", || gate.released.load(SeqCst) > 0);
                    return Answer::finish("done", "held back");
                }
            }
            obedient(request)
        });
        (own, model)
    }

    fn wait_for(&self, count: usize) {
        wait_for("a request at the gate", || self.arrived.load(SeqCst) >= count);
    }

    fn open(&self) {
        self.released.store(1, SeqCst);
    }
}

#[test]
#[ignore = "needs nats-server"]
fn another_worker_goes_on_from_where_a_killed_one_was() {
    let (server, world) = (Server::start(), parallel_plan());
    let (gate, model) = Gate::model(&world, 1);
    let workers = server.workers(3, Some(&model), "");
    let mut run = server.coordinate(&world, &format!("{RUN} {IMPATIENT}"));
    gate.wait_for(1);
    holder(&world, &workers, "1").process.signal(Signal::KILL);
    gate.open();
    run.ended().exits(0).says("it was silent for 5 s");

    assert_eq!(model.requests().len(), 4 * 4 + 2 + 1, "only the call under way is made again");
    assert_as_on_one_machine(&world);
}

#[test]
#[ignore = "needs nats-server"]
fn the_late_answer_of_a_thawed_worker_is_ignored() {
    let (server, world) = (Server::start(), parallel_plan());
    let (gate, model) = Gate::model(&world, 2);
    let workers = server.workers(3, Some(&model), "");
    let mut run = server.coordinate(&world, &format!("{RUN} {IMPATIENT}"));
    gate.wait_for(1);
    let frozen = holder(&world, &workers, "1");
    frozen.process.signal(Signal::STOP);
    // Its successor freezes too, so that the step is still open when the first answer comes.
    gate.wait_for(2);
    let successor = holder(&world, &workers, "1");
    successor.process.signal(Signal::STOP);
    gate.open();
    frozen.process.signal(Signal::CONT);
    frozen.process.wait_to_say("[1] implementer: called off");
    gate.wait_for(3);
    successor.process.signal(Signal::CONT);
    run.ended().exits(0);

    assert!(!Value::from(world.events("t")).to_string().contains("held back"));
    assert_as_on_one_machine(&world);
}

#[test]
#[ignore = "needs nats-server"]
fn a_worker_that_is_stopped_gives_its_step_back_at_once() {
    let (server, world) = (Server::start(), parallel_plan());
    let (gate, model) = Gate::model(&world, 1);
    let workers = server.workers(2, Some(&model), "--jobs 2");
    let mut run = server.coordinate(&world, &format!("{RUN} --limit worker_seconds=3000"));
    gate.wait_for(1);
    holder(&world, &workers, "1").process.signal(Signal::TERM);
    run.ended().exits(0).says("it was stopped");
    gate.open();
    assert_as_on_one_machine(&world);
}

#[test]
#[ignore = "needs nats-server"]
fn a_run_outlasts_a_restart_of_the_server_even_without_its_storage() {
    for keeps_storage in [true, false] {
        let (mut server, world) = (Server::start(), parallel_plan());
        let (gate, model) = Gate::model(&world, 1);
        let _workers = server.workers(3, Some(&model), "");
        let mut run = server.coordinate(&world, &format!("{RUN} {IMPATIENT}"));
        gate.wait_for(1);
        server.kill();
        gate.open();
        server.start_again(keeps_storage);
        run.ended().exits(0);
        assert_as_on_one_machine(&world);
    }
}

#[test]
#[ignore = "needs nats-server"]
fn a_coordinator_that_is_killed_again_and_again_does_each_task_once() {
    let (server, world) = (Server::start(), parallel_plan());
    let model = world.model(obedient);
    let _workers = server.workers(3, Some(&model), "");
    assert!(killed_at(&world, &format!("{RUN} {IMPATIENT} --nats {}", server.url()), 30));
    stumble(&world, "resume t", 37);

    let sessions = of_kind(&world.events("t"), "opened");
    assert!(sessions.len() > 3 && sessions.iter().all(|it| it["session"]["nats"] == server.url()));
    assert_as_on_one_machine(&world);
}

#[test]
#[ignore = "needs nats-server"]
fn a_task_that_keeps_killing_workers_ends_as_infra() {
    let (server, world) = (Server::start(), World::new());
    world.plan(&["RUN: echo one > a"]);
    let (gate, model) = Gate::model(&world, 2);
    let workers = server.workers(3, Some(&model), "");
    let words = format!("{RUN} {IMPATIENT} --limit workers_per_step=2 --json");
    let mut run = server.coordinate(&world, &words);
    for count in 1..=2 {
        gate.wait_for(count);
        holder(&world, &workers, "1").process.signal(Signal::KILL);
    }
    gate.open();
    let stop = run.ended().exits(3).json()["blocked"].clone();
    assert_eq!((word(&stop["reason"]), word(&stop["task"])), ("infra".into(), "1".into()));
    assert_has(&word(&stop["says"]), "2 workers fell silent");
    let saved = word(&of_kind(&world.events("t"), "saved")[0]["reference"]);
    assert_eq!(world.git(&format!("show {saved}:a")), "one");
    world.run("resume t").exits(0);
}
