//! Host calls and their answers, as the event log stores them.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

use super::{
    Delegate, Envelope, Fact, LogEntry, Message, Reply, Request, Response, TeamCall, Tool,
    ToolResult, history::ChangedFile,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Briefing {
        name: String,
    },
    Note {
        text: String,
    },
    Read {
        path: String,
    },
    List {
        folder: String,
    },
    Search {
        pattern: String,
        glob: Option<String>,
    },
    Write {
        path: String,
        contents: Bytes,
    },
    Remove {
        path: String,
    },
    ChangedFiles {
        base: String,
        head: String,
    },
    Diff {
        base: String,
        head: String,
        path: Option<String>,
    },
    Log {
        head: String,
        count: u32,
    },
    Show {
        revision: String,
        path: String,
    },
    Exec {
        script: String,
        stdin: Option<String>,
        timeout_seconds: Option<u32>,
    },
    Open {
        system: String,
        tools: Vec<Tool>,
    },
    /// Only the new turn: the conversation so far is in the earlier calls.
    Send {
        conversation: u32,
        results: Vec<ToolResult>,
        text: Option<String>,
    },
    Close {
        conversation: u32,
    },
    Http(Request),
    Team(TeamCall),
}

impl Call {
    /// Whether the host serves it from its own state, with no effect on anything else.
    pub fn is_internal(&self) -> bool {
        use Call::{Briefing, Close, Note, Open, Team};
        matches!(self, Briefing { .. } | Note { .. } | Open { .. } | Close { .. } | Team(_))
    }

    /// The WIT function's name.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Briefing { .. } => "briefing.read",
            Self::Note { .. } => "log.note",
            Self::Read { .. } => "workspace.read",
            Self::List { .. } => "workspace.list-files",
            Self::Search { .. } => "workspace.search",
            Self::Write { .. } => "workspace.write",
            Self::Remove { .. } => "workspace.remove",
            Self::ChangedFiles { .. } => "history.changed-files",
            Self::Diff { .. } => "history.diff",
            Self::Log { .. } => "history.log",
            Self::Show { .. } => "history.show",
            Self::Exec { .. } => "exec.run",
            Self::Open { .. } => "model.open",
            Self::Send { .. } => "model.send",
            Self::Close { .. } => "model.drop",
            Self::Http(_) => "http.send",
            Self::Team(call) => call.name(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Nothing,
    Text(String),
    Bytes(Bytes),
    Listing { paths: Vec<String>, truncated: bool },
    Hits { hits: Vec<Hit>, truncated: bool },
    Changes(Vec<ChangedFile>),
    Commits(Vec<LogEntry>),
    Ran { status: i32, output: String, stopped_by: Option<String> },
    Conversation(u32),
    Reply(Reply),
    Response(Response),
    Mail(Option<Envelope>),
    Message(Message),
    Fact(usize),
    Facts { facts: Vec<Fact>, next: Option<usize> },
    Members(Vec<Delegate>),
    Tasks(Vec<String>),
    Fault(Fault),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hit {
    pub path: String,
    pub line: u32,
    pub text: String,
}

/// An error that the guest can handle.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Denied(Denial),
    NotFound(String),
    Invalid(String),
    Limit(String),
    Interrupted(String),
    Unavailable(String),
    Failed(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Denial {
    /// Or the setting of the project's command that was refused.
    pub plugin: String,
    pub resource: String,
    /// What would allow it, or why nothing does.
    pub setting: String,
}

impl std::fmt::Display for Denial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` was denied {}: {}", self.plugin, self.resource, self.setting)
    }
}

/// A file's contents: stored as text where they are text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Bytes {
    Text(String),
    Binary { base64: String },
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map(Self::Text).unwrap_or_else(|binary| Self::Binary {
            base64: BASE64_STANDARD.encode(binary.as_bytes()),
        })
    }
}

impl Bytes {
    pub fn into_vec(self) -> Result<Vec<u8>, Fault> {
        match self {
            Self::Text(text) => Ok(text.into_bytes()),
            Self::Binary { base64 } => {
                BASE64_STANDARD.decode(base64).map_err(|cause| Fault::Failed(cause.to_string()))
            }
        }
    }
}
