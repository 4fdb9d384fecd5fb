//! `triumvir status`: every iteration, and the command that takes it further.

use std::{collections::BTreeSet, process::ExitCode};

use super::{Context, table::table};
use crate::{
    cluster::Address,
    error::{Error, Result},
    records::{Standing, amounts},
    text,
};

/// List the iterations, running ones too, each with its next command, and their workers
#[derive(Debug, clap::Args)]
pub struct Command {
    /// List the workers at this NATS server [default: those of the running iterations]
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let given = self.nats.as_deref().map(Address::parse).transpose()?;
        let (host, mut servers) = (context.host()?, BTreeSet::new());
        // A worker's machine has no repository.
        let store = (given.is_none() || host.repo().is_ok()).then(|| host.store()).transpose()?;
        let (mut states, mut unreadable) = (Vec::new(), Vec::new());
        for (store, id) in store.iter().flat_map(|it| it.ids().into_iter().map(move |id| (it, id)))
        {
            // Before the log is read, or a run that ends in between would look killed.
            let owned = store.is_owned(&id);
            match host.state(&id) {
                Ok(state) => {
                    servers.extend(state.settings.nats.clone().filter(|_| owned));
                    states.push((state.at, Standing::new(&state, owned)));
                }
                Err(error) => unreadable.push(error),
            }
        }
        states.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        let iterations: Vec<_> = states.into_iter().map(|(_, standing)| standing).collect();
        let mut said = match iterations.is_empty() && unreadable.is_empty() {
            true if store.is_none() => String::new(),
            true => "There are no iterations yet. `triumvir run PLAN` starts one.\n".into(),
            false => render(&iterations),
        };
        said.extend(unreadable.iter().map(left_out));
        let unreadable: Vec<_> = unreadable.iter().map(ToString::to_string).collect();
        let mut json =
            serde_json::json!({"version": 1, "iterations": iterations, "unreadable": unreadable});
        let recorded = || servers.iter().flat_map(|server| Address::parse(server)).collect();
        for address in given.clone().map_or_else(recorded, |given| vec![given]) {
            let workers = match address.workers(&context.env.vars).await {
                Err(error) if given.is_some() => return Err(error),
                workers => workers,
            };
            said += if said.is_empty() { "" } else { "\n" };
            said += &super::worker::render(&address, &workers);
            json["workers"][address.to_string()] = serde_json::json!(workers.ok());
        }
        context.report(&said, &json).map(|()| ExitCode::SUCCESS)
    }
}

fn render(iterations: &[Standing]) -> String {
    let mut rows = vec![
        ["ITER", "STATUS", "TASKS", "TIME", "TOKENS", "COST", "NEXT"].map(String::from).to_vec(),
    ];
    rows.extend(iterations.iter().map(|now| {
        let detail = match (&now.blocked, &now.under_way[..]) {
            (Some(stop), _) => format!(" ({})", stop.reason),
            (None, tasks @ [_, ..]) if now.next.is_some() => {
                format!(" (task {})", text::short(&tasks.join(", "), 20))
            }
            _ => String::new(),
        };
        vec![
            now.iter.clone(),
            format!("{}{detail}", now.status),
            format!("{}/{}", now.tasks_completed, now.tasks_total),
            amounts::duration(now.seconds),
            amounts::tokens(now.tokens),
            amounts::dollars(now.dollars),
            now.next.clone().unwrap_or_default(),
        ]
    }));
    let notes = iterations.iter().filter_map(registers);
    [table(&rows, 2..6)].into_iter().chain(notes).collect()
}

/// Shown once the Warden has checked something, or while the Judge holds the iteration.
fn registers(now: &Standing) -> Option<String> {
    let it = &now.registers;
    let hold = it.heatsink_halt.as_ref().map(|hold| text::short(&hold.finding.to_string(), 100));
    (hold.is_some() || !it.stark_trace.is_empty()).then(|| {
        format!(
            "{}: manifold_reg {}, stark_trace {}, warden_valid {}, heatsink_halt {}\n",
            now.iter,
            it.manifold_reg,
            text::count(it.stark_trace.len(), "check"),
            it.warden_valid,
            hold.as_deref().unwrap_or("none")
        )
    })
}

/// The line for an iteration that cannot be read. `show` has the longer advice for a damaged one.
pub(super) fn left_out(error: &Error) -> String {
    let fix = error.fix().filter(|_| error.is_newer()).map(|fix| format!("; {fix}"));
    format!("Left out: {}{}\n", text::line(&error.to_string()), fix.unwrap_or_default())
}
