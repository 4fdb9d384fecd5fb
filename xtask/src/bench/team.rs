//! What a plan costs with a cheap and a dear model in one role, beside the dear one alone.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use triumvir_testkit::{Answer, Api, ModelServer, Request, Usage};

use super::{
    rig::Rig,
    row::{Row, Target},
};

const TASKS: usize = 60;
/// Dollars per million tokens of input. Output costs five times that.
const PRICES: [(&str, f64); 2] = [("dear", 10.0), ("thrifty", 1.0)];

/// The cheap model breaks the tests on a hard task, however often it is asked to repair it.
fn script(request: &Request) -> Answer {
    let text = request.first_user_text();
    let task = text.lines().find_map(|line| line.strip_prefix("Task: "));
    let answer = match (&*request.model, request.turn(), task) {
        ("thrifty", 0, _) if text.contains("It is hard.") => {
            Answer::bash(format!("echo {} > BROKEN", request.index))
        }
        ("thrifty" | "dear", 0, Some(task)) => Answer::bash(format!("echo done > note{task}.txt")),
        _ => Answer::success(request),
    };
    answer.with_usage(Usage { input: 20_000, output: 1_000, ..Usage::default() })
}

/// The dollars of a run in a new repository, which so has no record to go by.
fn cost(rig: &Rig, models: &[(&str, f64)], is_hard: fn(usize) -> bool, jobs: usize) -> Result<f64> {
    let (site, server) = (rig.site()?, ModelServer::start(script));
    let mut config =
        server.config("default", Api::Anthropic) + "price = { input = 0, output = 0 }\n";
    for (name, price) in models {
        config += &server.config(name, Api::Anthropic);
        config += &format!(
            "price = {{ input = {price}, output = {} }}\n\
             [agents.{name}]\nrole = 'implementer'\nplugin = 'implementer'\nmodel = '{name}'\n",
            5.0 * price
        );
    }
    site.configure(&config)?;
    site.write("triumvir.toml", "[project]\ntest = 'test ! -e BROKEN'\n")?;
    site.shell("git add -A && git commit -qm Tests")?;
    let task = |at: usize| {
        let kind = if is_hard(at) { "hard" } else { "easy" };
        format!("### Task {0}: Add note {0}\n\nDepends on: none\n\nIt is {kind}.\n\n", at + 1)
    };
    site.write("../plan.md", "# Notes\n\n".to_owned() + &String::from_iter((0..TASKS).map(task)))?;
    site.iterate(&format!("../plan.md --jobs {jobs}"))?;

    site.shell("git ls-tree --name-only iter/b | grep -c ^note")?;
    ensure!(site.output()?.trim() == TASKS.to_string(), "a task's work is not on the branch");
    site.timed(&mut site.triumvir("stats --json"))?;
    let stats: Value = serde_json::from_str(&site.output()?)?;
    stats["total"]["dollars"].as_f64().context("the cost is unknown")
}

pub fn beside_the_dear_model(rig: &Rig) -> Result<Vec<Row>> {
    let every_third: fn(usize) -> bool = |at| at % 3 == 2;
    let alone = cost(rig, &PRICES[..1], every_third, 1)?;
    let row = |(order, is_hard, jobs)| {
        let work = format!("{TASKS} tasks with a cheap and a dear model: {order}");
        let row =
            Row::alone(work, cost(rig, &PRICES, is_hard, jobs)?, "dollars", Target::Within(0.6));
        Ok(row.beside("the dear one alone", alone))
    };
    let runs = [
        ("every third is hard", every_third, 1),
        ("the first 20 are hard", |at| at < TASKS / 3, 1),
        ("the last 20 are hard", |at| at >= TASKS - TASKS / 3, 1),
        ("every third is hard, 4 jobs", every_third, 4),
    ];
    runs.into_iter().map(row).collect()
}
