//! Measures the release build and its peers in turn, and holds each figure against its target.

mod agents;
mod build;
mod cluster;
mod history;
mod plans;
mod rig;
mod row;
mod team;
mod tokens;
mod wall;
mod workflows;

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use rig::Rig;
use row::Row;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Suite {
    Build,
    Sandbox,
    Workflow,
    Scale,
    Crowd,
    Messages,
    Field,
    Startup,
    Plan,
    Status,
    Transcripts,
    Tokens,
    Team,
    Wall,
    Cluster,
}

pub fn run(suites: &[Suite], json: bool, binary: Option<PathBuf>) -> Result<()> {
    // In this order, because a model server makes this process larger than those that it weighs.
    let chosen = |suite: &&Suite| suites.is_empty() || suites.contains(suite);
    if binary.is_none() && !chosen(&&Suite::Build) {
        build::ours()?;
    }
    let (rig, mut rows) = (Rig::new(binary)?, Vec::<Row>::new());
    for suite in Suite::value_variants().iter().filter(chosen) {
        let measured = match suite {
            Suite::Sandbox => agents::sandbox(&rig),
            Suite::Workflow => workflows::beside_langgraph(&rig),
            Suite::Scale => workflows::scale(&rig),
            Suite::Crowd => agents::crowd(&rig),
            Suite::Messages => agents::messages(&rig),
            Suite::Field => workflows::field(&rig),
            Suite::Startup => agents::startup(&rig),
            Suite::Plan => plans::beside_a_script(&rig),
            Suite::Status => history::status(&rig),
            Suite::Transcripts => tokens::transcripts(&rig),
            Suite::Cluster => cluster::workers(&rig),
            Suite::Team => team::beside_the_dear_model(&rig),
            Suite::Wall => wall::beside_the_model(&rig),
            Suite::Build => build::beside_the_first_release(),
            Suite::Tokens => tokens::cacheable(&rig),
        }?;
        measured.iter().for_each(|row| eprintln!("{row}"));
        rows.extend(measured);
    }
    let machine = rig.machine()?;
    if json {
        println!("{:#}", serde_json::json!({"version": 1, "machine": machine, "rows": rows}));
    } else {
        println!("\n{machine}\n\n{}", Row::HEADING);
        rows.iter().for_each(|row| println!("{row}"));
    }
    Ok(())
}
