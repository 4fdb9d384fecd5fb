//! The guest's tools, `finish` among them, as an MCP server that the CLI can call.

use std::{net::SocketAddr, sync::Arc};

use agent_client_protocol::v1::schema::{HttpHeader, McpServer, McpServerHttp};
use hyper::StatusCode;
use reqwest::Body;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, JsonObject,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::link::Heard;
use crate::{
    capabilities::gateway::{Token, refusal},
    error::Result,
    events::{self, Fault},
    sandbox::Handler,
    text,
};

const NAME: &str = "triumvir";
const PATH: &str = "/mcp";

pub struct Call {
    pub name: String,
    pub arguments: String,
    pub answer: oneshot::Sender<CallToolResult>,
}

#[derive(Clone)]
pub struct Tools {
    all: Arc<[Tool]>,
    tell: mpsc::UnboundedSender<Heard>,
}

impl Tools {
    pub fn new(
        tools: Vec<events::Tool>,
        tell: mpsc::UnboundedSender<Heard>,
    ) -> Result<Self, Fault> {
        let describe = |events::Tool { name, description, schema }| {
            let unfit = |_| {
                Fault::Invalid(format!(
                    "the schema of `{}` is no JSON object",
                    text::short(&name, 80)
                ))
            };
            let schema: JsonObject = serde_json::from_str(&schema).map_err(unfit)?;
            Ok(Tool::new(name, description, schema))
        };
        Ok(Self { all: tools.into_iter().map(describe).collect::<Result<_, Fault>>()?, tell })
    }

    /// What answers at the door at `address`, and how the CLI is told of it. Other requests go to `rest`.
    pub fn serve(self, address: SocketAddr, rest: Option<Handler>) -> Result<(Handler, McpServer)> {
        let token = Token::new()?;
        let login = HttpHeader::new("Authorization", format!("Bearer {}", token.0));
        let server =
            McpServerHttp::new(NAME, format!("http://{address}{PATH}")).headers(vec![login]);
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true);
        let sessions = Arc::<NeverSessionManager>::default();
        let service = StreamableHttpService::new(move || Ok(self.clone()), sessions, config);
        let handler: Handler = Arc::new(move |request| match &rest {
            Some(rest) if request.uri().path() != PATH => rest(request),
            _ if token.is_in(&request) => {
                let service = service.clone();
                Box::pin(async move { service.handle(request).await.map(Body::wrap) })
            }
            _ => Box::pin(async { refusal(StatusCode::FORBIDDEN, "this is not the tools' token") }),
        });
        Ok((handler, McpServer::Http(server)))
    }
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(NAME, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.all.to_vec()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = request.name.into_owned();
        if !self.all.iter().any(|tool| tool.name == name) {
            return Err(ErrorData::invalid_params("there is no such tool", None));
        }
        let arguments = Value::from(request.arguments.unwrap_or_default()).to_string();
        let (answer, result) = oneshot::channel();
        _ = self.tell.send(Heard::Calls(Call { name, arguments, answer }));
        let result = context.ct.run_until_cancelled(result).await.and_then(Result::ok);
        Ok(result.ok_or_else(|| ErrorData::internal_error("the turn is over", None))?.into())
    }
}
