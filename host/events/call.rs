//! Host calls and their answers, as the event log stores them.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

use super::{
    ChangedFile, Delegate, Envelope, Fact, LogEntry, Message, Reply, Request, Response, Tool,
    ToolResult,
};

/// The functions of WIT 0.1.0, by their tags. A later one is tagged with its name.
const NAMES: &[(&str, &str)] = &[
    ("briefing", "briefing.read"),
    ("note", "log.note"),
    ("read", "workspace.read"),
    ("list", "workspace.list-files"),
    ("search", "workspace.search"),
    ("write", "workspace.write"),
    ("remove", "workspace.remove"),
    ("changed_files", "history.changed-files"),
    ("diff", "history.diff"),
    ("log", "history.log"),
    ("show", "history.show"),
    ("exec", "exec.run"),
    ("open", "model.open"),
    ("send", "model.send"),
    ("close", "model.drop"),
    ("http", "http.send"),
];
/// Those whose tags are inside a `Team`.
const TEAM_NAMES: &[(&str, &str)] = &[
    ("send", "broker.send"),
    ("receive", "broker.receive"),
    ("call", "broker.call"),
    ("reply", "broker.reply"),
    ("state", "knowledge.state"),
    ("find", "knowledge.find"),
    ("members", "scheduler.team"),
    ("propose", "scheduler.propose"),
];

/// A call to any capability, as `{tag: arguments}`. The capability has the type of its own calls.
// Compact JSON, so that a call is encoded once however often it is written.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Call(#[schemars(with = "Value")] Arc<RawValue>);

impl Call {
    pub fn new(call: impl Serialize) -> Self {
        Self(to_raw_value(&call).unwrap_or_default().into())
    }

    /// The call, if it is one of `T`'s.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.0.get()).ok()
    }

    /// The WIT interface and function, as in `workspace.read`.
    pub fn name(&self) -> &str {
        let mut strings = self.0.get().split('"').skip(1).step_by(2);
        let (tag, names) = match strings.next().unwrap_or_default() {
            "team" => (strings.next().unwrap_or_default(), TEAM_NAMES),
            tag => (tag, NAMES),
        };
        names.iter().find(|it| it.0 == tag).map_or(tag, |it| it.1)
    }
}

/// Another release may have written the same fields in another order.
impl PartialEq for Call {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get() || self.read::<Value>() == other.read()
    }
}

/// Raw JSON cannot be read from inside a tagged enum, and need not be compact.
impl<'de> Deserialize<'de> for Call {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Value::deserialize(from).map(Self::new)
    }
}

/// How `broker`, `knowledge` and `scheduler` store their calls.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Team<T> {
    pub team: T,
}

// The calls that transcripts, progress and replay look into.

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LogCall {
    Note { text: String },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileCall {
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
    /// Only WASI makes this call and the next. The answer is a [`Stat`].
    #[serde(rename = "workspace.stat")]
    Stat {
        path: String,
    },
    /// The answer has the name and the [`FileKind`] of each thing directly in the folder.
    #[serde(rename = "workspace.entries")]
    Entries {
        folder: String,
    },
}

/// What is at the end of a path, and of its links.
#[derive(Serialize, Deserialize)]
pub struct Stat {
    pub kind: FileKind,
    pub bytes: u64,
    /// Where the path leads, if it names a link.
    pub link: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    File,
    Folder,
    Other,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Call")]
pub enum HttpCall {
    Http(Request),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExecCall {
    Exec { script: String, stdin: Option<String>, timeout_seconds: Option<u32> },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ModelCall {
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
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Nothing,
    Text(String),
    /// The text of the carrier's document of this name, which the log has already.
    Document(String),
    Bytes(Bytes),
    Listing {
        paths: Vec<String>,
        truncated: bool,
    },
    Hits {
        hits: Vec<Hit>,
        truncated: bool,
    },
    Changes(Vec<ChangedFile>),
    Commits(Vec<LogEntry>),
    Ran {
        status: i32,
        output: String,
        stopped_by: Option<String>,
    },
    Conversation(u32),
    Reply(Reply),
    Response(Response),
    Mail(Option<Envelope>),
    Message(Message),
    Fact(usize),
    Facts {
        facts: Vec<Fact>,
        next: Option<usize>,
    },
    Members(Vec<Delegate>),
    Tasks(Vec<String>),
    /// For a capability whose answer has none of these shapes.
    Data(Value),
    Fault(Fault),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Hit {
    pub path: String,
    pub line: u32,
    pub text: String,
}

/// An error that the guest can handle.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Denied(denial) => denial.fmt(f),
            Self::NotFound(why)
            | Self::Invalid(why)
            | Self::Limit(why)
            | Self::Interrupted(why)
            | Self::Unavailable(why)
            | Self::Failed(why) => f.write_str(why),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
