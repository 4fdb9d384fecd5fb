//! A host whose model is a coding CLI. Unless that speaks ACP, each turn is a run of it, and its
//! verdict is a `finish` call.

use std::cell::{Cell, RefCell};

use serde_json::Value;
use triumvir_sdk::{
    Carrier, ChangedFile, Command, Conversation, Error, Hits, Host, Listing, Outcome, Reply, Stop,
    Tool, ToolCall, ToolOutcome, ToolResult,
};

use crate::{
    acp::Talk,
    cli::{Cli, complaint},
};

pub const FINISH: &str = "finish";
/// Runs that may end without a usable verdict. One that met a rate limit is not counted.
pub const TRIES: u32 = 3;
pub const MANNER: &str = include_str!("../prompt.md");
const NO_TOOLS: &str = "The tools `finish` and `read_document` do not exist here. Wherever you are \
    told to call `finish`, give the same fields as one JSON object.";
pub const AGAIN: &str = "\n\nAn earlier run of yours on this very job ended without a usable verdict. \
    What it changed is still in the worktree: look at `git status` first.";

pub struct Relay<'a, H> {
    host: &'a H,
    pub driver: Driver<'a>,
    is_read_only: bool,
    /// Until the first conversation has been opened.
    is_repair: Cell<bool>,
    pub concerns: RefCell<Vec<String>>,
}

pub enum Driver<'a> {
    Acp(&'a str),
    Runs(Cli),
}

impl<'a, H> Relay<'a, H> {
    pub fn new(host: &'a H, carrier: &'a Carrier) -> Result<Self, String> {
        let driver = match carrier.setting("acp").unwrap_or_default().trim() {
            "" => Driver::Runs(Cli::chosen_by(carrier)?),
            command => Driver::Acp(command),
        };
        let is_read_only = !carrier.grants("write");
        let is_repair = !is_read_only && carrier.documents.iter().any(|it| it.kind == "repair");
        Ok(Self {
            host,
            driver,
            is_read_only,
            is_repair: is_repair.into(),
            concerns: RefCell::default(),
        })
    }
}

pub enum Exchange<'a, H> {
    Acp(Talk),
    Runs(Job<'a, H>),
}

impl<H: Host> Conversation for Exchange<'_, H> {
    fn send(&self, results: &[ToolResult], text: Option<&str>) -> Result<Reply, Error> {
        match self {
            Self::Acp(talk) => talk.send(results, text),
            Self::Runs(job) => job.send(results, text),
        }
    }
}

pub struct Job<'a, H> {
    relay: &'a Relay<'a, H>,
    cli: &'a Cli,
    /// Of the verdict.
    schema: Value,
    progress: RefCell<Progress>,
}

#[derive(Default)]
struct Progress {
    /// Each run starts afresh, so it is told everything.
    prompt: String,
    has_run: bool,
    tries: u32,
    last_failure: String,
}

impl<H: Host> Conversation for Job<'_, H> {
    fn send(&self, results: &[ToolResult], text: Option<&str>) -> Result<Reply, Error> {
        let (Relay { host, concerns, .. }, cli) = (self.relay, self.cli);
        let progress = &mut *self.progress.borrow_mut();
        progress.prompt += text.unwrap_or_default();
        for refusal in results {
            progress.last_failure = format!("Its verdict was refused: {}", refusal.content);
            progress.prompt += &format!("\n\nYour last verdict was refused: {}", refusal.content);
        }
        while progress.tries < TRIES {
            let again = if progress.has_run { AGAIN } else { "" };
            let (script, delivery) = (cli.script(&self.schema), cli.delivery(&self.schema));
            let stdin =
                Some(format!("{}{again}\n\n{MANNER}\n{NO_TOOLS} {delivery}\n", progress.prompt));
            progress.has_run = true;
            let outcome = match host.exec(&Command { script, stdin, timeout_seconds: None }) {
                // The host waits out a rate limit before the next run, and bounds how often.
                Err(Error::Unavailable(_) | Error::Interrupted(_)) => continue,
                outcome => outcome?,
            };
            progress.tries += 1;
            match (cli.verdict(&outcome), &outcome.stopped_by) {
                (Some(verdict), stopped_by) => {
                    concerns.borrow_mut().extend(stopped_by.iter().map(|limit| {
                        format!(
                            "The CLI gave its verdict but did not exit; it was stopped by {limit}."
                        )
                    }));
                    return Ok(calling(FINISH.into(), verdict.to_string()));
                }
                // Another try would take as long, and end the same way.
                (None, Some(limit)) => {
                    return Err(Error::Failed(format!(
                        "the CLI gave no verdict, and was stopped by {limit}. {}",
                        complaint(&outcome)
                    )));
                }
                (None, None) => {
                    let (status, said) = (outcome.status, complaint(&outcome));
                    progress.last_failure = format!("It exited with status {status}. {said}");
                }
            }
        }
        let last = &progress.last_failure;
        Err(Error::Failed(format!("the CLI gave no verdict in {TRIES} tries. {last}")))
    }
}

pub fn calling(name: String, arguments: String) -> Reply {
    let calls = vec![ToolCall { id: "call".into(), name, arguments }];
    Reply { text: String::new(), calls, stop: Stop::Complete }
}

impl<'a, H: Host> Host for &'a Relay<'a, H> {
    type Conversation = Exchange<'a, H>;

    fn open(&self, system: &str, tools: &[Tool]) -> Result<Exchange<'a, H>, Error> {
        let cli = match &self.driver {
            Driver::Acp(command) => {
                let talk =
                    Talk::new(command, system, tools, self.is_read_only, self.is_repair.take());
                return Ok(Exchange::Acp(talk));
            }
            Driver::Runs(cli) => cli,
        };
        let finish = tools.iter().find(|tool| tool.name == FINISH);
        let schema = finish.and_then(|tool| serde_json::from_str(&tool.schema).ok());
        let schema = schema.ok_or_else(|| Error::Invalid("the role asks for no verdict".into()))?;
        let progress = Progress { prompt: format!("{system}\n"), ..Progress::default() };
        Ok(Exchange::Runs(Job { relay: self, cli, schema, progress: progress.into() }))
    }

    fn document(&self, name: &str) -> Result<String, Error> {
        self.host.document(name)
    }

    fn note(&self, text: &str) {
        self.host.note(text);
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        self.host.read(path)
    }

    fn list_files(&self, folder: &str) -> Result<Listing, Error> {
        self.host.list_files(folder)
    }

    fn search(&self, pattern: &str, glob: Option<&str>) -> Result<Hits, Error> {
        self.host.search(pattern, glob)
    }

    fn write(&self, path: &str, contents: &[u8]) -> Result<(), Error> {
        self.host.write(path, contents)
    }

    fn remove(&self, path: &str) -> Result<(), Error> {
        self.host.remove(path)
    }

    fn changed_files(&self, base: &str, head: &str) -> Result<Vec<ChangedFile>, Error> {
        self.host.changed_files(base, head)
    }

    fn diff(&self, base: &str, head: &str, path: Option<&str>) -> Result<String, Error> {
        self.host.diff(base, head, path)
    }

    fn exec(&self, command: &Command) -> Result<Outcome, Error> {
        self.host.exec(command)
    }

    fn mcp_tools(&self) -> Result<Vec<Tool>, Error> {
        self.host.mcp_tools()
    }

    fn mcp_call(&self, name: &str, arguments: &str) -> Result<ToolOutcome, Error> {
        self.host.mcp_call(name, arguments)
    }

    fn skill(&self, name: &str, file: Option<&str>) -> Result<String, Error> {
        self.host.skill(name, file)
    }
}
