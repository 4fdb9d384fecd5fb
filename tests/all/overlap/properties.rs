//! Seeded plans with random verdicts, failures, conflicts and kills, held against git alone.

use std::{collections::HashSet, sync::Arc};

use fastrand::Rng;
use parking_lot::Mutex;

use super::*;
use crate::world::Ran;

/// `TRIUMVIR_TEST_SEEDS` asks for more.
const SEEDS: u64 = 4;
const JOBS: [usize; 4] = [3, 6, 2, 1];

/// What is wrong with a task's first version.
#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    Red,
    /// It is red together with any other such task.
    Clash,
    Spec,
    Quality,
    /// No version of it is accepted.
    Hopeless,
}

#[derive(Clone)]
struct Task {
    needs: Vec<usize>,
    flaw: Flaw,
    /// It adds a line to a file that others add to.
    shares: bool,
}

fn tasks(rng: &mut Rng, is_hopeless: bool) -> Vec<Task> {
    let task = |at: usize| Task {
        needs: match rng.u8(..4) {
            0 => Vec::new(),
            1 => rng.choose_multiple(0..at, 2),
            _ => Vec::from_iter(at.checked_sub(1)),
        },
        flaw: *rng
            .choice(&[
                Flaw::None,
                Flaw::None,
                Flaw::Red,
                Flaw::Clash,
                Flaw::Clash,
                Flaw::Spec,
                Flaw::Quality,
            ])
            .unwrap(),
        shares: rng.u8(..3) == 0,
    };
    let mut tasks: Vec<_> = (0..7).map(task).collect();
    // Some can start at once, and are accepted at about one time.
    if rng.bool() {
        tasks[..5].iter_mut().for_each(|task| task.needs.clear());
    }
    if is_hopeless {
        tasks[rng.usize(1..6)].flaw = Flaw::Hopeless;
    }
    tasks
}

/// Each dispatch of the implementer writes the next version of the task's note.
fn text(number: usize, task: &Task) -> String {
    let needs = Vec::from_iter(task.needs.iter().map(|need| (need + 1).to_string()));
    let needs = if needs.is_empty() { "none".into() } else { needs.join(", ") };
    let mut script = format!(
        "v=$(( $(cut -d= -f2 note{number} || echo 0) + 1 )); echo note{number}=$v > note{number}"
    );
    if matches!(task.flaw, Flaw::Red | Flaw::Clash) {
        let file = format!("{}{number}", if task.flaw == Flaw::Red { "red" } else { "clash" });
        script += &format!("; if [ $v = 1 ]; then touch {file}; else rm -f {file}; fi");
    }
    if task.shares {
        script += &format!("; (grep ^line list; echo line {number}) | sort -u -o list");
    }
    format!("Depends on: {needs}\n\nRUN: {script}")
}

/// The version of a note that a reviewer accepted, and whether that was quality.
type Accepted = Arc<Mutex<HashSet<(String, bool)>>>;

fn model(tasks: Vec<Task>, accepted: Accepted) -> impl Fn(&Request) -> Answer {
    move |request| {
        let mut notes = request.first_user_text().lines().filter(|it| it.starts_with("+note"));
        let task = task_of(request).parse::<usize>().ok().filter(|_| !request.offers("done"));
        let Some((task, note)) = task.zip(notes.next()) else { return obedient(request) };
        let (is_first, quality) = (note.ends_with("=1"), is_quality(request));
        match (tasks[task - 1].flaw, quality) {
            (Flaw::Spec, false) if is_first => Answer::finish("non_compliant", "Again."),
            (Flaw::Quality, true) if is_first => Answer::finish("changes_requested", "Again."),
            (Flaw::Hopeless, true) => Answer::finish("changes_requested", "Never."),
            _ => {
                accepted.lock().insert((note[1..].into(), quality));
                Answer::success(request)
            }
        }
    }
}

/// Holds after every kill too.
#[track_caller]
fn assert_only_accepted_work(world: &World, tasks: &[Task], accepted: &Accepted, seed: u64) {
    let mut joined = HashSet::new();
    for line in world.git("log --reverse --format=%H:%s --grep=Step main..iter/t").lines() {
        let (commit, number) = (&line[..40], line.rsplit(' ').next().unwrap());
        let at = number.parse::<usize>().unwrap() - 1;
        assert!(tasks[at].needs.iter().all(|need| joined.contains(need)), "{seed}: {line}");
        assert!(joined.insert(at), "{seed}: {line}");
        let changed = world.git(&format!("show --format= --name-only {commit}"));
        assert!(
            changed.lines().all(|it| it == "list" || it.ends_with(number)),
            "{seed}: {changed}"
        );
        let note = world.git(&format!("show {commit}:note{number}"));
        for quality in [false, true] {
            assert!(accepted.lock().contains(&(note.clone(), quality)), "{seed}: {note}");
        }
        let count = |kind| world.files(commit).iter().filter(|it| it.starts_with(kind)).count();
        assert!(count("red") == 0 && count("clash") < 2, "{seed}: {line} is red");
        let mut lines: Vec<_> =
            joined.iter().filter(|&&at| tasks[at].shares).map(|at| at + 1).collect();
        lines.sort();
        let list = lines.iter().fold("line 0".to_owned(), |list, n| format!("{list}\nline {n}"));
        assert_eq!(world.git(&format!("show {commit}:list")), list, "{seed}: {line}");
    }
}

#[test]
fn whatever_the_jobs_the_branch_holds_only_accepted_work_in_an_order_that_the_graph_allows() {
    let mut kinds = HashSet::new();
    let seeds = std::env::var("TRIUMVIR_TEST_SEEDS").map_or(SEEDS, |it| it.parse().unwrap());
    let wanted = ["begun ahead", "rebased ahead", "rebased", "dropped"];
    // Timing decides which of those a seed meets, so more are drawn while one has not been.
    for seed in 0..seeds * 4 {
        if seed >= seeds && wanted.iter().all(|&kind| kinds.contains(kind)) {
            break;
        }
        let (mut rng, world, accepted) = (Rng::with_seed(seed), World::new(), Accepted::default());
        let (is_hopeless, jobs) = (seed % 3 == 2, JOBS[seed as usize % JOBS.len()]);
        let tasks = tasks(&mut rng, is_hopeless);
        world.write("tests/red.t", "! ls | grep -q ^red && [ $(ls | grep -c clash) -lt 2 ]\n");
        world.write("list", "line 0\n").commit("Tests");
        let texts: Vec<_> = tasks.iter().zip(1..).map(|(task, n)| text(n, task)).collect();
        world.plan(&Vec::from_iter(texts.iter().map(String::as_str)));
        world.configure(&format!("review.parallel = {}", rng.bool()));
        let _server = world.model(model(tasks.clone(), Arc::clone(&accepted)));

        let (mut words, mut stops) = (format!("run plan.md --iter t --jobs {jobs}"), 0);
        let code = loop {
            let (mut command, nth) = (world.command(&words), rng.usize(8..160).to_string());
            let ran = Ran::from(command.env("TRIUMVIR_KILL_AFTER_EVENT", nth).output().unwrap());
            assert_only_accepted_work(&world, &tasks, &accepted, seed);
            words = format!(
                "resume t --jobs {}",
                if rng.u8(..4) == 0 { rng.usize(1..5) } else { jobs }
            );
            match ran.code {
                None => {}
                // A flaw and conflicts can use up a task's attempts.
                Some(3) if !is_hopeless && stops < 3 => {
                    ran.says("review-loop-exhausted");
                    stops += 1;
                }
                Some(3) => break ran.says("review-loop-exhausted").code,
                _ => break ran.exits(0).code,
            }
        };
        let outcome = (code, landed(&world).len() == tasks.len());
        assert_eq!(outcome, if is_hopeless { (Some(3), false) } else { (Some(0), true) }, "{seed}");
        world.run("replay t").exits(0);
        for event in world.events("t") {
            let ahead = if event["ahead_of"].is_string() { " ahead" } else { "" };
            kinds.insert(word(&event["event"]) + ahead);
        }
    }
    for kind in wanted {
        assert!(kinds.contains(kind), "no seed has an event `{kind}`");
    }
}
