//! The imports of the `agent` world. Each only turns its arguments into a [`Call`] and the
//! [`Answer`] back: whoever drives the guest decides what is allowed.

use wasmtime::{bail, component::Resource};

use super::{
    bindings::{briefing, exec, history, http, log, model, types, workspace},
    convert,
    guest::GuestState,
};
use crate::events::{Answer, Call, ChangeKind, ReplyEnd, Tool, ToolResult};

pub(super) type Fallible<T> = wasmtime::Result<Result<T, types::Error>>;

/// Makes a call, and maps the one kind of answer that it can have.
macro_rules! ask {
    ($state:ident, $call:expr, $answer:pat => $value:expr) => {
        match $state.ask($call).await {
            $answer => Ok(Ok($value)),
            Answer::Fault(fault) => Ok(Err(convert::error(fault))),
            _ => bail!("the recorded answer does not fit its call"),
        }
    };
}
pub(super) use ask;

fn bytes(bytes: crate::events::Bytes) -> wasmtime::Result<Vec<u8>> {
    bytes.into_vec().map_err(|_| wasmtime::format_err!("the recorded answer is damaged"))
}

impl types::Host for GuestState {}

impl briefing::Host for GuestState {
    async fn read(&mut self, name: String) -> Fallible<String> {
        ask!(self, Call::Briefing { name }, Answer::Text(text) => text)
    }
}

impl log::Host for GuestState {
    async fn note(&mut self, text: String) -> wasmtime::Result<()> {
        self.ask(Call::Note { text }).await;
        Ok(())
    }
}

impl workspace::Host for GuestState {
    async fn read(&mut self, path: String) -> Fallible<Vec<u8>> {
        ask!(self, Call::Read { path }, Answer::Bytes(contents) => bytes(contents)?)
    }

    async fn list_files(&mut self, folder: String) -> Fallible<workspace::Listing> {
        ask!(self, Call::List { folder }, Answer::Listing { paths, truncated } => {
            workspace::Listing { paths, truncated }
        })
    }

    async fn search(&mut self, pattern: String, glob: Option<String>) -> Fallible<workspace::Hits> {
        let hit = |crate::events::Hit { path, line, text }| workspace::Hit { path, line, text };
        ask!(self, Call::Search { pattern, glob }, Answer::Hits { hits, truncated } => {
            workspace::Hits { hits: hits.into_iter().map(hit).collect(), truncated }
        })
    }

    async fn write(&mut self, path: String, contents: Vec<u8>) -> Fallible<()> {
        ask!(self, Call::Write { path, contents: contents.into() }, Answer::Nothing => ())
    }

    async fn remove(&mut self, path: String) -> Fallible<()> {
        ask!(self, Call::Remove { path }, Answer::Nothing => ())
    }
}

impl history::Host for GuestState {
    async fn changed_files(
        &mut self,
        base: String,
        head: String,
    ) -> Fallible<Vec<history::ChangedFile>> {
        let file = |change: crate::events::ChangedFile| history::ChangedFile {
            path: change.path,
            old_path: change.old_path,
            kind: match change.kind {
                ChangeKind::Added => history::ChangeKind::Added,
                ChangeKind::Modified => history::ChangeKind::Modified,
                ChangeKind::Deleted => history::ChangeKind::Deleted,
                ChangeKind::Renamed => history::ChangeKind::Renamed,
            },
            binary: change.binary,
            lines_added: change.lines_added,
            lines_removed: change.lines_removed,
        };
        ask!(self, Call::ChangedFiles { base, head }, Answer::Changes(changes) => {
            changes.into_iter().map(file).collect()
        })
    }

    async fn diff(&mut self, base: String, head: String, path: Option<String>) -> Fallible<String> {
        ask!(self, Call::Diff { base, head, path }, Answer::Text(diff) => diff)
    }

    async fn log(&mut self, head: String, count: u32) -> Fallible<Vec<history::Commit>> {
        let commit = |crate::events::LogEntry { id, author, time, message }| history::Commit {
            id,
            author,
            time,
            message,
        };
        ask!(self, Call::Log { head, count }, Answer::Commits(commits) => {
            commits.into_iter().map(commit).collect()
        })
    }

    async fn show(&mut self, revision: String, path: String) -> Fallible<Vec<u8>> {
        ask!(self, Call::Show { revision, path }, Answer::Bytes(contents) => bytes(contents)?)
    }
}

impl exec::Host for GuestState {
    async fn run(&mut self, command: exec::Command) -> Fallible<exec::Outcome> {
        let exec::Command { script, stdin, timeout_seconds } = command;
        let call = Call::Exec { script, stdin, timeout_seconds };
        ask!(self, call, Answer::Ran { status, output, stopped_by } => {
            exec::Outcome { status, output, stopped_by }
        })
    }
}

impl model::Host for GuestState {}

impl model::HostConversation for GuestState {
    async fn open(
        &mut self,
        system: String,
        tools: Vec<model::Tool>,
    ) -> Fallible<Resource<model::Conversation>> {
        let tool = |model::Tool { name, description, schema }| Tool { name, description, schema };
        let call = Call::Open { system, tools: tools.into_iter().map(tool).collect() };
        ask!(self, call, Answer::Conversation(number) => Resource::new_own(number))
    }

    async fn send(
        &mut self,
        this: Resource<model::Conversation>,
        results: Vec<model::ToolResult>,
        text: Option<String>,
    ) -> Fallible<model::Reply> {
        let result =
            |model::ToolResult { id, content, is_error }| ToolResult { id, content, is_error };
        let results = results.into_iter().map(result).collect();
        let tool_call = |crate::events::ToolCall { id, name, arguments }| model::ToolCall {
            id,
            name,
            arguments,
        };
        ask!(self, Call::Send { conversation: this.rep(), results, text }, Answer::Reply(reply) => {
            model::Reply {
                text: reply.text,
                calls: reply.calls.into_iter().map(tool_call).collect(),
                stop: match reply.stop {
                    ReplyEnd::Complete => model::Stop::Complete,
                    ReplyEnd::CutOff => model::Stop::CutOff,
                    ReplyEnd::Refused => model::Stop::Refused,
                    ReplyEnd::ContextFull => model::Stop::ContextFull,
                },
            }
        })
    }

    async fn drop(&mut self, this: Resource<model::Conversation>) -> wasmtime::Result<()> {
        self.ask(Call::Close { conversation: this.rep() }).await;
        Ok(())
    }
}

impl http::Host for GuestState {
    async fn send(&mut self, request: http::Request) -> Fallible<http::Response> {
        let http::Request { method, url, headers, body } = request;
        let call = Call::Http(crate::events::Request {
            method,
            url,
            headers: convert::pairs(headers),
            body,
        });
        ask!(self, call, Answer::Response(crate::events::Response { status, headers, body }) => {
            http::Response { status, headers: convert::entries(headers), body }
        })
    }
}
