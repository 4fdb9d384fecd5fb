//! The time that a user waits, beside the model's and the tests' own.

use std::{thread::sleep, time::Duration};

use anyhow::{Result, ensure};
use triumvir_testkit::{Answer, Api, ModelServer, Request};

use super::{
    rig::{Rig, Site},
    row::{Row, Target},
};

const CALL_SECONDS: u64 = 1;
/// The implementer looks, writes, looks again and answers.
const CALLS: usize = 4;
const SLOW_TEST_SECONDS: u64 = 5;

fn script(request: &Request) -> Answer {
    let text = request.first_user_text();
    let task = text.lines().find_map(|line| line.strip_prefix("Task: ")?.parse::<usize>().ok());
    match (task.filter(|_| request.offers("done")), request.turn()) {
        (Some(task), 1) => Answer::bash(format!("ls > note{task}.txt")),
        (Some(_), turn) if turn + 1 < CALLS => Answer::bash("ls"),
        _ => Answer::success(request),
    }
}

/// Runs a plan of such tasks, and gives its seconds. Each must have got both verdicts.
fn run(site: &Site, tasks: usize, text: &str, test_seconds: u64, jobs: usize) -> Result<f64> {
    site.write("triumvir.toml", format!("[project]\ntest = 'sleep {test_seconds}'\n"))?;
    site.shell("git add -A && git commit -qm Tests --allow-empty")?;
    let task = |number| format!("### Task {number}: Add note {number}\n\n{text}\n\n");
    site.write("../plan.md", "# Notes\n\n".to_owned() + &String::from_iter((1..=tasks).map(task)))?;
    let sample = site.iterate(&format!("../plan.md --jobs {jobs}"))?;
    let verdicts = site.log()?.filter(|line| line.contains(r#""report":{"status":"compliant""#));
    ensure!(verdicts.count() == tasks, "a task had no review");
    Ok(sample.seconds)
}

pub fn beside_the_model(rig: &Rig) -> Result<Vec<Row>> {
    let (site, instant) = (rig.site()?, ModelServer::start(script));
    site.configure(&instant.config("default", Api::Anthropic))?;
    // Compiles the agents.
    run(&site, 1, "Add it.", 0, 1)?;
    let mut rows = Vec::new();
    for (tasks, jobs, most) in [(12, 12, 8.0), (100, 32, 16.0)] {
        let seconds = run(&site, tasks, "Depends on: none", SLOW_TEST_SECONDS, jobs)?;
        let work = format!("{tasks} independent tasks, {jobs} jobs, slow tests");
        let row = Row::alone(work, seconds, "s", Target::Within(most));
        rows.push(row.beside("one test run", SLOW_TEST_SECONDS as f64));
    }

    let slow = ModelServer::start(|request| {
        sleep(Duration::from_secs(CALL_SECONDS));
        script(request)
    });
    site.configure(&slow.config("default", Api::Anthropic))?;
    for (jobs, target) in [(1, Target::None), (2, Target::Within(1.25))] {
        let seconds = run(&site, 10, "Add it.", CALL_SECONDS, jobs)?;
        let work = format!("10 chained tasks, `--jobs {jobs}`, tests and both reviews");
        let floor = (10 * CALLS as u64 * CALL_SECONDS) as f64;
        rows.insert(
            0,
            Row::alone(work, seconds, "s", target).beside("the implementers' calls", floor),
        );
    }
    Ok(rows)
}
