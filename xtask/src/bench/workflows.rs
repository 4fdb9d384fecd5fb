//! Graphs of `echo` tasks: beside LangGraph, a hundred times as large, and with many agents.

use anyhow::Result;

use super::{
    rig::{Rig, Sample, Site, interleaved, task},
    row::{Row, Target},
};

const TASKS: usize = 1_000;
const SHAPES: [&str; 2] = ["chain", "fan-out"];

/// Writes the workflow, and gives the words that run it.
fn workflow(site: &Site, shape: &str, tasks: usize, agent: &str) -> Result<String> {
    let need = |id: usize| id.checked_sub(1).filter(|_| shape == "chain");
    let text: String = (0..tasks).map(|id| task(id, agent, "Nothing.", need(id))).collect();
    let path = format!("../{shape}-{tasks}.toml");
    site.write(&path, text)?;
    Ok(format!("{path} --jobs {}", std::thread::available_parallelism()?))
}

pub fn beside_langgraph(rig: &Rig) -> Result<Vec<Row>> {
    let (site, mut rows) = (rig.site()?, Vec::new());
    for shape in SHAPES {
        let words = workflow(&site, shape, TASKS, "echo")?;
        let langgraph = |store| site.peer("graph.py", &format!("{shape} {store} {TASKS}"));
        let [ours, durable, bare] = interleaved(
            5,
            [&|| site.iterate(&words), &|| langgraph("sqlite"), &|| langgraph("none")],
        )?;
        let each = |sample: Sample| sample.inner_seconds * 1e6 / TASKS as f64;
        let work = |what| format!("1,000 `echo` tasks, {shape}: {what}");
        rows.extend([
            Row::alone(work("each, resumable"), each(ours), "µs", Target::Lead(20.0))
                .beside("LangGraph with SQLite", each(durable)),
            Row::alone(work("whole process"), ours.seconds * 1e3, "ms", Target::Lead(5.0))
                .beside("LangGraph, no checkpointer", bare.seconds * 1e3),
            Row::alone(work("memory"), ours.megabytes, "MB", Target::Lead(1.0))
                .beside("LangGraph, no checkpointer", bare.megabytes),
        ]);
    }
    Ok(rows)
}

pub fn scale(rig: &Rig) -> Result<Vec<Row>> {
    let (site, mut rows) = (rig.site()?, Vec::new());
    for shape in SHAPES {
        let few = workflow(&site, shape, TASKS, "echo")?;
        let many = workflow(&site, shape, 100 * TASKS, "echo")?;
        let [few, many] = interleaved(3, [&|| site.iterate(&few), &|| site.iterate(&many)])?;
        let work = format!("100,000 tasks, {shape}: each, whole process");
        let each = many.seconds * 1e6 / (100 * TASKS) as f64;
        rows.push(
            Row::alone(work, each, "µs", Target::Within(1.5))
                .beside("1,000 tasks", few.seconds * 1e6 / TASKS as f64),
        );
    }
    Ok(rows)
}

/// The share of a run, in which many agents compete for as many tasks, that goes on the field.
pub fn field(rig: &Rig) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (agents, label) in [(1_000, "1,000"), (10_000, "10,000")] {
        let site = rig.site()?;
        let table = |id| format!("[agents.a{id}]\nplugin = 'echo'\nrole = 'worker'\n");
        site.configure(&(0..agents).map(table).collect::<String>())?;
        let words = workflow(&site, "fan-out", agents, "worker")?;
        // Each of these fails unless its answers are bit for bit the other's.
        let field = |how| site.timed_inside(&mut site.triumvir(&format!("bench {how} {agents}")));
        let [run, ours, plain] =
            interleaved(3, [&|| site.iterate(&words), &|| field("field"), &|| field("all-pairs")])?;
        let share = |sample: Sample| 100.0 * sample.inner_seconds / run.seconds;
        let work =
            format!("Assignment and team field, {label} agents, bit-identical: share of a run");
        rows.push(
            Row::alone(work, share(ours), "%", Target::AtMost(5.0))
                .beside("the plain loops", share(plain)),
        );
    }
    Ok(rows)
}
