//! The real scheduler on seeded random graphs, with agents that fail and a host that is killed.

use std::collections::HashSet;

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 5;
const JOBS: usize = 6;
/// Each worker, and how many instances it may have.
const WORKERS: [(&str, usize); 3] = [("x", 1), ("y", 2), ("z", JOBS)];

/// A workflow in a shuffled order, and what each task must wait for, added ones included.
fn workflow(rng: &mut Rng) -> (String, HashMap<String, Vec<String>>) {
    let (mut tables, mut waits, mut families) = (Vec::new(), HashMap::new(), Vec::<Vec<_>>::new());
    for at in 0..rng.usize(10..30) {
        let id = format!("t{at}");
        let needs = rng.choose_multiple(0..at, at.min(at % 4));
        let more = format!(
            "needs = {:?}\npriority = {}\nteam = '{}'\n",
            Vec::from_iter(needs.iter().map(|need| format!("t{need}"))),
            rng.u8(1..=5),
            rng.char('a'..='c'),
        );
        waits.insert(id.clone(), needs.iter().flat_map(|&need| families[need].clone()).collect());
        // Attempts are counted by agent, so each agent that takes such a task fails at it once.
        let (agent, script) = match rng.u8(..8) {
            0 => ("worker", "on-attempt 1 trap"),
            1 => ("worker", "on-attempt 1 err no verdict"),
            2 => ("worker", "on-attempt 1 status needs_context"),
            3 => ("x", "receive 5"),
            4 => ("meta", "1. one\n2. two"),
            _ => ("worker", "post t0 low met a b\nstate all is well"),
        };
        let mut family = vec![id.clone()];
        if agent == "meta" {
            for child in [format!("{id}.1"), format!("{id}.2")] {
                waits.insert(child.clone(), family.clone());
                family.push(child);
            }
        }
        let delegates = if agent == "meta" { "delegates = ['worker']" } else { "" };
        tables.push(task(&id, agent, script, &(more + delegates)));
        families.push(family);
    }
    rng.shuffle(&mut tables);
    (tables.concat(), waits)
}

/// Resumes after each kill and each stop. Every one of those leaves fewer failures to come.
fn run_to_the_end(world: &World, rng: &mut Rng, iter: &str, jobs: usize) {
    let mut words = format!("run team.toml --iter {iter} --offline --jobs {jobs}");
    for session in 0..100 {
        let mut command = world.command(&words);
        if session < 3 {
            command.env("TRIUMVIR_KILL_AFTER_EVENT", rng.usize(1..120).to_string());
        }
        let ran = Ran::from(command.output().unwrap());
        match ran.code {
            Some(0) => return,
            Some(_) => drop(ran.exits(3).says("infra")),
            None => {}
        }
        words = format!("resume {iter}");
    }
    panic!("{iter} never ended");
}

#[test]
fn each_task_is_done_once_after_its_needs_and_within_every_limit() {
    let world = with_mate();
    for (name, instances) in WORKERS {
        world.configure(&format!("{}instances = {instances}", rival(name, "mate", "worker", "")));
    }
    let mut handed_over = 0;
    for seed in 0..SEEDS {
        let (rng, iter) = (&mut Rng::with_seed(seed), format!("seed-{seed}"));
        let ((text, waits), jobs) = (workflow(rng), rng.usize(1..=JOBS));
        run_to_the_end(world.write("team.toml", text), rng, &iter, jobs);

        let events = world.events(&iter);
        let (mut done, mut units, mut open) = (HashSet::new(), Vec::new(), HashSet::new());
        for event in &events {
            let unit =
                |units: &[String]| units[event["dispatch"].as_u64().unwrap() as usize].clone();
            match event["event"].as_str().unwrap() {
                "dispatched" => {
                    let unit = word(&event["unit"]);
                    assert!(waits[&unit].iter().all(|need| done.contains(need)), "{iter}: {event}");
                    assert!(!done.contains(&unit) && open.insert(unit.clone()), "{iter}: {event}");
                    units.push(unit);
                }
                "reported" | "failed" => {
                    open.remove(&unit(&units));
                    if event["report"]["status"] == "done" {
                        assert!(done.insert(unit(&units)), "{iter}: {event}");
                    }
                }
                _ => {}
            }
        }
        assert_eq!(done, waits.into_keys().collect(), "{iter}");
        // The log shows a killed dispatch as open until it is taken up, so count by session.
        for session in events.split(|event| event["event"] == "opened") {
            assert!(most_at_once(session, "") <= jobs, "{iter}");
            for (name, instances) in WORKERS {
                assert!(most_at_once(session, name) <= instances, "{iter}: {name}");
            }
        }
        handed_over += of_kind(&events, "handed_over").len();
    }
    assert!(handed_over > 0);
    world.run("replay seed-0").exits(0);
}
