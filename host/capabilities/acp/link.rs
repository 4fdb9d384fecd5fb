//! The connection to a CLI. What it sends, and the ends of its turns, come as one stream.

use agent_client_protocol::{
    Agent, Client, Error, ErrorCode, JsonRpcRequest, Lines, UntypedMessage,
    on_receive_notification, on_receive_request,
    schema::ProtocolVersion,
    v1::{
        ConnectionTo, Responder,
        schema::{
            CancelNotification, Implementation, InitializeRequest, InitializeResponse,
            LoadSessionRequest, McpServer, Meta, NewSessionRequest, PromptRequest,
            RequestPermissionRequest, RequestPermissionResponse, ResumeSessionRequest, SessionId,
            SessionModeId, SessionNotification, SessionUpdate, SetSessionModeRequest,
        },
    },
};
use futures_util::{SinkExt, TryStreamExt};
use serde_json::Value;
use tokio::{
    io::AsyncReadExt,
    net::UnixStream,
    sync::{mpsc, oneshot},
};
use tokio_util::{
    codec::{FramedRead, FramedWrite, LinesCodec},
    task::AbortOnDropHandle,
};

use super::tools::Call;

const MOST_LINE_BYTES: usize = 32 << 20;
/// A command that speaks another protocol would otherwise be waited for to the end of its time.
const GREETING: std::time::Duration = std::time::Duration::from_secs(45);
/// The code of the error for such a command.
pub const NO_ACP: ErrorCode = ErrorCode::PARSE_ERROR;
pub const NO_ACP_FIX: &str =
    "give the command that starts it for ACP, such as `gemini --acp` or `opencode acp`";
/// Where a CLI has a mode of this name, that is the one in which it asks.
const ASKING_MODE: &str = "default";

pub enum Heard {
    Update(Box<SessionUpdate>),
    Asks(Box<RequestPermissionRequest>, Responder<RequestPermissionResponse>),
    Calls(Call),
    Ended(Result<Value, Error>),
}

pub struct Link {
    connection: ConnectionTo<Agent>,
    session: SessionId,
    tell: mpsc::UnboundedSender<Heard>,
    _task: AbortOnDropHandle<()>,
}

/// The conversation that is wanted.
pub struct Wanted {
    pub folder: std::path::PathBuf,
    pub meta: Option<Meta>,
    pub tools: Option<McpServer>,
    pub earlier: Option<String>,
}

pub struct Opened {
    pub link: Link,
    pub is_continued: bool,
    /// Why it could not go on with the earlier conversation, if it tried.
    pub lost: Option<Error>,
    pub has_tools: bool,
}

impl Link {
    /// The connection ends once the CLI has sent `most_bytes`.
    pub async fn open(
        stream: UnixStream,
        most_bytes: u64,
        tell: mpsc::UnboundedSender<Heard>,
        Wanted { folder, meta, tools, earlier }: Wanted,
    ) -> Result<Opened, Error> {
        let (connection, task) = connect(stream, most_bytes, &tell).await?;
        let can = greet(&connection).await?.agent_capabilities;
        let mut link = Self { connection, session: SessionId::new(""), tell, _task: task };
        let servers = Vec::from_iter(tools.filter(|_| can.mcp_capabilities.http));
        let has_tools = !servers.is_empty();

        let continued = match earlier.clone() {
            Some(id) if can.session_capabilities.resume.is_some() => {
                let resume = ResumeSessionRequest::new(id, &folder).mcp_servers(servers.clone());
                Some(link.ask(resume.meta(meta.clone())).await.map(|it| it.modes))
            }
            Some(id) if can.load_session => {
                let load = LoadSessionRequest::new(id, &folder).mcp_servers(servers.clone());
                Some(link.ask(load.meta(meta.clone())).await.map(|it| it.modes))
            }
            _ => None,
        };
        let lost = continued.as_ref().and_then(|it| it.as_ref().err()).cloned();
        let continued = continued.and_then(Result::ok);
        let is_continued = continued.is_some();
        let modes;
        (link.session, modes) = match earlier.zip(continued) {
            Some((id, modes)) => (SessionId::new(id), modes),
            None => {
                let new = NewSessionRequest::new(folder).mcp_servers(servers).meta(meta);
                link.ask(new).await.map(|it| (it.session_id, it.modes))?
            }
        };
        let asks = |mode: &SessionModeId| &*mode.0 == ASKING_MODE;
        if modes.is_some_and(|it| {
            !asks(&it.current_mode_id) && it.available_modes.iter().any(|it| asks(&it.id))
        }) {
            link.ask(SetSessionModeRequest::new(link.session.clone(), ASKING_MODE)).await?;
        }
        Ok(Opened { link, is_continued, lost, has_tools })
    }

    pub fn session(&self) -> &str {
        &self.session.0
    }

    async fn ask<R: JsonRpcRequest>(&self, request: R) -> Result<R::Response, Error> {
        self.connection.send_request(request).block_task().await
    }

    /// The answer is read as JSON, since its count of tokens is not yet in the protocol.
    pub fn prompt(&self, text: String) {
        let prompt = PromptRequest::new(self.session.clone(), vec![text.into()]);
        let sent = UntypedMessage::new("session/prompt", prompt)
            .map(|it| self.connection.send_request(it));
        let tell = self.tell.clone();
        tokio::spawn(async move {
            _ = tell.send(Heard::Ended(async { sent?.block_task().await }.await));
        });
    }

    pub fn cancel(&self) {
        // If the connection has ended, so does the turn.
        _ = self.connection.send_notification(CancelNotification::new(self.session.clone()));
    }
}

/// What the CLI on this stream calls itself.
pub async fn name_of(stream: UnixStream) -> Result<String, Error> {
    let (tell, _heard) = mpsc::unbounded_channel();
    let (connection, _task) = connect(stream, MOST_LINE_BYTES as u64, &tell).await?;
    let about = greet(&connection).await?.agent_info;
    Ok(about.map_or("it".into(), |about| format!("{} {}", about.name, about.version)))
}

async fn greet(connection: &ConnectionTo<Agent>) -> Result<InitializeResponse, Error> {
    let us = Implementation::new("triumvir", env!("CARGO_PKG_VERSION"));
    let asked =
        connection.send_request(InitializeRequest::new(ProtocolVersion::V1).client_info(us));
    match tokio::time::timeout(GREETING, asked.block_task()).await {
        Ok(Ok(it)) if it.protocol_version != ProtocolVersion::V1 => {
            Err(Error::new(NO_ACP, "it speaks another version of ACP than 1"))
        }
        Ok(answer) => answer,
        Err(_) => Err(Error::new(
            NO_ACP,
            format!("it did not answer over ACP within {} s", GREETING.as_secs()),
        )),
    }
}

async fn connect(
    stream: UnixStream,
    most_bytes: u64,
    tell: &mpsc::UnboundedSender<Heard>,
) -> Result<(ConnectionTo<Agent>, AbortOnDropHandle<()>), Error> {
    let ((reader, writer), codec) =
        (stream.into_split(), LinesCodec::new_with_max_length(MOST_LINE_BYTES));
    let outgoing = SinkExt::<String>::sink_map_err(
        FramedWrite::new(writer, codec.clone()),
        std::io::Error::other,
    );
    // A wrapper such as npx may print a line of its own.
    let incoming = FramedRead::new(reader.take(most_bytes), codec).map_err(std::io::Error::other);
    let incoming =
        incoming.try_filter(|line| std::future::ready(line.trim_start().starts_with('{')));
    let ((updates, questions), (give, connection)) =
        ((tell.clone(), tell.clone()), oneshot::channel());
    let client = Client
        .v1()
        .on_receive_notification(
            async move |it: SessionNotification, _| {
                updates.send(Heard::Update(it.update.into())).map_err(|_| Error::internal_error())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |it: RequestPermissionRequest, responder, _| {
                questions
                    .send(Heard::Asks(it.into(), responder))
                    .map_err(|_| Error::internal_error())
            },
            on_receive_request!(),
        )
        .connect_with(Lines::new(outgoing, incoming), async |it: ConnectionTo<Agent>| {
            _ = give.send(it);
            std::future::pending::<Result<(), Error>>().await
        });
    let task = AbortOnDropHandle::new(tokio::spawn(async { drop(client.await) }));
    Ok((connection.await.map_err(Error::into_internal_error)?, task))
}
