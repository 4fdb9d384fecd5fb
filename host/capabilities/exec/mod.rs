//! `exec`: commands in the sandbox, a coding CLI among them.

mod pacing;
mod signals;

use pacing::Pacing;
pub use pacing::await_budget;
pub use signals::MOST_TOKENS;

use super::{
    capability::{Caller, Capability, Effect, Served},
    gateway::Gateway,
};
use crate::{
    agents::LoadedAgent,
    events::{Answer, Bill, Denial, Event, ExecCall as Call, Fault, Grant, Usage},
    registry::{Barred, Descriptor, Manifest, Request, Terms},
    runtime::{Fallible, GuestState, Linker, Whole, ask, wit::exec as wit},
    session::{Command, Serving, Stopping, setup},
};

const EXEC: Request = Request::flag(Grant::EXEC, "run commands in the sandbox");
const CODING_CLI: Request = Request::flag(
    Grant::CODING_CLI,
    "run a coding CLI, with the network, login and variables that your configuration grants it",
);

const GATEWAY: Request = Request::flag(Grant::GATEWAY, "let that CLI use your model, at your cost");

fn exec_ceiling(manifest: &Manifest, _: Terms) -> Option<Barred> {
    (!manifest.asks().list(Grant::READ).iter().any(|glob| glob == "**")).then(|| Barred {
        asks: "run commands, which see every file, but not to read them".into(),
        fix: "set `read = [\"**\"]` in plugin.toml, or remove `exec`",
    })
}

fn cli_ceiling(manifest: &Manifest, terms: Terms) -> Option<Barred> {
    if manifest.asks().has(Grant::EXEC) {
        return exec_ceiling(manifest, terms);
    }
    Some(Barred {
        asks: "run a coding CLI, but not to run commands".into(),
        fix: "set `exec = true` in plugin.toml, or remove `coding_cli`",
    })
}

pub(super) fn needs_a_coding_cli(manifest: &Manifest, terms: Terms) -> Option<Barred> {
    if manifest.asks().has(Grant::CODING_CLI) {
        return cli_ceiling(manifest, terms);
    }
    Some(Barred {
        asks: "serve a coding CLI, but not to run one".into(),
        fix: "set `coding_cli = true` in plugin.toml, or remove `acp` and `gateway`",
    })
}

/// Fetches the dependencies that an author has changed, and says how that failed.
pub(super) async fn fetch_dependencies(at: &mut Caller<'_>) -> Stopping<Option<String>> {
    let agent = at.agent;
    let Some(place) = at.place.as_mut().filter(|_| agent.grant.has(Grant::WRITE)) else {
        return Ok(None);
    };
    setup::refresh(at.session, place.worktree, Some((&agent.scope, place.head.as_str()))).await
}

/// Puts what a command left when the host was interrupted under a ref.
pub(super) async fn save_cut_off(at: &mut Caller<'_>) -> Stopping<()> {
    let (session, Some(place)) = (at.session, &mut at.place) else { return Ok(()) };
    let tree = place.worktree.slot.snapshot().await?;
    let commit =
        session.commit_redacted(&tree, &place.head, "The tree after a command was cut off")?;
    let unit = session.recorder.read(|it| it.dispatches[at.number as usize].unit.clone());
    session.save(&unit, &commit)?;
    Ok(())
}

#[derive(Default)]
pub struct Exec {
    gateway: Gateway,
    pacing: Pacing,
    setup_failure: Option<String>,
}

impl Capability for Exec {
    const ABOUT: Descriptor = Descriptor {
        interface: "exec",
        requests: &[
            EXEC.under(exec_ceiling),
            CODING_CLI.under(cli_ceiling),
            GATEWAY.under(needs_a_coding_cli),
        ],
    };
    type Call = Call;

    fn link(linker: &mut Linker) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, Whole>(linker, |guest| guest)
    }

    fn effect(_: &Call) -> Effect {
        Effect::Files
    }

    fn denial(agent: &LoadedAgent, _: &str) -> Denial {
        let setting = "`capabilities.exec` with `read = [\"**\"]` in its manifest would allow it";
        agent
            .scope
            .deny("running a command", agent.scope.lifting(Grant::EXEC).unwrap_or(setting.into()))
    }

    /// Waits out a rate limit, and fetches changed dependencies before an author's command.
    async fn prepare(&mut self, at: &mut Caller<'_>) -> Stopping<()> {
        self.pacing.await_turn(at).await?;
        self.setup_failure = fetch_dependencies(at).await?;
        Ok(())
    }

    async fn serve(&mut self, at: &mut Caller<'_>, call: Call) -> Stopping<Served> {
        let (Call::Exec { script, stdin, timeout_seconds }, session) = (call, at.session);
        if at.was_cut_off {
            save_cut_off(at).await?;
            let why = "The host was interrupted during this command. It may have run in part, and \
                       was not run again. Check what it left before you repeat it.";
            return Ok(Err(Fault::Interrupted(why.into())).into());
        }
        let (payer, Some(place)) = (at.payer(), &mut at.place) else {
            return Ok(Err(Fault::Denied(Self::denial(at.agent, ""))).into());
        };
        let (limits, external) = (session.limits(), at.agent.external.as_ref());
        let apart = external.filter(|external| external.is_apart);
        let most = apart.map_or(limits.command_seconds, |_| limits.external_seconds);
        let seconds = timeout_seconds.map_or(most, |asked| most.min(asked.max(1).into()));
        if at.carrier.role.may_write() {
            place.worktree.ran.push(script.clone());
        }
        let (script, serving) = (&script, Serving::Optional);
        let mut command = Command {
            script,
            stdin,
            seconds,
            external,
            serving,
            starts_afresh: true,
            ..Command::default()
        };
        if let Some(external) = external.filter(|external| external.has_gateway)
            && let Some(door) = session.sandbox()?.door(&external.reach)?
        {
            let handler = self.gateway.open(at.agent, door.address, &mut command.env)?;
            command.ties.door = Some(door).zip(handler);
        }
        let ran = self.gateway.attend(payer, place.worktree.run(session, command)).await?;
        at.record_refused(&ran.refused)?;
        let (status, mut output) = (ran.status, ran.output);
        if let Some(refused) = ran.denial {
            let setting = format!("`{}` would allow it", refused.setting);
            let denial = at.agent.scope.deny(&refused.resource, setting);
            output += &format!("\n[sandbox] {denial}\n");
            session.record(Event::Denied { dispatch: Some(at.number), denial })?;
        }
        if let Some(failure) = self.setup_failure.take().filter(|_| status != 0) {
            output += &format!("\n[host] The changed dependencies were not fetched. {failure}\n");
        }
        let answer = Answer::Ran { status, output, stopped_by: ran.stopped_by };
        Ok(if apart.is_some_and(|it| !it.has_gateway) {
            self.pacing.meter(answer)
        } else {
            answer.into()
        })
    }

    fn bill(_: &LoadedAgent, _: &Call, _: &Answer, usage: Option<Usage>) -> Option<Bill> {
        usage.map(|usage| Bill { usage, ..Bill::default() })
    }
}

impl wit::Host for GuestState {
    async fn run(&mut self, command: wit::Command) -> Fallible<wit::Outcome> {
        let wit::Command { script, stdin, timeout_seconds } = command;
        let call = Call::Exec { script, stdin, timeout_seconds };
        ask!(self, call, Answer::Ran { status, output, stopped_by } => {
            wit::Outcome { status, output, stopped_by }
        })
    }
}
