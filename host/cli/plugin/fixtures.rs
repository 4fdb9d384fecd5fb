//! `plugin test --fixtures`: runs each, and prints how those that fail differ.

use std::{path::Path, process::ExitCode, sync::Arc};

use serde_json::json;

use super::{Context, report};
use crate::{
    authoring::fixture::{self, Outcome},
    cli::STOPPED,
    context::{Environment, Options},
    error::Result,
    registry::Plugin,
};

pub async fn run(
    context: &Context,
    plugin: &Plugin,
    folder: &Path,
    options: &Options,
) -> Result<ExitCode> {
    let env = Environment { observer: Arc::new(|_, _| {}), ..context.env.clone() };
    let mut outcomes = Vec::new();
    for fixture in fixture::find(folder, plugin)? {
        outcomes.push(fixture.run(&env, plugin, options).await?);
    }
    let failed = outcomes.iter().filter(|outcome| !outcome.problems.is_empty()).count();
    let (passed, each) = (outcomes.len() - failed, outcomes.iter().map(describe));
    let text = format!("{}{passed} passed, {failed} failed\n", each.collect::<String>());
    report(context, &text, json!({ "passed": passed, "failed": failed, "fixtures": outcomes }))?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { STOPPED.into() })
}

fn describe(Outcome { name, problems, report, denials, printed }: &Outcome) -> String {
    let name = crate::text::line(name);
    if problems.is_empty() {
        return format!("ok      {name}\n");
    }
    let mut lines = problems.clone();
    lines.extend(report.iter().map(|it| format!("It reported: {}", it.in_full().trim_end())));
    lines.extend(denials.iter().map(ToString::to_string));
    lines.extend((!printed.is_empty()).then(|| format!("It printed:\n{printed}")));
    let lines = lines.iter().flat_map(|it| it.lines()).map(|line| format!("        {line}\n"));
    format!("FAILED  {name}\n{}", lines.collect::<String>())
}
