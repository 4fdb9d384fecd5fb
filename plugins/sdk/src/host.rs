//! The host's capabilities as a trait, so that an agent's logic also runs in native tests.

use crate::{
    ChangedFile, Command, Error, Hits, Listing, Outcome, Reply, Tool, ToolOutcome, ToolResult,
    bindings::triumvir::agent::{briefing, exec, history, log, mcp, model, skills, workspace},
};

/// The calls that the built-in agents make; the WIT documents each.
///
/// Take it as `&impl Host`, so that a component imports only the interfaces that it uses.
pub trait Host {
    type Conversation: Conversation;

    fn document(&self, name: &str) -> Result<String, Error>;
    fn note(&self, text: &str);
    fn read(&self, path: &str) -> Result<Vec<u8>, Error>;
    fn list_files(&self, folder: &str) -> Result<Listing, Error>;
    fn search(&self, pattern: &str, glob: Option<&str>) -> Result<Hits, Error>;
    fn write(&self, path: &str, contents: &[u8]) -> Result<(), Error>;
    fn remove(&self, path: &str) -> Result<(), Error>;
    fn changed_files(&self, base: &str, head: &str) -> Result<Vec<ChangedFile>, Error>;
    fn diff(&self, base: &str, head: &str, path: Option<&str>) -> Result<String, Error>;
    fn exec(&self, command: &Command) -> Result<Outcome, Error>;
    fn open(&self, system: &str, tools: &[Tool]) -> Result<Self::Conversation, Error>;

    fn mcp_tools(&self) -> Result<Vec<Tool>, Error> {
        Ok(Vec::new())
    }

    fn mcp_call(&self, _name: &str, _arguments: &str) -> Result<ToolOutcome, Error> {
        Err(Error::Denied("it has no MCP tools".into()))
    }

    fn skill(&self, _name: &str, _file: Option<&str>) -> Result<String, Error> {
        Err(Error::Denied("it has no skills".into()))
    }
}

/// An append-only exchange with the role's model.
pub trait Conversation {
    fn send(&self, results: &[ToolResult], text: Option<&str>) -> Result<Reply, Error>;
}

/// The real host, reached through the component's imports.
pub struct Imports;

impl Host for Imports {
    type Conversation = model::Conversation;

    fn document(&self, name: &str) -> Result<String, Error> {
        briefing::read(name)
    }

    fn note(&self, text: &str) {
        log::note(text);
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        workspace::read(path)
    }

    fn list_files(&self, folder: &str) -> Result<Listing, Error> {
        workspace::list_files(folder)
    }

    fn search(&self, pattern: &str, glob: Option<&str>) -> Result<Hits, Error> {
        workspace::search(pattern, glob)
    }

    fn write(&self, path: &str, contents: &[u8]) -> Result<(), Error> {
        workspace::write(path, contents)
    }

    fn remove(&self, path: &str) -> Result<(), Error> {
        workspace::remove(path)
    }

    fn changed_files(&self, base: &str, head: &str) -> Result<Vec<ChangedFile>, Error> {
        history::changed_files(base, head)
    }

    fn diff(&self, base: &str, head: &str, path: Option<&str>) -> Result<String, Error> {
        history::diff(base, head, path)
    }

    fn exec(&self, command: &Command) -> Result<Outcome, Error> {
        exec::run(command)
    }

    fn open(&self, system: &str, tools: &[Tool]) -> Result<Self::Conversation, Error> {
        model::Conversation::open(system, tools)
    }

    fn mcp_tools(&self) -> Result<Vec<Tool>, Error> {
        let tool = |mcp::Tool { name, description, schema }| Tool { name, description, schema };
        Ok(mcp::list_tools()?.into_iter().map(tool).collect())
    }

    fn mcp_call(&self, name: &str, arguments: &str) -> Result<ToolOutcome, Error> {
        mcp::call(name, arguments)
    }

    fn skill(&self, name: &str, file: Option<&str>) -> Result<String, Error> {
        skills::read(name, file)
    }
}

impl Conversation for model::Conversation {
    fn send(&self, results: &[ToolResult], text: Option<&str>) -> Result<Reply, Error> {
        model::Conversation::send(self, results, text)
    }
}

impl Error {
    /// The name of the case, as the WIT spells it.
    pub fn case(&self) -> &'static str {
        match self {
            Self::Denied(_) => "denied",
            Self::NotFound(_) => "not-found",
            Self::Invalid(_) => "invalid",
            Self::Limit(_) => "limit",
            Self::Interrupted(_) => "interrupted",
            Self::Unavailable(_) => "unavailable",
            Self::Failed(_) => "failed",
        }
    }

    /// The host's sentence.
    pub fn message(&self) -> &str {
        let (Self::Denied(message)
        | Self::NotFound(message)
        | Self::Invalid(message)
        | Self::Limit(message)
        | Self::Interrupted(message)
        | Self::Unavailable(message)
        | Self::Failed(message)) = self;
        message
    }
}

/// Lets an agent's `run` use `?` on host calls.
impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.message().to_owned()
    }
}
