//! `workspace`: reading and writing the files in the task's worktree.

mod files;

pub use files::FILE_BYTES;
use files::Files;
use serde_json::json;

use super::capability::{Caller, Capability, Effect, Served};
use crate::{
    agents::LoadedAgent,
    config::bytes,
    events::{Answer, Bytes, Denial, Fault, FileCall as Call, Grant, Hit},
    files::aside,
    registry::{Barred, Descriptor, Manifest, Request, Shows, Terms},
    runtime::{Fallible, GuestState, Linker, Whole, ask, wit::workspace as wit},
    session::Stopping,
};

/// What a small file or a folder costs of `limits.write_mb`, so that their number is bounded too.
const BLOCK_BYTES: u64 = 4096;

const READ: Request = Request::globs(Grant::READ, |glob| match glob {
    "**" => "read every file in the repository".into(),
    _ => format!("read the files that match `{glob}`"),
});
const WRITE: Request = Request::globs(Grant::WRITE, |glob| match glob {
    "**" => "change any file that its role may, on the iteration's branch".into(),
    _ => format!("change the files that match `{glob}`"),
});

fn write_ceiling(manifest: &Manifest, terms: Terms) -> Option<Barred> {
    (terms.read_only || !terms.role.may_write()).then(|| {
        let roles: Vec<_> = manifest.roles.iter().map(|role| role.name()).collect();
        let asks = format!("write files, which no {} may", roles.join(" or "));
        Barred { asks, fix: "remove `write` from plugin.toml" }
    })
}

#[derive(Default)]
pub struct Workspace {
    written: u64,
}

impl Capability for Workspace {
    const ABOUT: Descriptor = Descriptor {
        interface: "workspace",
        requests: &[READ.showing(Shows::Code), WRITE.under(write_ceiling)],
    };
    type Call = Call;

    fn link(linker: &mut Linker) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, Whole>(linker, |guest| guest)
    }

    fn effect(call: &Call) -> Effect {
        match call {
            Call::Write { .. } | Call::Remove { .. } => Effect::Files,
            Call::Read { .. }
            | Call::List { .. }
            | Call::Search { .. }
            | Call::Stat { .. }
            | Call::Entries { .. } => Effect::Outside,
        }
    }

    /// `Files` holds the path that a link leads to against the same scope.
    fn allows(at: &Caller, call: &Call) -> Result<(), Fault> {
        let scope = &at.agent.scope;
        let checked = match call {
            Call::Write { path, .. } | Call::Remove { path } => {
                scope.check_write(&scope.normalize(path)?)
            }
            Call::Read { .. } if at.place.is_none() && !scope.reads_anything() => {
                Err(Self::denial(at.agent, ""))
            }
            Call::Read { path } => scope.check_read(&scope.normalize(path)?),
            // Their answers leave out what may not be read.
            Call::List { .. } | Call::Search { .. } | Call::Stat { .. } | Call::Entries { .. } => {
                Ok(())
            }
        };
        checked.map_err(Fault::Denied)
    }

    fn denial(agent: &LoadedAgent, _: &str) -> Denial {
        agent.scope.unasked("the worktree's files", Grant::READ)
    }

    async fn serve(&mut self, at: &mut Caller<'_>, call: Call) -> Stopping<Served> {
        Ok(aside(|| self.answer(at, call)).into())
    }

    fn recall(&mut self, _: &Caller, call: Call, _: &Answer) {
        if let Call::Write { path, contents } = call {
            self.written += cost(&path, &contents.into_vec().unwrap_or_default());
        }
    }
}

impl Workspace {
    fn answer(&mut self, at: &mut Caller, call: Call) -> Result<Answer, Fault> {
        let (session, agent) = (at.session, at.agent);
        let place = at.place.as_mut().ok_or_else(|| Fault::Denied(Self::denial(agent, "")))?;
        if Self::effect(&call) == Effect::Files {
            place.worktree.touch();
        }
        if let Call::Write { path, .. } = &call {
            place.worktree.written.push(agent.scope.normalize(path)?);
        }
        let is_tracked =
            |path: &str| session.repo().is_ok_and(|it| it.trees().has(&place.head, path));
        let (tree, copies) = (place.worktree.slot.tree(), &place.worktree.copies);
        let files = Files::open(tree, &agent.scope, copies, &is_tracked)?;
        match call {
            Call::Read { path } => files.read(&path).and_then(|file| hand_over(at, &path, file)),
            Call::List { folder } => files.list(&folder),
            Call::Stat { path } => files.stat(&path).map(|it| Answer::Data(json!(it))),
            Call::Entries { folder } => files.entries(&folder).map(|it| Answer::Data(json!(it))),
            Call::Search { pattern, glob } => {
                files.search(&pattern, glob.as_deref(), &session.recorder.secrets)
            }
            Call::Write { path, contents } => {
                let (contents, limit) = (contents.into_vec()?, session.limits().write_mb);
                let written = self.written + cost(&path, &contents);
                if written > bytes(limit) {
                    let why = format!("a dispatch may write {limit} MiB (limits.write_mb)");
                    return Err(Fault::Limit(why));
                }
                files.write(&path, &contents)?;
                self.written = written;
                Ok(Answer::Nothing)
            }
            Call::Remove { path } => match files.remove(&path) {
                Err(Fault::NotFound(_)) if at.was_cut_off => Ok(Answer::Nothing),
                removed => removed.map(|()| Answer::Nothing),
            },
        }
    }
}

/// Each folder on the way counts as new, so that a resumed dispatch comes to the same sum.
fn cost(path: &str, contents: &[u8]) -> u64 {
    BLOCK_BYTES * path.matches('/').count() as u64 + BLOCK_BYTES.max(contents.len() as u64)
}

/// Redacting a file would corrupt it as soon as the agent wrote it back.
pub fn hand_over(at: &Caller, path: &str, file: Vec<u8>) -> Result<Answer, Fault> {
    if at.session.recorder.secrets.is_in(&String::from_utf8_lossy(&file)) {
        let why = "it holds one of your keys, and no setting shows a key to an agent";
        return Err(Fault::Denied(at.agent.scope.deny(format!("reading `{path}`"), why)));
    }
    Ok(Answer::Bytes(file.into()))
}

pub fn for_guest(contents: Bytes) -> wasmtime::Result<Vec<u8>> {
    contents.into_vec().map_err(|_| wasmtime::format_err!("the recorded answer is damaged"))
}

impl wit::Host for GuestState {
    async fn read(&mut self, path: String) -> Fallible<Vec<u8>> {
        ask!(self, Call::Read { path }, Answer::Bytes(contents) => for_guest(contents)?)
    }

    async fn list_files(&mut self, folder: String) -> Fallible<wit::Listing> {
        ask!(self, Call::List { folder }, Answer::Listing { paths, truncated } => {
            wit::Listing { paths, truncated }
        })
    }

    async fn search(&mut self, pattern: String, glob: Option<String>) -> Fallible<wit::Hits> {
        let hit = |Hit { path, line, text }| wit::Hit { path, line, text };
        ask!(self, Call::Search { pattern, glob }, Answer::Hits { hits, truncated } => {
            wit::Hits { hits: hits.into_iter().map(hit).collect(), truncated }
        })
    }

    async fn write(&mut self, path: String, contents: Vec<u8>) -> Fallible<()> {
        ask!(self, Call::Write { path, contents: contents.into() }, Answer::Nothing => ())
    }

    async fn remove(&mut self, path: String) -> Fallible<()> {
        ask!(self, Call::Remove { path }, Answer::Nothing => ())
    }
}
