//! What one agent costs: its sandbox, its memory, its messages and the first start.

use std::fs;

use anyhow::{Result, ensure};
use wasm_encoder::{CustomSection, Section};

use super::{
    rig::{Rig, Sample, Site, interleaved, task},
    row::{Row, Target},
};
use crate::tree::root;

const SANDBOXES: usize = 5_000;
/// Each way. A report, which has a line for each step, must stay under its limit.
const MESSAGES: usize = 5_000;

fn inside(site: &Site, what: &str, count: usize) -> Result<Sample> {
    site.timed_inside(&mut site.triumvir(&format!("bench {what} {count}")))
}

pub fn sandbox(rig: &Rig) -> Result<Vec<Row>> {
    let site = rig.site()?;
    let [ours, bare, extism] = interleaved(
        9,
        [&|| inside(&site, "sandbox", SANDBOXES), &|| inside(&site, "bare", SANDBOXES), &|| {
            site.peer("plugin.py", &SANDBOXES.to_string())
        }],
    )?
    .map(|sample| sample.inner_seconds * 1e6 / SANDBOXES as f64);
    let row = |target| Row::alone("Fresh sandbox, 1 KB task, drop", ours, "µs", target);
    Ok(vec![
        row(Target::Lead(8.0)).beside("Extism", extism),
        row(Target::Within(2.0)).beside("bare wasmtime", bare),
    ])
}

/// A site where the tests' scripted guest is installed as `mate`.
fn with_mate(rig: &Rig) -> Result<Site<'_>> {
    let (site, mut mate) = (rig.site()?, fs::read(root().join("tests/fixtures/teammate.wasm"))?);
    let manifest = "name = 'mate'\nversion = '1.0.0'\nroles = ['worker', 'meta']\n\
        capabilities = { model = true, broker = true, knowledge = true, scheduler = true }";
    CustomSection { name: "triumvir-manifest".into(), data: manifest.as_bytes().into() }
        .append_to(&mut mate);
    site.write("../mate.wasm", mate)?;
    site.timed(&mut site.triumvir("plugin install ../mate.wasm --yes"))?;
    Ok(site)
}

/// Runs the scripts side by side. Fails unless the agents get this many messages in all.
fn exchange(site: &Site, agents: usize, messages: usize) -> Result<Sample> {
    let sample = site.iterate(&format!("../team.toml --offline --jobs {agents}"))?;
    let reports = site.log()?.filter(|line| line.contains(r#""event":"reported""#));
    let received: usize = reports.map(|line| line.matches("receive: ok n").count()).sum();
    ensure!(received == messages, "{received} of {messages} messages arrived");
    Ok(sample)
}

fn write_team(site: &Site, agents: usize, script: impl Fn(usize) -> String) -> Result<()> {
    let tasks = (0..agents).map(|id| task(id, "mate", &script(id), None));
    site.write("../team.toml", tasks.collect::<String>())
}

/// A token goes twice round a ring, so nobody ends before everybody has begun.
pub fn crowd(rig: &Rig) -> Result<Vec<Row>> {
    let (site, mut rows) = (with_mate(rig)?, Vec::new());
    for (agents, label, target) in
        [(1_000, "1,000", Target::AtMost(150.0)), (10_000, "10,000", Target::None)]
    {
        write_team(&site, agents, |id| {
            let pass = format!("post n{} normal met a b\n", (id + 1) % agents);
            if id == 0 { pass + "receive\n" } else { format!("receive\n{pass}") }.repeat(2)
        })?;
        let [sample] = interleaved(3, [&|| exchange(&site, agents, 2 * agents)])?;
        let work = |what| format!("{label} agents alive at once: {what}");
        rows.push(Row::alone(work("memory"), sample.megabytes, "MB", target));
        rows.push(Row::alone(work("whole process"), sample.seconds * 1e3, "ms", Target::None));
    }
    Ok(rows)
}

/// Two guests answer each other, as two tasks do over tokio's channels, with a line in a file for each.
pub fn messages(rig: &Rig) -> Result<Vec<Row>> {
    let site = with_mate(rig)?;
    let scripts = ["post n1 normal met a b\nreceive\n", "receive\npost n0 normal met a b\n"];
    write_team(&site, 2, |id| scripts[id].repeat(MESSAGES))?;
    let guests = || {
        let sample = exchange(&site, 2, 2 * MESSAGES)?;
        let inner_seconds = site.span(|line| line.contains(r#""event":"shared""#))?;
        Ok(Sample { inner_seconds, ..sample })
    };
    let [ours, channel] = interleaved(7, [&guests, &|| inside(&site, "channel", MESSAGES)])?
        .map(|sample| sample.inner_seconds * 1e6 / (2 * MESSAGES) as f64);
    let row = Row::alone("A message from guest to guest", ours, "µs", Target::Within(5.0));
    Ok(vec![row.beside("a tokio channel and one `write`", channel)])
}

pub fn startup(rig: &Rig) -> Result<Vec<Row>> {
    let site = rig.site()?;
    let dispatch = || site.timed(&mut site.triumvir("dispatch echo --task hello"));
    let cold = dispatch()?;
    site.shell("find ../.cache -name '*.cwasm' | wc -l")?;
    let compiled = site.output()?.trim().parse()?;
    let [ours, git] =
        interleaved(101, [&dispatch, &|| site.timed(site.program("git").arg("status"))])?;
    Ok(vec![
        Row::alone("`dispatch echo`, whole process", ours.seconds * 1e3, "ms", Target::Within(5.0))
            .beside("`git status`", git.seconds * 1e3),
        Row::alone("The same, with an empty cache", cold.seconds * 1e3, "ms", Target::None),
        Row::alone("Components that this compiles", compiled, "", Target::AtMost(1.0)),
    ])
}
