//! The library's whole public surface. What is exported here stays for good, so it is small.

use std::{
    env, fmt,
    path::{Path, PathBuf},
};

use etcetera::{BaseStrategy, base_strategy::Xdg};
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use crate::{
    capabilities,
    context::{self, Dirs, Environment, Options},
    error::{Doing, Error, Result},
    events,
    records::{Outcome, Summary},
    run::{self, SingleTask},
    work::Input,
};

/// Call this first in `main`. The sandbox supervises each command from a second copy of your
/// program, and others read PDFs and compile plugins. In such a copy this function does not return.
///
/// Without it, no command can run and no PDF is read, and plugins are compiled with no limits.
pub fn init() {
    crate::runtime::compile_if_asked();
    crate::work::inputs::read_pdf_if_asked();
    crate::sandbox::supervise_if_asked();
}

/// A folder's repository and configuration.
///
/// Its methods block, so from async code call them on a thread that may block.
pub struct Host {
    host: context::HostContext,
    runtime: Runtime,
}

impl Host {
    /// Reads the user's configuration, and that of the repository which holds `folder`.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = folder.as_ref();
        let folder = folder.canonicalize().map_err(|cause| {
            Error::input(format!("cannot open {}: {cause}", folder.display()), "check the path")
        })?;
        let host = context::HostContext::open(environment(folder)?)?;
        Ok(Self { host, runtime: Runtime::new().doing("start the runtime")? })
    }

    /// Gives one agent one task, read-only, like `triumvir dispatch`.
    pub fn dispatch(&self, agent: &str, task: &str) -> Result<Answer, Error> {
        let single = SingleTask { agent: agent.into(), task: task.into(), ..SingleTask::default() };
        let reply =
            self.runtime.block_on(run::dispatch(&self.host, single, &Options::default()))?;
        reply.answer.map(Answer).map_err(|stop| Error::refused(stop.says, "try the dispatch again"))
    }

    /// Runs a plan, a workflow or a carrier, like `triumvir run`. With the id of an iteration that
    /// stopped, it continues that one. A run that stops is a [`Report`], not an error.
    pub fn run(&self, file: impl AsRef<Path>, options: RunOptions) -> Result<Report, Error> {
        let input = Input::File { path: file.as_ref().into(), range: options.tasks, dialect: None };
        self.runtime.block_on(run::run(&self.host, input, &options.inner)).map(Report)
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("folder", &self.host.env.folder).finish_non_exhaustive()
    }
}

/// The flags of `triumvir run`.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct RunOptions {
    inner: Options,
    tasks: Option<String>,
}

impl RunOptions {
    /// The iteration's id. By default it comes from the file's name.
    pub fn iter(mut self, id: impl Into<String>) -> Self {
        self.inner.iter = Some(id.into());
        self
    }

    /// The branch or commit to start from.
    pub fn base(mut self, revision: impl Into<String>) -> Self {
        self.inner.base = Some(revision.into());
        self
    }

    /// Only these tasks, such as `"3..8"`.
    pub fn tasks(mut self, range: impl Into<String>) -> Self {
        self.tasks = Some(range.into());
        self
    }

    /// How many tasks are worked on at once. In a chain, the next starts while one is reviewed.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.inner.jobs = Some(jobs);
        self
    }

    /// Whether to use no model.
    pub fn offline(mut self, offline: bool) -> Self {
        self.inner.offline = offline;
        self
    }
}

/// What an agent answered. Its text is the agent's own: escape it before showing it.
#[derive(Debug, Clone)]
pub struct Answer(events::Report);

impl Answer {
    /// Such as `done`, `blocked` or `changes_requested`.
    pub fn status(&self) -> String {
        self.0.status.to_string()
    }

    /// What the agent did or found.
    pub fn summary(&self) -> &str {
        &self.0.summary
    }
}

/// How an iteration ended. It displays as the text report, and serializes as the JSON one.
#[derive(Debug, Clone, serde::Serialize)]
#[serde(transparent)]
pub struct Report(Summary);

impl Report {
    /// Whether the iteration is finished, paused or blocked.
    pub fn outcome(&self) -> Outcome {
        self.0.status
    }

    /// The iteration's id.
    pub fn iter(&self) -> &str {
        &self.0.iter
    }

    /// The branch that holds the work and the journal.
    pub fn branch(&self) -> &str {
        &self.0.branch
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text())
    }
}

/// This process's environment and XDG folders, with nobody watching and nobody to ask.
pub(crate) fn environment(folder: PathBuf) -> Result<Environment> {
    let xdg = Xdg::new().map_err(|_| Error::input("there is no home folder", "set HOME"))?;
    let own = |base: PathBuf| base.join("triumvir");
    let state = own(xdg.state_dir().unwrap_or_else(|| xdg.data_dir()));
    let dirs = Dirs {
        config: own(xdg.config_dir()),
        data: own(xdg.data_dir()),
        cache: own(xdg.cache_dir()),
        work: context::work_folder(&state, xdg.home_dir()),
        state,
    };
    let env = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    Ok(Environment {
        imports: capabilities::imports(),
        folder,
        vars: env.collect(),
        dirs,
        config_file: None,
        observer: std::sync::Arc::new(|_, _| {}),
        ask: None,
        note: |_| {},
        on_ready: std::sync::Arc::new(|_, _| {}),
        interrupt: CancellationToken::new(),
    })
}
