//! `mcp`: the tools of the user's MCP servers, as far as they are granted to the agent.

mod server;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::server::{Connection, Site};
use super::capability::{Caller, Capability, Effect, Served};
use crate::{
    agents::{LoadedAgent, tools::split},
    config::seconds,
    error::Error,
    events::{Answer, Denial, Fault, Grant, Reason, Stop, Tool},
    registry::{Descriptor, Request},
    runtime::{Fallible, GuestState, Linker, Whole, ask, wit::mcp as wit},
    session::Stopping,
    text,
};

const MCP: Request =
    Request::flag(Grant::MCP, "use the MCP tools that your configuration grants it");
/// With the built-in ones, that is within what every provider takes.
const MOST_TOOLS: usize = 100;
const DESCRIPTION_CHARS: usize = 4_000;
const RESULT_CHARS: usize = 1 << 20;

/// A server starts when it is first needed, and ends with the dispatch.
#[derive(Default)]
pub struct Mcp(BTreeMap<String, Connection>);

#[derive(Serialize, Deserialize, JsonSchema)]
pub enum Call {
    #[serde(rename = "mcp.list-tools")]
    List,
    #[serde(rename = "mcp.call")]
    Use { name: String, arguments: String },
}

#[derive(Serialize, Deserialize)]
struct Outcome {
    content: String,
    is_error: bool,
}

impl Capability for Mcp {
    const ABOUT: Descriptor = Descriptor { interface: "mcp", requests: &[MCP] };
    type Call = Call;

    fn link(linker: &mut Linker) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, Whole>(linker, |guest| guest)
    }

    fn effect(_: &Call) -> Effect {
        Effect::Outside
    }

    fn allows(at: &Caller, call: &Call) -> Result<(), Fault> {
        match call {
            Call::Use { name, .. } if !is_granted(at.agent, name) => {
                Err(Fault::Denied(Self::denial(at.agent, name)))
            }
            _ => Ok(()),
        }
    }

    fn denial(agent: &LoadedAgent, tool: &str) -> Denial {
        let resource = format!("the MCP tool `{tool}`");
        match agent.plugin.manifest.asks().has(Grant::MCP) {
            true => agent.scope.deny(
                resource,
                format!("`agents.{}.grants.mcp` would allow it", agent.identity.name),
            ),
            false => agent.scope.unasked(resource, Grant::MCP),
        }
    }

    async fn serve(&mut self, at: &mut Caller<'_>, call: Call) -> Stopping<Served> {
        Ok(match call {
            Call::List => Answer::Data(json!(self.list(at).await?)).into(),
            Call::Use { .. } if at.was_cut_off => {
                let why =
                    "the host was interrupted, and the tool may have run; it was not run again";
                Err(Fault::Interrupted(why.into())).into()
            }
            Call::Use { name, arguments } => self.call(at, &name, &arguments).await?.into(),
        })
    }

    async fn end(&mut self, _: &Caller<'_>) -> Stopping<()> {
        for connection in std::mem::take(&mut self.0).into_values() {
            connection.end().await?;
        }
        Ok(())
    }
}

fn is_granted(agent: &LoadedAgent, name: &str) -> bool {
    let (server, tool) = split(name);
    tool.is_some()
        && agent.grant.list(Grant::MCP).iter().any(|entry| entry == name || entry == server)
}

impl Mcp {
    /// A server that does not start is no fault of the agent's, so the run stops with its call open.
    /// `None` if the run has no network, and the server needs one.
    async fn connection(&mut self, at: &Caller<'_>, name: &str) -> Stopping<Option<&Connection>> {
        let session = at.session;
        let server = at
            .agent
            .servers
            .get(name)
            .ok_or_else(|| Error::unexpected("the MCP server is not known"))?;
        if session.settings.no_network && server.uses_the_network() {
            session
                .recorder
                .remark(format!("No network: the MCP server `{name}` was left out."))?;
            return Ok(None);
        }
        if !self.0.contains_key(name) {
            let reads_all = at.agent.grant.list(Grant::READ).iter().any(|glob| glob == "**");
            let site = Site {
                sandbox: session.resources.sandbox.as_ref(),
                guard: &session.guard,
                worktree: at.place.as_ref().filter(|_| reads_all).map(|it| it.worktree.slot.tree()),
                lifetime: seconds(session.limits().dispatch_seconds),
            };
            let opened = Connection::open(name, server, site).await.map_err(|error| {
                let says = session.recorder.secrets.redact(&error.to_string()).into_owned();
                Stop::new(Reason::Infra, says, error.fix().unwrap_or_default())
            });
            self.0.insert(name.into(), opened?);
        }
        Ok(self.0.get(name))
    }

    async fn list(&mut self, at: &Caller<'_>) -> Stopping<Vec<Tool>> {
        let (agent, mut all) = (at.agent, Vec::new());
        let entries = agent.grant.list(Grant::MCP).iter().map(|entry| split(entry));
        let wrong = |says: String| {
            let name = &agent.identity.name;
            Err(Stop::new(
                Reason::Infra,
                says,
                format!("correct `mcp` under [agents.{name}.grants]"),
            ))
        };
        for server in BTreeSet::from_iter(entries.clone().map(|entry| entry.0)) {
            let Some(Connection { tools, .. }) = self.connection(at, server).await? else {
                continue;
            };
            let mut named = entries.clone().filter(|it| it.0 == server).filter_map(|it| it.1);
            if let Some(missing) = named.find(|name| !tools.iter().any(|tool| tool.name == *name)) {
                let has =
                    text::short(&Vec::from_iter(tools.iter().map(|it| &*it.name)).join(", "), 600);
                return wrong(format!(
                    "The MCP server `{server}` has no tool `{missing}`. It has: {has}."
                ));
            }
            let tools = tools.iter().map(|tool| Tool {
                name: format!("{server}.{}", tool.name),
                description: text::head_and_tail(
                    tool.description.as_deref().unwrap_or_default(),
                    DESCRIPTION_CHARS,
                ),
                schema: json!(tool.input_schema).to_string(),
            });
            all.extend(tools.filter(|tool| is_granted(agent, &tool.name)));
            at.session.record_refused(
                Some(at.number),
                &format!("mcp.{server}"),
                &self.0[server].take_refused(),
            )?;
        }
        if all.len() > MOST_TOOLS {
            return wrong(format!(
                "An agent takes {MOST_TOOLS} MCP tools, and is granted {}.",
                all.len()
            ));
        }
        if !all.is_empty() {
            let names =
                text::short(&Vec::from_iter(all.iter().map(|tool| &*tool.name)).join(", "), 1_000);
            at.session
                .recorder
                .remark(format!("{} has the MCP tools {names}.", agent.identity.name))?;
        }
        Ok(all)
    }

    async fn call(
        &mut self,
        at: &Caller<'_>,
        name: &str,
        arguments: &str,
    ) -> Stopping<Result<Answer, Fault>> {
        let ((server, tool), secrets) = (split(name), &at.session.recorder.secrets);
        let Ok(arguments) = serde_json::from_str(arguments) else {
            return Ok(Err(Fault::Invalid("the arguments are no JSON object".into())));
        };
        let Some(connection) = self.connection(at, server).await? else {
            return Ok(Err(Fault::Unavailable("this run makes no network request".into())));
        };
        // It may have an effect, which must not come before the record of its call.
        at.session.recorder.sync()?;
        let called = connection.call(tool.unwrap_or_default(), arguments).await;
        at.session.record_refused(
            Some(at.number),
            &format!("mcp.{server}"),
            &connection.take_refused(),
        )?;
        Ok(match called {
            Ok((content, is_error)) => {
                // Keys go first, because a cut could leave half of one.
                let content = text::head_and_tail(&secrets.redact(&content), RESULT_CHARS);
                Ok(Answer::Data(json!(Outcome { content, is_error })))
            }
            Err(why) => {
                self.0.remove(server);
                Err(Fault::Failed(format!(
                    "the server `{server}` failed: {why}. The next call starts it again"
                )))
            }
        })
    }
}

impl wit::Host for GuestState {
    async fn list_tools(&mut self) -> Fallible<Vec<wit::Tool>> {
        let tool = |Tool { name, description, schema }| wit::Tool { name, description, schema };
        ask!(self, Call::List, Answer::Data(tools) => {
            serde_json::from_value::<Vec<Tool>>(tools)?.into_iter().map(tool).collect()
        })
    }

    async fn call(&mut self, name: String, arguments: String) -> Fallible<wit::Outcome> {
        ask!(self, Call::Use { name, arguments }, Answer::Data(outcome) => {
            let Outcome { content, is_error } = serde_json::from_value(outcome)?;
            wit::Outcome { content, is_error }
        })
    }
}
