//! The steps that make one host call each.

use triumvir_sdk::{
    Carrier, ChangeKind, Command, Entry, Stop, Tool, ToolCall, ToolResult,
    bindings::triumvir::agent::{briefing, exec, history, http, log, model, workspace},
};

use crate::{
    script::{Arguments, Fault},
    wasi,
};

pub struct Chat {
    conversation: model::Conversation,
    unanswered: Vec<ToolCall>,
}

pub fn step(
    name: &str,
    arguments: &mut Arguments,
    carrier: &Carrier,
    chat: &mut Option<Chat>,
) -> Result<String, Fault> {
    let nothing = |()| String::new();
    Ok(match name {
        "briefing" => briefing::read(&arguments.word()?)?,
        "ask" => chat.insert(Chat::open("You are being probed.")?).send(&arguments.rest())?,
        _ if cfg!(feature = "team") => return crate::team::step(name, arguments),
        _ if cfg!(feature = "wasi") && wasi::STEPS.contains(&name) => {
            return wasi::step(name, arguments);
        }
        "note" => {
            log::note(&arguments.rest());
            String::new()
        }
        "read" => lossy(&workspace::read(&arguments.word()?)?),
        "list" => {
            let listing = workspace::list_files(&arguments.rest())?;
            joined(listing.paths.into_iter(), listing.truncated)
        }
        "search" => {
            let found = workspace::search(&arguments.word()?, arguments.optional().as_deref())?;
            let hits =
                found.hits.iter().map(|hit| format!("{}:{}:{}", hit.path, hit.line, hit.text));
            joined(hits, found.truncated)
        }
        "write" => {
            workspace::write(&arguments.word()?, arguments.rest().as_bytes()).map(nothing)?
        }
        "remove" => workspace::remove(&arguments.word()?).map(nothing)?,
        "changed-files" | "diff" | "log" | "show" => look_back(name, arguments, carrier)?,
        "exec" => execute(None, None, arguments)?,
        "exec-timeout" => execute(None, Some(arguments.number()?), arguments)?,
        "exec-stdin" => execute(Some(arguments.word()?), None, arguments)?,
        "open" => {
            *chat = Some(Chat::open(&arguments.rest())?);
            String::new()
        }
        "send" | "send-unanswered" => {
            let chat = chat.as_mut().ok_or_else(|| Fault::bad_step("no conversation is open"))?;
            chat.unanswered.retain(|_| name == "send");
            chat.send(&arguments.rest())?
        }
        "http" => request(arguments)?,
        _ => return Err(Fault::bad_step("no such step")),
    })
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn joined(items: impl Iterator<Item = String>, truncated: bool) -> String {
    items.chain(truncated.then(|| "(truncated)".to_owned())).collect::<Vec<_>>().join(" ")
}

fn look_back(name: &str, arguments: &mut Arguments, carrier: &Carrier) -> Result<String, Fault> {
    let mut revision = || {
        let word = arguments.word()?;
        Ok::<_, Fault>(match (word.as_str(), &carrier.change) {
            ("BASE", Some(change)) => change.pre_task_sha.clone(),
            ("TIP", Some(change)) => change.head_sha.clone(),
            _ => word,
        })
    };
    Ok(match name {
        "changed-files" => {
            let files = history::changed_files(&revision()?, &revision()?)?;
            let files = files.iter().map(|file| {
                let kind = match file.kind {
                    ChangeKind::Added => "added",
                    ChangeKind::Modified => "modified",
                    ChangeKind::Deleted => "deleted",
                    ChangeKind::Renamed => "renamed",
                };
                format!("{kind}:{}:+{}:-{}", file.path, file.lines_added, file.lines_removed)
            });
            joined(files, false)
        }
        "diff" => history::diff(&revision()?, &revision()?, arguments.optional().as_deref())?,
        "log" => {
            let commits = history::log(&revision()?, arguments.number()?)?;
            let subject = |message: &str| message.lines().next().unwrap_or_default().to_owned();
            joined(commits.iter().map(|c| format!("{} {}", c.id, subject(&c.message))), false)
        }
        _ => lossy(&history::show(&revision()?, &arguments.word()?)?),
    })
}

fn execute(
    stdin: Option<String>,
    timeout_seconds: Option<u32>,
    arguments: &Arguments,
) -> Result<String, Fault> {
    let outcome = exec::run(&Command { script: arguments.verbatim(), stdin, timeout_seconds })?;
    let stopped = outcome.stopped_by.map(|by| format!(" stopped-by={by}")).unwrap_or_default();
    Ok(format!("status={}{stopped} output={}", outcome.status, outcome.output))
}

fn request(arguments: &mut Arguments) -> Result<String, Fault> {
    let (method, url) = (arguments.word()?, arguments.word()?);
    let mut request = http::Request { method, url, headers: Vec::new(), body: Vec::new() };
    while let Some(word) = arguments.optional() {
        match word.split_once(':').filter(|_| word.starts_with(char::is_alphabetic)) {
            Some((name, value)) => {
                request.headers.push(Entry { name: name.into(), value: value.into() });
            }
            None => request.body = word.into_bytes(),
        }
    }
    let response = http::send(&request)?;
    Ok(format!("status={} body={}", response.status, lossy(&response.body)))
}

impl Chat {
    fn open(system: &str) -> Result<Self, Fault> {
        let schema = r#"{"type":"object","properties":{"command":{"type":"string"}}}"#.into();
        let bash = Tool { name: "bash".into(), description: "Runs a command.".into(), schema };
        Ok(Self {
            conversation: model::Conversation::open(system, &[bash])?,
            unanswered: Vec::new(),
        })
    }

    fn send(&mut self, text: &str) -> Result<String, Fault> {
        let answer = |call: &ToolCall| ToolResult {
            id: call.id.clone(),
            content: "ok".into(),
            is_error: false,
        };
        let results: Vec<_> = self.unanswered.iter().map(answer).collect();
        let reply = self.conversation.send(&results, Some(text).filter(|text| !text.is_empty()))?;
        let stop = match reply.stop {
            Stop::Complete => "complete",
            Stop::CutOff => "cut-off",
            Stop::Refused => "refused",
            Stop::ContextFull => "context-full",
        };
        self.unanswered = reply.calls;
        let names: Vec<_> = self.unanswered.iter().map(|call| call.name.as_str()).collect();
        Ok(format!("stop={stop} calls={} text={}", names.join(","), reply.text))
    }
}
