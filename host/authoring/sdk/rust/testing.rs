//! A host in memory with a scripted model, for native tests of an agent's logic.

use std::{
    cell::RefCell,
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use crate::{
    Carrier, Change, ChangeKind, ChangedFile, Command, Conversation, Document, Error, Hit, Hits,
    Host, Listing, Outcome, Reply, Stop, Tool, ToolCall, ToolResult,
};

/// The host, and the carrier that it hands out.
pub struct Bench {
    pub carrier: Carrier,
    pub files: RefCell<BTreeMap<String, String>>,
    /// Writes to this path are denied.
    pub read_only: Option<String>,
    /// What commands give, in order.
    pub outcomes: RefCell<VecDeque<Result<Outcome, Error>>>,
    /// A diff over this size is `limit`.
    pub diff_limit: usize,
    pub model: Rc<RefCell<Model>>,
    documents: BTreeMap<String, String>,
    added: Vec<(String, String)>,
}

#[derive(Default)]
pub struct Model {
    pub replies: VecDeque<Reply>,
    /// A first message over this size, with its system prompt, is `context-full`.
    pub context: Option<usize>,
    pub conversations: Vec<Transcript>,
}

#[derive(Clone, Default)]
pub struct Transcript {
    pub system: String,
    pub tools: Vec<Tool>,
    /// The results and the text of each `send` that fitted, joined.
    pub messages: Vec<String>,
    unanswered: Vec<String>,
}

impl Bench {
    /// `granted` is a list of capabilities, separated by spaces.
    pub fn new(granted: &str) -> Self {
        let carrier = Carrier {
            iteration: "kettle".into(),
            role: "worker".into(),
            mode: "standard".into(),
            task_id: "1".into(),
            task_subject: "Boil water".into(),
            task_text_path: None,
            scene_set: String::new(),
            cross_task_context: String::new(),
            documents: Vec::new(),
            change: None,
            status_from_implementer: None,
            spec_review_status: None,
            host_findings: Vec::new(),
            earlier_findings: Vec::new(),
            attempt: 1,
            granted: granted.split_whitespace().map(str::to_owned).collect(),
            settings: Vec::new(),
            extras: Vec::new(),
        };
        Self {
            carrier,
            files: RefCell::default(),
            read_only: None,
            outcomes: RefCell::default(),
            diff_limit: usize::MAX,
            model: Rc::default(),
            documents: BTreeMap::new(),
            added: Vec::new(),
        }
    }

    /// Adds a document named `KIND.md`.
    pub fn with_document(mut self, kind: &str, text: &str) -> Self {
        let name = format!("{kind}.md");
        self.documents.insert(name.clone(), text.to_owned());
        let bytes = text.len() as u64;
        self.carrier.documents.push(Document {
            name,
            kind: kind.into(),
            about: String::new(),
            bytes,
        });
        self
    }

    pub fn with_file(self, path: &str, text: &str) -> Self {
        self.files.borrow_mut().insert(path.to_owned(), text.to_owned());
        self
    }

    /// Puts a change that adds these files in the carrier.
    pub fn with_change(mut self, added: &[(&str, &str)]) -> Self {
        self.carrier.change = Some(Change { pre_task_sha: "aaa".into(), head_sha: "bbb".into() });
        self.added = added.iter().map(|&(path, text)| (path.into(), text.into())).collect();
        self
    }

    pub fn with_replies(self, replies: impl IntoIterator<Item = Reply>) -> Self {
        self.model.borrow_mut().replies.extend(replies);
        self
    }

    pub fn file(&self, path: &str) -> Option<String> {
        self.files.borrow().get(path).cloned()
    }

    pub fn transcripts(&self) -> Vec<Transcript> {
        self.model.borrow().conversations.clone()
    }
}

/// A reply that calls tools, given as names and JSON arguments.
pub fn calls(calls: &[(&str, &str)]) -> Reply {
    let call = |(index, &(name, arguments)): (usize, &(&str, &str))| ToolCall {
        id: format!("call-{index}"),
        name: name.to_owned(),
        arguments: arguments.to_owned(),
    };
    Reply { calls: calls.iter().enumerate().map(call).collect(), ..says("", Stop::Complete) }
}

pub fn finish(status: &str) -> Reply {
    calls(&[("finish", &format!(r#"{{"status":"{status}"}}"#))])
}

pub fn says(text: &str, stop: Stop) -> Reply {
    Reply { text: text.to_owned(), calls: Vec::new(), stop }
}

/// Git's diff for a new file.
pub fn added_file(path: &str, text: &str) -> String {
    let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
    let count = text.lines().count();
    format!(
        "diff --git a/{path} b/{path}\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{count} @@\n{lines}"
    )
}

fn missing(name: &str) -> Error {
    Error::NotFound(format!("there is no {name}"))
}

impl Host for Bench {
    type Conversation = Rc<RefCell<Model>>;

    fn document(&self, name: &str) -> Result<String, Error> {
        self.documents.get(name).cloned().ok_or_else(|| missing(name))
    }

    fn note(&self, _: &str) {}

    fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        self.file(path).map(String::into_bytes).ok_or_else(|| missing(path))
    }

    fn list_files(&self, folder: &str) -> Result<Listing, Error> {
        let paths = self.files.borrow().keys().filter(|p| p.starts_with(folder)).cloned().collect();
        Ok(Listing { paths, truncated: false })
    }

    /// Takes the pattern as plain text, and searches every file.
    fn search(&self, pattern: &str, _: Option<&str>) -> Result<Hits, Error> {
        let mut hits = Vec::new();
        for (path, text) in self.files.borrow().iter() {
            for (text, line) in text.lines().zip(1..).filter(|(text, _)| text.contains(pattern)) {
                hits.push(Hit { path: path.clone(), line, text: text.to_owned() });
            }
        }
        Ok(Hits { hits, truncated: false })
    }

    fn write(&self, path: &str, contents: &[u8]) -> Result<(), Error> {
        if self.read_only.as_deref() == Some(path) {
            return Err(Error::Denied(format!("may not write {path}")));
        }
        self.files.borrow_mut().insert(path.into(), String::from_utf8_lossy(contents).into());
        Ok(())
    }

    fn remove(&self, path: &str) -> Result<(), Error> {
        self.files.borrow_mut().remove(path).map(drop).ok_or_else(|| missing(path))
    }

    fn changed_files(&self, _: &str, _: &str) -> Result<Vec<ChangedFile>, Error> {
        let changed = |(path, text): &(String, String)| ChangedFile {
            path: path.clone(),
            old_path: None,
            kind: ChangeKind::Added,
            binary: false,
            lines_added: text.lines().count() as u32,
            lines_removed: 0,
        };
        Ok(self.added.iter().map(changed).collect())
    }

    fn diff(&self, _: &str, _: &str, only: Option<&str>) -> Result<String, Error> {
        let chosen = self.added.iter().filter(|(path, _)| only.is_none_or(|only| only == path));
        let diff: String = chosen.map(|(path, text)| added_file(path, text)).collect();
        if diff.len() > self.diff_limit {
            return Err(Error::Limit("the diff is over the limit".into()));
        }
        Ok(diff)
    }

    fn exec(&self, command: &Command) -> Result<Outcome, Error> {
        let outcome = self.outcomes.borrow_mut().pop_front();
        outcome.unwrap_or_else(|| panic!("no outcome is scripted for `{}`", command.script))
    }

    fn open(&self, system: &str, tools: &[Tool]) -> Result<Self::Conversation, Error> {
        assert!(self.carrier.grants("model"), "a conversation was opened without a model");
        let transcript =
            Transcript { system: system.into(), tools: tools.into(), ..Transcript::default() };
        self.model.borrow_mut().conversations.push(transcript);
        Ok(Rc::clone(&self.model))
    }
}

/// Speaks in the conversation that was opened last.
impl Conversation for Rc<RefCell<Model>> {
    fn send(&self, results: &[ToolResult], text: Option<&str>) -> Result<Reply, Error> {
        let Model { replies, context, conversations } = &mut *self.borrow_mut();
        let transcript = conversations.last_mut().expect("`open` added one");
        let answered: Vec<_> = results.iter().map(|result| result.id.clone()).collect();
        assert_eq!(answered, transcript.unanswered, "every call gets one result, in order");

        let parts = results.iter().map(|result| result.content.as_str()).chain(text);
        let message = parts.collect::<Vec<_>>().join("\n");
        assert!(!message.is_empty(), "providers refuse an empty message");
        if context.is_some_and(|context| transcript.system.len() + message.len() > context) {
            return Ok(says("", Stop::ContextFull));
        }
        transcript.messages.push(message);
        let reply = replies.pop_front().expect("the script has a reply for every message");
        transcript.unanswered = reply.calls.iter().map(|call| call.id.clone()).collect();
        Ok(reply)
    }
}
