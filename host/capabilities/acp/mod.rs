//! `acp`: a coding CLI in the sandbox, driven over the Agent Client Protocol.

mod cli;
mod home;
mod link;
mod permission;
mod steps;
mod tools;

use std::time::Duration;

use agent_client_protocol::v1::schema::Meta;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc;

pub use self::{
    cli::words,
    link::{NO_ACP_FIX, name_of},
};
use self::{
    cli::{Broken, Cli},
    home::Home,
    link::{Link, Opened, Wanted},
    tools::Tools,
};
use super::{
    capability::{Caller, Capability, Effect, Served},
    exec::{self, needs_a_coding_cli},
    gateway::Gateway,
};
use crate::{
    config::bytes,
    error::{Doing, Error},
    events::{AcpCall as Call, Answer, Fault, Grant, Tool},
    registry::{Descriptor, Request},
    runtime::{Fallible, GuestState, Linker, Whole, ask, wit::acp as wit},
    sandbox::Ties,
    session::{Command, Serving, Stopping},
    web::Network,
};

const ACP: Request = Request::flag("acp", "drive that CLI over the Agent Client Protocol");
/// For a CLI to have its conversation ready.
const OPENING: Duration = Duration::from_secs(180);

#[derive(Default)]
pub struct Acp {
    cli: Option<Cli>,
    gateway: Gateway,
}

#[derive(Serialize, Deserialize)]
struct Started {
    continued: bool,
    has_tools: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Called { name: String, arguments: String },
    Ended { reason: String, text: String, verdict: Option<String> },
}

impl Capability for Acp {
    const ABOUT: Descriptor =
        Descriptor { interface: "acp", requests: &[ACP.under(needs_a_coding_cli)] };
    type Call = Call;

    fn link(linker: &mut Linker) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, Whole>(linker, |guest| guest)
    }

    fn effect(_: &Call) -> Effect {
        Effect::Files
    }

    async fn prepare(&mut self, at: &mut Caller<'_>) -> Stopping<()> {
        if self.cli.as_ref().is_none_or(Cli::is_idle) {
            exec::await_budget(at).await?;
        }
        // Setup has a network, so it does not run beside the CLI.
        if self.cli.is_none() {
            exec::fetch_dependencies(at).await?;
        }
        Ok(())
    }

    async fn serve(&mut self, at: &mut Caller<'_>, call: Call) -> Stopping<Served> {
        let invalid = |why: &str| Ok(Err(Fault::Invalid(why.into())).into());
        if at.was_cut_off {
            exec::save_cut_off(at).await?;
        }
        let cli = match (call, &mut self.cli) {
            (Call::Start { script, meta, tools, continues }, _) => {
                let Ok(meta) = meta.map(|it| serde_json::from_str(&it)).transpose() else {
                    return invalid("`meta` is no JSON object");
                };
                Capability::end(self, at).await?;
                return Ok(self.start(at, &script, meta, tools, continues).await?.into());
            }
            (_, None) => {
                let why = "The CLI is not running: it was not started, has failed, or ended when \
                           the host was interrupted.";
                return Ok(Err(Fault::Interrupted(why.into())).into());
            }
            (Call::Prompt { text }, Some(cli)) if cli.is_idle() => {
                cli.prompt(at, text).await.map(|()| cli)?
            }
            (Call::Prompt { .. }, _) => return invalid("the CLI waits for an answer"),
            (Call::Answer { content, is_error }, Some(cli)) => {
                match cli.answer(content, is_error) {
                    true => cli,
                    false => return invalid("the CLI waits for no answer"),
                }
            }
        };
        at.place.iter_mut().for_each(|place| place.worktree.touch());
        let broken = match self.gateway.attend(at.payer(), cli.listen(at)).await? {
            Ok(event) => return Ok(Answer::Data(json!(event)).into()),
            Err(broken) => broken,
        };
        let cli = self.cli.take().ok_or_else(|| Error::unexpected("the CLI is gone"))?;
        Ok(Err(cli::fault(broken, &cli.end(at).await?)?).into())
    }

    async fn end(&mut self, at: &Caller<'_>) -> Stopping<()> {
        if let Some(cli) = self.cli.take() {
            cli.end(at).await?;
        }
        Ok(())
    }
}

impl Acp {
    async fn start(
        &mut self,
        at: &mut Caller<'_>,
        script: &str,
        meta: Option<Meta>,
        tools: Vec<Tool>,
        continues: bool,
    ) -> Stopping<Result<Answer, Fault>> {
        let (session, agent, (tell, heard)) = (at.session, at.agent, mpsc::unbounded_channel());
        let Some((external, place)) = agent.external.as_ref().zip(at.place.as_mut()) else {
            return Ok(Err(Fault::Denied(Self::denial(agent, "acp.start"))));
        };
        let tools = match Tools::new(tools, tell.clone()) {
            Ok(tools) => tools,
            Err(fault) => return Ok(Err(fault)),
        };
        let (slot, sandbox) = (&place.worktree.slot, session.sandbox()?);
        let tree = slot.tree().canonicalize().doing("open the worktree")?;
        let (home, earlier) =
            Home::open(slot.folder(), &agent.identity.name, &at.carrier.brief, continues)?;
        let mut env =
            vec![("TRIUMVIR_VERDICT".into(), home.verdict_file().to_string_lossy().into())];
        let (mut ties, mut server) = (Ties { has_stream: true, ..Ties::default() }, None);
        if let Some(door) = sandbox.door(&external.reach)? {
            let gateway = self.gateway.open(agent, door.address, &mut env)?;
            let (handler, described) = tools.serve(door.address, gateway)?;
            (ties.door, server) = (Some((door, handler)), Some(described));
        }
        let (seconds, serving) = (session.limits().external_seconds, Serving::Optional);
        let command = Command {
            script,
            seconds,
            env,
            ties,
            serving,
            external: Some(external),
            ..Command::default()
        };
        let (stream, process) =
            place.worktree.start(session, command, Some(&home.folder)).await?.detach()?;

        let wanted = Wanted { folder: tree.clone(), meta, tools: server, earlier };
        let opening = Link::open(stream, bytes(session.limits().log_mb), tell, wanted);
        let opening = async { Ok(tokio::time::timeout(OPENING, opening).await) };
        let Opened { link, is_continued, lost, has_tools } = match self
            .gateway
            .attend(at.payer(), opening)
            .await?
        {
            Ok(Ok(opened)) => opened,
            failed => {
                let silent =
                    || Broken::Limit(format!("the {} s in which it must start", OPENING.as_secs()));
                let broken = failed.ok().and_then(Result::err).map_or_else(silent, Broken::Refused);
                return Ok(Err(cli::fault(broken, &cli::stop(at, process, cli::TO_EXIT).await?)?));
            }
        };
        let name = &agent.identity.name;
        let lost = lost.map(|why| format!("could not go on with its conversation: {}", words(why)));
        let unserved = (!has_tools && agent.grant.has(Grant::MCP))
            .then(|| "gets no MCP tools: its CLI takes no server over HTTP.".into());
        for note in lost.into_iter().chain(unserved) {
            session.recorder.remark(format!("{name} {note}"))?;
        }
        home.remember(link.session())?;
        let has_web = sandbox.network_of(&external.reach) != Network::None
            || !external.provider_tools.is_empty();
        self.cli = Some(Cli::new(link, heard, process, home, tree, has_web));
        Ok(Ok(Answer::Data(json!(Started { continued: is_continued, has_tools }))))
    }
}

impl wit::Host for GuestState {
    async fn start(&mut self, launch: wit::Launch) -> Fallible<wit::Started> {
        let wit::Launch { script, meta, tools, continues } = launch;
        let tool = |wit::Tool { name, description, schema }| Tool { name, description, schema };
        let call =
            Call::Start { script, meta, tools: tools.into_iter().map(tool).collect(), continues };
        ask!(self, call, Answer::Data(started) => {
            let Started { continued, has_tools } = serde_json::from_value(started)?;
            wit::Started { continued, has_tools }
        })
    }

    async fn prompt(&mut self, text: String) -> Fallible<wit::Event> {
        next(self, Call::Prompt { text }).await
    }

    async fn answer(&mut self, content: String, is_error: bool) -> Fallible<wit::Event> {
        next(self, Call::Answer { content, is_error }).await
    }
}

async fn next(guest: &mut GuestState, call: Call) -> Fallible<wit::Event> {
    ask!(guest, call, Answer::Data(event) => match serde_json::from_value(event)? {
        Event::Called { name, arguments } => wit::Event::Called(wit::ToolCall { name, arguments }),
        Event::Ended { reason, text, verdict } => {
            wit::Event::Ended(wit::TurnEnd { reason, text, verdict })
        }
    })
}
