//! Runs against a scripted model: the tokens that a provider can cache, and what transcripts cost.

use anyhow::Result;
use triumvir_testkit::{Answer, Api, ModelServer, Request, Usage};

use super::{
    rig::{Rig, Sample, Site},
    row::{Row, Target},
};
use crate::tree;

/// Each agent reads this many files before it answers. The implementer then writes one.
const AUTHOR_READS: usize = 6;
const REVIEWER_READS: usize = 2;

/// A repository whose guidance and sources are this project's own.
fn project(rig: &Rig) -> Result<Site<'_>> {
    let site = rig.site()?;
    site.write("AGENTS.md", tree::read("README.md")?)?;
    site.write("docs/DESIGN.md", tree::read("docs/architecture.md")?)?;
    let sources = tree::files("host/git")?.into_iter().take(20);
    for (number, path) in sources.enumerate() {
        site.write(&format!("src/{number}.rs"), tree::read(&path)?)?;
    }
    site.write("triumvir.toml", "[project]\ntest = 'true'\n")?;
    site.shell("git add -A && git commit -qm Sources")?;
    Ok(site)
}

fn script(request: &Request) -> Answer {
    let is_tester = request.first_user_text().contains("Mode: e2e_after_iter");
    let writes = request.offers("done") && !is_tester;
    match (request.turn(), if writes { AUTHOR_READS } else { REVIEWER_READS }) {
        (turn, reads) if turn < reads => {
            Answer::bash(format!("head -100 src/{}.rs", request.index % 20))
        }
        (AUTHOR_READS, _) if writes => {
            Answer::bash(format!("head -40 src/0.rs > src/new{}.rs", request.index))
        }
        _ => Answer::success(request),
    }
}

fn run(site: &Site, server: &ModelServer, api: Api, tasks: usize) -> Result<Sample> {
    let task = |number| format!("### Task {number}: Add part {number}\n\nAdd it, with tests.\n\n");
    site.write(
        "../plan.md",
        "# Parts\n\n".to_owned() + &(1..=tasks).map(task).collect::<String>(),
    )?;
    site.configure(&server.config("default", api))?;
    site.iterate("../plan.md")
}

/// The percentage of the input that was read from the cache.
fn cached(bills: &[Usage]) -> f64 {
    let read: u64 = bills.iter().map(|bill| bill.cache_read).sum();
    100.0 * read as f64 / bills.iter().map(|bill| bill.total() - bill.output).sum::<u64>() as f64
}

pub fn cacheable(rig: &Rig) -> Result<Vec<Row>> {
    let (site, mut rows) = (project(rig)?, Vec::new());
    for (api, label) in [(Api::Anthropic, "Anthropic"), (Api::Openai, "OpenAI")] {
        let server = ModelServer::start(script);
        run(&site, &server, api, 8)?;
        let work = format!("Input of an eight-task run that {label}'s rules can cache");
        rows.push(
            Row::alone(work, cached(&server.billed()), "%", Target::AtLeast(80.0))
                .beside("no prefix shared by dispatches", cached(&server.billed_unshared())),
        );
    }
    Ok(rows)
}

/// Ten times the conversations must not take more memory.
pub fn transcripts(rig: &Rig) -> Result<Vec<Row>> {
    let site = project(rig)?;
    let memory = |tasks| {
        run(&site, &ModelServer::start(script), Api::Anthropic, tasks).map(|it| it.megabytes)
    };
    // Compiling the agents takes more than running them.
    memory(1)?;
    let (few, many) = (memory(4)?, memory(40)?);
    let row = Row::alone("Memory for 40 tasks with a model", many, "MB", Target::Within(1.5));
    Ok(vec![row.beside("4 tasks", few)])
}
