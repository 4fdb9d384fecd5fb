//! A connection to one MCP server: a command in a sandbox of its own, or an address.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use rmcp::{
    RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ClientCapabilities, ClientConfig,
        ContentBlock, Implementation, JsonObject, ProtocolVersion, Tool,
    },
    service::{ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{
        StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tempfile::TempDir;
use tokio::time::timeout;

use crate::{
    agents::tools::{ToolServer, Way},
    error::{Doing, Error, Result},
    files,
    sandbox::{Job, Running, Sandbox, Services, Ties},
    session::failure,
    text,
    web::{self, Refusal},
};

const MOST_LINE_BYTES: usize = 16 << 20;
const MOST_PAGES: usize = 50;

pub struct Connection {
    client: RunningService<RoleClient, ClientConfig>,
    process: Option<(Running, TempDir)>,
    timeout: Duration,
    pub tools: Vec<Tool>,
}

/// Where a server's command runs.
pub struct Site<'a> {
    pub sandbox: Option<&'a Sandbox>,
    pub guard: &'a Path,
    pub worktree: Option<&'a Path>,
    pub lifetime: Duration,
}

impl Connection {
    /// Greets the server and lists its tools.
    pub async fn open(name: &str, server: &ToolServer, site: Site<'_>) -> Result<Self> {
        let us = Implementation::new("triumvir", env!("CARGO_PKG_VERSION"));
        let us = ClientConfig::new(ClientCapabilities::default(), us);
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let either = ClientLifecycleMode::Auto { preferred_versions, legacy_version: None };
        let mut process = None;
        let opening = async {
            let greeted = match &server.way {
                Way::Command { .. } => {
                    let (stream, running) = start(&server.way, site).await?;
                    let (reader, writer) = stream.into_split();
                    process = Some(running);
                    let transport = AsyncRwTransport::new_client(reader, writer);
                    us.serve_with_lifecycle(transport.with_max_line_length(MOST_LINE_BYTES), either)
                        .await
                }
                Way::Address { url, headers } => {
                    let http = web::client_builder().default_headers(headers.clone());
                    let http = if web::is_loopback(url) { http.no_proxy() } else { http };
                    let http = http.redirect(reqwest::redirect::Policy::none()).build();
                    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                    let http = http.doing("set up the HTTP client")?;
                    us.serve_with_lifecycle(
                        StreamableHttpClientTransport::with_client(http, config),
                        either,
                    )
                    .await
                }
            };
            let client = greeted.doing("greet it")?;
            let tools =
                client.list_all_tools_with_max_pages(MOST_PAGES).await.doing("list its tools")?;
            Ok::<_, Error>((client, tools.items))
        };
        let late = |_| {
            Err(Error::unexpected(format!(
                "it did not answer within {} s",
                server.timeout.as_secs()
            )))
        };
        let mut cause = match timeout(server.timeout, opening).await.unwrap_or_else(late) {
            Ok((client, tools)) => {
                return Ok(Self { client, process, timeout: server.timeout, tools });
            }
            Err(cause) => cause.to_string(),
        };
        if let Way::Address { url, .. } = &server.way {
            // Its path or its query may hold a key.
            cause = cause.replace(url.as_str(), &url.origin().ascii_serialization());
        }
        cause = text::short(&cause, 600);
        if let Some((running, _folder)) = process {
            let outcome = running.end(Duration::from_secs(1)).await?;
            cause = match outcome.was_ended_by_the_host() {
                true => format!("{cause}\n{}", text::head_and_tail(outcome.output.trim(), 3_000)),
                false => failure("its command", &outcome),
            };
            cause.extend(outcome.refused.iter().map(|refusal| format!("\n{refusal}")));
        }
        Err(Error::input(
            format!("the MCP server `{name}` did not start: {}", cause.trim_end()),
            format!("correct [mcp.{name}] in your own configuration; `triumvir doctor` tries it"),
        ))
    }

    /// The result's text, and whether it is an error. `Err` says why the server is of no more use.
    pub async fn call(&self, tool: &str, arguments: JsonObject) -> Result<(String, bool), String> {
        let call = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        match timeout(self.timeout, self.client.call_tool_once(call)).await {
            Ok(Ok(CallToolResponse::Complete(result))) => {
                Ok((text_of(&result), result.is_error == Some(true)))
            }
            Ok(Ok(_)) => Ok((
                "The tool needs a person's input or a later call, and gets neither here.".into(),
                true,
            )),
            Ok(Err(ServiceError::McpError(refused))) => Ok((refused.message.into(), true)),
            Ok(Err(_)) => Err("the connection to it was lost".into()),
            Err(_) => Err(format!(
                "it did not answer within {} s (`timeout_seconds`)",
                self.timeout.as_secs()
            )),
        }
    }

    pub fn take_refused(&self) -> Vec<Refusal> {
        self.process.iter().flat_map(|(running, _)| running.take_refused()).collect()
    }

    /// Waits until its processes are gone.
    pub async fn end(mut self) -> Result<()> {
        _ = timeout(Duration::from_secs(1), self.client.close()).await;
        if let Some((running, _folder)) = self.process {
            running.end(Duration::from_millis(200)).await?;
        }
        Ok(())
    }
}

/// It works in an empty folder: in the worktree, an agent could plant what runs with its keys.
async fn start(way: &Way, site: Site<'_>) -> Result<(tokio::net::UnixStream, (Running, TempDir))> {
    let (Way::Command { script, env, reach, read, sees_the_worktree }, Some(sandbox)) =
        (way, site.sandbox)
    else {
        return Err(Error::unexpected("there is no sandbox"));
    };
    let folder = files::temporary_folder()?;
    let [tree, home, tmp] = ["work", "home", "tmp"].map(|name| folder.path().join(name));
    files::make_private_folder(&tree)?;
    let worktree = site.worktree.filter(|_| *sees_the_worktree);
    let named = worktree.map(|path| ("TRIUMVIR_WORKTREE".into(), path.to_string_lossy().into()));
    let job = Job {
        script: script.clone(),
        stdin: None,
        tree,
        home,
        tmp,
        write: Vec::new(),
        read: read.iter().cloned().chain(worktree.map(PathBuf::from)).collect(),
        env: env.iter().cloned().chain(named).collect(),
        reach: reach.clone(),
        timeout: site.lifetime,
        guard: site.guard.into(),
    };
    let ties = Ties { has_stream: true, ..Ties::default() };
    let (stream, running) = sandbox.start(job, Services::default(), ties).await?.detach()?;
    Ok((stream, (running, folder)))
}

fn text_of(result: &CallToolResult) -> String {
    let part = |block: &ContentBlock| match block {
        ContentBlock::Text(block) => block.text.clone(),
        ContentBlock::Resource(it) if !it.get_text().is_empty() => it.get_text(),
        ContentBlock::ResourceLink(link) => format!("[A link to {}]", link.uri),
        _ => "[An image, a sound or a binary file, which cannot be shown here]".into(),
    };
    match (&*result.content, &result.structured_content) {
        ([], Some(structured)) => structured.to_string(),
        (blocks, _) => Vec::from_iter(blocks.iter().map(part)).join("\n"),
    }
}
