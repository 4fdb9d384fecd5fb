//! What every command gets from the process: its folder, its environment and its streams.

use std::{
    env,
    io::{self, IsTerminal, Write},
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};

use super::{Global, INTERRUPTED, progress};
use crate::{
    context::{Environment, HostContext},
    error::{Doing, Error, Result},
    facade::environment,
    files, text,
};

/// A question comes before any work, so a signal then has nothing to wait for.
static ASKING: AtomicBool = AtomicBool::new(false);
static CATCHING: AtomicBool = AtomicBool::new(false);
/// Whoever read standard output has closed it.
static UNREAD: AtomicBool = AtomicBool::new(false);

pub struct Context {
    pub env: Environment,
    pub json: bool,
    pub quiet: bool,
    result_file: Option<PathBuf>,
}

impl Context {
    pub(super) fn new(global: Global) -> Result<Self> {
        if let Some(level) = env::var("TRIUMVIR_LOG").ok().and_then(|level| level.parse().ok()) {
            trace(level);
        }
        let given = global.folder.unwrap_or_else(|| ".".into());
        let folder =
            given.canonicalize().ok().filter(|folder| folder.is_dir()).ok_or_else(|| {
                Error::input(
                    format!("there is no folder {}", given.display()),
                    "check the path after -C",
                )
            })?;
        let env = Environment {
            config_file: global.config.map(|path| folder.join(path)),
            observer: progress::observer(global.quiet),
            ask: (io::stdin().is_terminal() && io::stderr().is_terminal()).then_some(ask),
            note: if global.quiet { |_| {} } else { tell },
            ..environment(folder)?
        };
        Ok(Self { env, json: global.json, quiet: global.quiet, result_file: global.result_file })
    }

    pub fn host(&self) -> Result<HostContext> {
        HostContext::open(self.env.clone())
    }

    /// From now on, a signal asks the work to stop and save. A second one does not wait.
    pub fn catch_signals(&self) -> Result<()> {
        if CATCHING.swap(true, SeqCst) {
            return Ok(());
        }
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let (mut signals, interrupt) =
                (signal(kind).doing("watch for signals")?, self.env.interrupt.clone());
            tokio::spawn(async move {
                signals.recv().await;
                interrupt.cancel();
                if !ASKING.load(SeqCst) {
                    signals.recv().await;
                }
                std::process::exit(INTERRUPTED.into());
            });
        }
        Ok(())
    }

    /// Prints the result in the form that was asked for.
    pub fn report(&self, text: &str, json: &impl Serialize) -> Result<()> {
        self.keep(json)?;
        if self.json { print_json(json) } else { print(text) }
    }

    /// Writes the result where `mcp` has asked for it.
    pub fn keep(&self, json: &impl Serialize) -> Result<()> {
        let Some(path) = &self.result_file else { return Ok(()) };
        files::write_private(path, json_line(json)?.as_bytes())
    }

    /// Prints a line of progress.
    pub fn note(&self, line: &str) {
        if !self.quiet {
            tell(line);
        }
    }
}

fn trace(level: tracing::Level) {
    use tracing_subscriber::{filter::Targets, fmt, prelude::*};
    let lines = fmt::layer().with_writer(io::stderr).with_span_events(fmt::format::FmtSpan::CLOSE);
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("triumvir", level))
        .init();
}

/// Writes to standard output, with whatever could drive a terminal spelled out.
pub fn print(text: &str) -> Result<()> {
    write_out(&text::visible(text))
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    write_out(&json_text(value)?)
}

/// JSON in which nothing can drive a terminal or a CI runner.
pub fn json_text(value: &impl Serialize) -> Result<String> {
    serde_json::to_string_pretty(value).doing("encode the result").map(|json| inert(&json))
}

/// The same, on one line.
pub fn json_line(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).doing("encode the result").map(|json| inert(&json))
}

fn inert(json: &str) -> String {
    // JSON must escape only the first 32 characters, and a terminal obeys more.
    let mut inert = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && text::is_hidden(c) {
            inert.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            inert.push(c);
        }
    }
    inert.replace("##[", r"#\u0023[").replace("##vso[", r"#\u0023vso[") + "\n"
}

/// Whether anybody still reads standard output, as far as printing has shown.
pub fn is_read() -> bool {
    !UNREAD.load(SeqCst)
}

fn write_out(text: &str) -> Result<()> {
    progress::pause();
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            UNREAD.store(true, SeqCst);
            Ok(())
        }
        written => written.doing("print the result"),
    }
}

/// Writes a line to standard error. A closed terminal must not stop a run from saving its work.
pub fn tell(line: &str) {
    progress::pause();
    _ = io::stderr().write_all((text::no_commands(&text::visible(line)) + "\n").as_bytes());
}

fn ask(question: &str) -> bool {
    matches!(read_answer(&format!("{question} [y/N] ")).to_lowercase().as_str(), "y" | "yes")
}

/// The line that the user types after `prompt`. It is empty if there is none.
pub fn read_answer(prompt: &str) -> String {
    progress::pause();
    _ = write!(io::stderr(), "{}", text::visible(prompt));
    let mut answer = String::new();
    ASKING.store(true, SeqCst);
    _ = io::stdin().read_line(&mut answer);
    ASKING.store(false, SeqCst);
    answer.trim().into()
}
