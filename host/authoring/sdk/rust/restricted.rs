//! Hosts that refuse some calls. A component imports all that it can reach, and a session can
//! reach every call, so give it one of these to import less.

use crate::{ChangedFile, Command, Error, Hits, Host, Listing, Outcome, Tool, ToolOutcome};

/// `FILES` is a constant, so that the linker drops what is refused.
struct Restricted<'a, H, const FILES: bool>(&'a H);

pub fn without_commands<H: Host>(host: &H) -> impl Host {
    Restricted::<H, true>(host)
}

pub fn without_files_or_commands<H: Host>(host: &H) -> impl Host {
    Restricted::<H, false>(host)
}

macro_rules! with_files {
    ($($name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> Result<$answer, Error> {
            match FILES {
                true => self.0.$name($($argument),*),
                false => Err(Error::Denied("this job has no files and no commands".into())),
            }
        }
    )*};
}

impl<H: Host, const FILES: bool> Host for Restricted<'_, H, FILES> {
    type Conversation = H::Conversation;

    fn document(&self, name: &str) -> Result<String, Error> {
        self.0.document(name)
    }

    fn note(&self, text: &str) {
        self.0.note(text);
    }

    fn open(&self, system: &str, tools: &[Tool]) -> Result<Self::Conversation, Error> {
        self.0.open(system, tools)
    }

    fn exec(&self, _: &Command) -> Result<Outcome, Error> {
        Err(Error::Denied("it runs no commands".into()))
    }

    with_files! {
        read(path: &str) -> Vec<u8>;
        list_files(folder: &str) -> Listing;
        search(pattern: &str, glob: Option<&str>) -> Hits;
        write(path: &str, contents: &[u8]) -> ();
        remove(path: &str) -> ();
        changed_files(base: &str, head: &str) -> Vec<ChangedFile>;
        diff(base: &str, head: &str, path: Option<&str>) -> String;
        mcp_tools() -> Vec<Tool>;
        mcp_call(name: &str, arguments: &str) -> ToolOutcome;
        skill(name: &str, file: Option<&str>) -> String;
    }
}
