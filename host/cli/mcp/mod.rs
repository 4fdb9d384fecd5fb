//! `triumvir mcp`: the caller's commands as Model Context Protocol tools, over stdio.

mod arguments;
mod child;
mod tools;

use std::process::ExitCode;

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};

use super::Context;
use crate::{
    context::Environment,
    error::{Doing, Result},
    text,
};

const INSTRUCTIONS: &str = "Triumvir implements, tests and reviews a plan on its own branch. Call \
    run, then status until it ends. Merge on DONE if the user agrees; otherwise resume or discard.";

/// Serve draft, run, steer, review, merge and more to an MCP client, over stdio
#[derive(Debug, clap::Args)]
pub struct Command {
    /// Run commands without the operating system's sandbox; the journal says so
    #[arg(long)]
    unsandboxed: bool,
    /// Also serve publish and follow, which push with your git and post with your token
    #[arg(long)]
    allow_publish: bool,
}

struct Server {
    env: Environment,
    program: std::path::PathBuf,
    unsandboxed: bool,
    allow_publish: bool,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let program = std::env::current_exe().doing("find this program")?;
        let Self { unsandboxed, allow_publish } = self;
        let server = Server { env: context.env.clone(), program, unsandboxed, allow_publish };
        let service = server.serve(rmcp::transport::stdio()).await.doing("greet the MCP client")?;
        service.waiting().await.doing("serve the MCP client").map(|_| ExitCode::SUCCESS)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("triumvir", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list(self.allow_publish)))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        call: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !tools::list(true).iter().any(|tool| tool.name == request.name) {
            let message = format!("there is no tool `{}`", text::short(&request.name, 80));
            return Err(ErrorData::invalid_params(message, None));
        }
        let arguments = request.arguments.unwrap_or_default().into();
        let content = |words: &str| vec![ContentBlock::text(text::visible(words))];
        Ok(match self.call(&request.name, arguments, &call).await {
            Ok(child::Outcome { text, json }) => {
                let mut result = CallToolResult::success(content(&text));
                result.structured_content = Some(json);
                result
            }
            Err(error) => {
                let fix = error.fix().map(|fix| format!("\nfix: {fix}")).unwrap_or_default();
                CallToolResult::error(content(&format!("error: {error}{fix}")))
            }
        }
        .into())
    }
}
