//! Runs a command when the machine has room for it, and again if other commands crowd it out.

use std::{
    path::Path,
    pin::pin,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use super::{Command, Session, Stopping, Worktree};
use crate::{
    sandbox::{Outcome, Ties, Turn},
    text,
};

/// How much waiting is credited at a time.
const CREDIT: Duration = Duration::from_millis(100);

const RAN_TWICE: &str = "[host] Other tasks' commands left this one too little memory, so it was \
    ended and run again. What its first run changed may still be there.\n";

impl Worktree {
    /// `own` is as for [`Self::start`].
    pub(super) async fn run_in_turn(
        &mut self,
        session: &Session,
        command: Command<'_>,
        own: Option<&Path>,
    ) -> Stopping<Outcome> {
        let machine = command.sandbox.map_or_else(|| session.sandbox(), Ok)?.machine();
        // A coding CLI lives as long as its dispatch, and may itself be waiting for another task.
        let is_brief = own.is_none() && command.ties.door.is_none();
        let Some(machine) = machine.filter(|_| is_brief) else {
            return Ok(self.start(session, command, own).await?.finish().await?);
        };
        let (script, shown) =
            (command.script, self.shows.clone().filter(|_| command.starts_afresh));
        let again = Command {
            stdin: command.stdin.clone(),
            reach: command.reach.clone(),
            env: command.env.clone(),
            read: command.read.clone(),
            ties: Ties::default(),
            ..command
        };
        let turn = self.await_turn(machine.turn(script)).await;
        let began = Instant::now();
        let launched = self.start(session, command, None).await?;
        if let Some(outcome) = launched.finish_beside_others(script).await? {
            return Ok(outcome);
        }
        drop(turn);
        self.waited.fetch_add(began.elapsed().as_millis() as u64, Relaxed);
        session.recorder.remark(format!(
            "`{}` was ended and run again alone, as the commands of several jobs outgrew the \
             memory that they share ({} MB, sandbox.total_memory_mb).",
            text::short(script, 80),
            machine.memory_mb()
        ))?;
        if let Some((tree, head)) = &shown {
            self.slot.checkout(tree, head).await?;
        }
        let _turn = self.await_turn(machine.turn_alone()).await;
        let mut outcome = self.start(session, again, None).await?.finish().await?;
        if shown.is_none() {
            outcome.output.insert_str(0, RAN_TWICE);
        }
        Ok(outcome)
    }

    async fn await_turn<'m>(&self, turn: impl Future<Output = Turn<'m>>) -> Turn<'m> {
        let mut turn = pin!(turn);
        loop {
            match tokio::time::timeout(CREDIT, &mut turn).await {
                Ok(turn) => return turn,
                Err(_) => self.waited.fetch_add(CREDIT.as_millis() as u64, Relaxed),
            };
        }
    }
}
