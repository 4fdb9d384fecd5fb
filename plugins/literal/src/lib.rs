//! Applies the diffs and whole files that a task spells out, and blocks on all that needs judgement.

mod commands;
mod patch;
mod stage;
mod steps;
#[cfg(test)]
mod tests;
mod whole;

use stage::Stage;
use steps::Action;
use triumvir_prose::task::{Intent, ends_red, named_files};
use triumvir_sdk::{Carrier, Host, Report, Status, text::clip};

triumvir_sdk::export_agent!(run);

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    if let Some(brief) = carrier.texts(host, "repair")?.first() {
        return Ok(Report::blocked(format!(
            "The task was applied as written and then rejected, and a repair needs a model: {}",
            clip(brief.trim(), 2_000)
        )));
    }
    let tasks = carrier.texts(host, "task")?;
    let mut stage = Stage::new(host);
    let staged = tasks.iter().try_for_each(|task| stage_task(task, &mut stage));
    if let Err(why) = staged.and_then(|()| stage.require_work()) {
        return Ok(Report::blocked(format!(
            "{why} Nothing was changed. Spell it out as a diff or a whole file, or use a model."
        )));
    }
    Ok(match stage.commit()? {
        Ok(summary) => Report::new(Status::Done, summary)
            .with_concerns(stage.concerns)
            .expecting_red(ends_red(&tasks.join("\n"))),
        Err(why) => Report::blocked(format!("Nothing was changed: {why}")),
    })
}

fn stage_task(task: &str, stage: &mut Stage<impl Host>) -> Result<(), String> {
    let named = named_files(task);
    let mut scripts = Vec::new();
    for step in steps::read(task, &named)? {
        let staged = match step.action {
            Action::Patch { path } => patch::stage(&step.body, path.as_deref(), stage),
            Action::Write { path, extent } => {
                let modifies = named.iter().any(|f| f.path == path && f.intent == Intent::Modify);
                whole::stage(&step.body, &path, extent, modifies, stage)
            }
            Action::Run => {
                scripts.push(step.body);
                Ok(())
            }
        };
        staged.map_err(|why| format!("The block at line {} of the task {why}.", step.line))?;
    }
    for file in named.iter().filter(|file| file.intent != Intent::Mention) {
        if stage.paths().any(|path| file.covers(path)) {
            continue;
        }
        let path = &file.path;
        if file.intent != Intent::Delete {
            return Err(format!("The task says to change `{path}`, but no block says how."));
        }
        stage.remove(path).map_err(|why| format!("The task {why}."))?;
    }
    scripts.iter().try_for_each(|script| commands::check(script, stage))
}
