//! `triumvir stats`: what the agents used, across iterations.

use std::process::ExitCode;

use super::{Context, show_team::word, status::left_out, table::table};
use crate::{
    context::totals,
    error::Result,
    records::{Rank, Tally, Totals, amounts},
    text,
};

const COLUMNS: [&str; 9] =
    ["DISPATCHES", "REPEATS", "STEPS", "RETRIES", "INPUT", "CACHED", "OUTPUT", "TIME", "COST"];

/// Add up tokens, cost, time and retries, by role, model and task, and say which agent is best at what
#[derive(Debug, clap::Args)]
pub struct Command {
    /// Only these iterations [default: all, merged and discarded ones too]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// The tables to print; JSON has them all [default: by task for one iteration, else by
    /// iteration, with role and model, and by agent where a role has had several]
    #[arg(long, value_delimiter = ',', value_parser = ["role", "model", "task", "iteration", "agent"])]
    by: Vec<String>,
}

#[derive(serde::Serialize)]
struct Stats {
    version: u32,
    #[serde(flatten)]
    totals: Totals,
    unreadable: Vec<String>,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (totals, unreadable) = totals(&context.host()?, &self.ids)?;
        let mut said = match totals.by_iteration.rows.is_empty() {
            true => "There are no iterations to add up.\n".into(),
            false => self.render(&totals),
        };
        said.extend(unreadable.iter().map(left_out));
        let unreadable: Vec<_> = unreadable.iter().map(ToString::to_string).collect();
        context.report(&said, &Stats { version: 1, totals, unreadable }).map(|()| ExitCode::SUCCESS)
    }

    fn render(&self, totals: &Totals) -> String {
        let single = totals.by_iteration.rows.len() == 1;
        let mut rows = Vec::new();
        for (by, breakdown, usual) in [
            ("role", &totals.by_role, true),
            ("model", &totals.by_model, true),
            ("task", &totals.by_task, single),
            ("iteration", &totals.by_iteration, !single),
        ] {
            if self.by.iter().any(|asked| asked == by) || (usual && self.by.is_empty()) {
                rows.push(
                    [by.to_uppercase()].into_iter().chain(COLUMNS.map(String::from)).collect(),
                );
                rows.extend(
                    breakdown
                        .rows
                        .iter()
                        .map(|of| row(of.name.as_deref().unwrap_or("(none)"), &of.tally)),
                );
                rows.push(Vec::new());
            }
        }
        rows.push(row("Total", &totals.total));
        rows.extend(totals.thrown_away.iter().map(|tally| row("Of that, thrown away", tally)));
        let mut ranks = totals.by_agent.ranks();
        if !self.by.iter().any(|asked| asked == "agent") {
            ranks.retain(|rank| self.by.is_empty() && totals.by_agent.is_contested(rank.role));
        }
        let is_alone = self.by == ["agent"];
        let tables = [(!is_alone).then(|| table(&rows, 1..1 + COLUMNS.len())), agents(&ranks)];
        Vec::from_iter(tables.into_iter().flatten()).join("\n")
    }
}

fn agents(ranks: &[Rank]) -> Option<String> {
    let header =
        ["ROLE", "AREA", "AGENT", "MODEL", "SUCCEEDED", "FAILED", "TIME EACH", "COST EACH", "BEST"];
    let row = |rank: &Rank| {
        let cost = |_| rank.dollars_each.map_or("unknown".into(), |cost| format!("${cost:.4}"));
        vec![
            rank.role.to_string(),
            rank.area.as_ref().map_or("(all)".into(), |area| text::short(area, 60) + "/"),
            text::short(&rank.agent, 60),
            text::short(rank.model.as_deref().unwrap_or("(none)"), 60),
            rank.succeeded.to_string(),
            rank.failed.to_string(),
            rank.seconds_each.map_or("-".into(), amounts::duration),
            rank.seconds_each.map_or("-".into(), cost),
            Vec::from_iter(rank.best.iter().map(word)).join(", "),
        ]
    };
    let rows = [header.map(String::from).to_vec()].into_iter().chain(ranks.iter().map(row));
    (!ranks.is_empty()).then(|| table(&Vec::from_iter(rows), 4..8))
}

fn row(name: &str, tally: &Tally) -> Vec<String> {
    let (spending, tokens) = (tally.spending, tally.spending.tokens);
    let cost = match spending.cost() {
        None if spending.dollars > 0.0 => {
            format!("{} + unknown", amounts::dollars(Some(spending.dollars)))
        }
        cost => amounts::dollars(cost),
    };
    let mut row = vec![text::short(name, 60)];
    row.extend(
        [tally.dispatches, tally.repeats, spending.steps, tally.provider_retries]
            .map(|n| n.to_string()),
    );
    let input = tokens.input.saturating_add(tokens.cache_write);
    row.extend([input, tokens.cache_read, tokens.output].map(amounts::tokens));
    row.extend([amounts::duration(amounts::seconds(tally.millis)), cost]);
    row
}
