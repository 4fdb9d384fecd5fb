//! The host's capabilities as a trait, so that an agent's logic also runs in native tests.

use crate::{
    ChangedFile, Command, Error, Hits, Listing, Outcome, Reply, Tool, ToolOutcome, ToolResult,
    bindings::triumvir::agent::{briefing, exec, history, log, mcp, model, skills, workspace},
};

/// The calls that the model loop and the reviews make. The WIT documents each, and
/// [`bindings`](crate::bindings) has the others.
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
pub struct Imports(());

impl Imports {
    /// Readies the instance for its dispatch.
    pub fn enter() -> Self {
        if cfg!(feature = "panic-note") {
            std::panic::set_hook(Box::new(|panic| log::note(&panic.to_string())));
        }
        if cfg!(all(target_os = "wasi", feature = "workspace")) {
            // It is absent if the user refused every file.
            _ = std::env::set_current_dir("/workspace");
        }
        Self(())
    }
}

/// Makes a call only if its interface is a feature that is on, so that it is not imported otherwise.
macro_rules! asked {
    ($interface:literal, $call:expr) => {
        match cfg!(feature = $interface) {
            true => $call,
            false => Err(unasked($interface)),
        }
    };
}

fn unasked(interface: &str) -> Error {
    Error::Denied(format!("plugin.toml asks for no capability that gives `{interface}`"))
}

impl Host for Imports {
    /// Boxed, because merely to drop the resource would import `model`.
    type Conversation = Box<dyn Conversation>;

    fn document(&self, name: &str) -> Result<String, Error> {
        briefing::read(name)
    }

    fn note(&self, text: &str) {
        log::note(text);
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        asked!("workspace", workspace::read(path))
    }

    fn list_files(&self, folder: &str) -> Result<Listing, Error> {
        asked!("workspace", workspace::list_files(folder))
    }

    fn search(&self, pattern: &str, glob: Option<&str>) -> Result<Hits, Error> {
        asked!("workspace", workspace::search(pattern, glob))
    }

    fn write(&self, path: &str, contents: &[u8]) -> Result<(), Error> {
        asked!("workspace", workspace::write(path, contents))
    }

    fn remove(&self, path: &str) -> Result<(), Error> {
        asked!("workspace", workspace::remove(path))
    }

    fn changed_files(&self, base: &str, head: &str) -> Result<Vec<ChangedFile>, Error> {
        asked!("history", history::changed_files(base, head))
    }

    fn diff(&self, base: &str, head: &str, path: Option<&str>) -> Result<String, Error> {
        asked!("history", history::diff(base, head, path))
    }

    fn exec(&self, command: &Command) -> Result<Outcome, Error> {
        asked!("exec", exec::run(command))
    }

    fn open(&self, system: &str, tools: &[Tool]) -> Result<Self::Conversation, Error> {
        asked!("model", Ok(Box::new(model::Conversation::open(system, tools)?)))
    }

    fn mcp_tools(&self) -> Result<Vec<Tool>, Error> {
        let tool = |mcp::Tool { name, description, schema }| Tool { name, description, schema };
        asked!("mcp", Ok(mcp::list_tools()?.into_iter().map(tool).collect()))
    }

    fn mcp_call(&self, name: &str, arguments: &str) -> Result<ToolOutcome, Error> {
        asked!("mcp", mcp::call(name, arguments))
    }

    fn skill(&self, name: &str, file: Option<&str>) -> Result<String, Error> {
        asked!("skills", skills::read(name, file))
    }
}

impl Conversation for model::Conversation {
    fn send(&self, results: &[ToolResult], text: Option<&str>) -> Result<Reply, Error> {
        model::Conversation::send(self, results, text)
    }
}

impl Conversation for Box<dyn Conversation> {
    fn send(&self, results: &[ToolResult], text: Option<&str>) -> Result<Reply, Error> {
        (**self).send(results, text)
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
