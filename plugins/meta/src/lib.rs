//! Breaks a goal into tasks for other agents.

mod listed;
mod tool;

use triumvir_sdk::{
    Carrier, Host, Report, Status,
    bindings::triumvir::agent::scheduler,
    session::{Session, WORKER_STATUSES},
};

triumvir_sdk::export_agent!(run);

/// A half, in Q16.16: the impact and the effort of a task that states neither.
const MIDDLING: i32 = 1 << 15;
const USUAL_PRIORITY: u8 = 3;

fn run(host: &impl Host, carrier: &Carrier) -> Result<Report, String> {
    let team = scheduler::team()?;
    if !carrier.grants("model") {
        let tasks = listed::tasks(&carrier.task_text(host)?, &team);
        if tasks.is_empty() {
            return Ok(Report::blocked(
                "Without a model, a goal is divided only along its list items, and this has none.",
            ));
        }
        return Ok(match scheduler::propose(&tasks) {
            Ok(ids) => Report::new(
                Status::Done,
                format!(
                    "By rule, with no model, each list item became a task: {}.",
                    ids.join(", ")
                ),
            ),
            Err(refusal) => Report::blocked(refusal.message()),
        });
    }
    let members = team.iter().map(|it| format!("- `{}` ({}): {}\n", it.agent, it.role, it.about));
    let assignment = format!(
        "## The team\n{}\nDivide the task among them with `propose`, then call `finish`.",
        members.collect::<String>()
    );
    let (prompt, propose) = (include_str!("../prompt.md"), tool::Propose::default());
    let session = Session { prompt, statuses: WORKER_STATUSES, assignment: &assignment };
    let report = session.run_with(&triumvir_sdk::without_commands(host), carrier, &[&propose])?;
    let done = matches!(report.status, Status::Done | Status::DoneWithConcerns);
    Ok(match done && !propose.was_accepted() {
        true => Report::blocked(format!("The model proposed no task. It said: {}", report.summary)),
        false => report,
    })
}
