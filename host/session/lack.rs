//! What a failed command lacked in the sandbox, and the line of configuration that gives it that.

use std::path::{Path, PathBuf};

use super::{Session, beside};
use crate::{
    ecosystems::{self, Missing},
    error::Result,
    pattern::pattern,
    sandbox::{AllowedBy, Denial, Outcome},
    text,
};

const YOURS: &str = "under [sandbox] in ~/.config/triumvir/config.toml";

#[derive(Debug, Clone, PartialEq)]
pub enum Lack {
    /// A folder beside the repository that a manifest names, as it names it and as it is.
    Beside(String, PathBuf),
    Denied(Denial),
    Program(String),
    Package(String),
    /// A package whose code is in this folder of the repository, and so should need no install.
    OwnPackage(String, String),
    /// An option that the runner does not know, as when its plugin is not installed.
    Flag(String),
    Server,
}

impl Lack {
    /// A guess from the output, so it may stop a run but never grants anything.
    pub fn of(session: &Session, outcome: &Outcome) -> Result<Option<Self>> {
        let (sandbox, output) = (session.sandbox()?, &outcome.output);
        let is_lacking = |(named, real): &(String, PathBuf)| {
            let name = real.file_name().unwrap_or_default().to_string_lossy();
            output.contains(&*name) && !(sandbox.shows(real) && beside::fits(named))
        };
        if let Some((named, real)) = beside::dependencies(session)?.into_iter().find(is_lacking) {
            return Ok(Some(Self::Beside(named, real)));
        }
        let flag = pattern!(
            r#"(?i)(?:unrecognized (?:arguments|option)|(?:unknown|bad) (?:option|flag|argument)|unexpected argument):? ['"`]?(--?[\w-]+)"#
        );
        let refused = pattern!(r"(?i)connection refused|ECONNREFUSED|Is the server running");
        let denial = outcome.denial.clone();
        Ok(match ecosystems::missing(output) {
            Some(Missing::Package(name)) if let Some(folder) = home_of(session, &name)? => {
                Some(Self::OwnPackage(name, folder))
            }
            _ if denial.as_ref().is_some_and(|it| !it.network) => denial.map(Self::Denied),
            Some(Missing::Program(name)) => Some(Self::Program(name)),
            Some(Missing::Package(name)) => Some(Self::Package(name)),
            None => (denial.map(Self::Denied))
                .or_else(|| Some(Self::Flag(flag.captures(output)?[1].into())))
                .or_else(|| refused.is_match(output).then_some(Self::Server)),
        })
    }

    /// Whether no edit to the project's files or commands can mend it.
    pub fn is_outside_the_project(&self) -> bool {
        match self {
            Self::Beside(..) => true,
            Self::Denied(denial) => !denial.network,
            Self::Program(name) => !name.contains('/'),
            _ => false,
        }
    }

    /// Follows the command's name.
    pub fn cause(&self) -> String {
        text::line(&match self {
            Self::Beside(named, _) => format!("needs {named}, which is outside the repository"),
            Self::Denied(denial) => format!("was denied {}", denial.resource),
            Self::Program(name) => format!("finds no program `{name}`"),
            Self::Package(name) => format!("finds no package `{name}`"),
            Self::OwnPackage(name, _) => format!(
                "does not look for `{name}` in the worktree. In your shell it may come from an \
                 install that points at your checkout, which has no task's changes"
            ),
            Self::Flag(flag) => format!("has an option `{flag}` that its runner does not know"),
            Self::Server => "finds no server, as it has a network of its own".into(),
        })
    }

    pub fn fix(&self, session: &Session) -> Result<String> {
        let grant = |key: &str, path: &Path| {
            format!("add `{key} = [{}]` {YOURS}", toml::Value::from(&*path.to_string_lossy()))
        };
        Ok(text::line(&match self {
            Self::Beside(named, _) if !beside::fits(named) => {
                format!(
                    "depend on {named} by its absolute path or from a registry, as no link to it fits beside a worktree"
                )
            }
            Self::Beside(_, real) => grant("read", real),
            Self::Denied(Denial { resource, setting, .. }) => match setting {
                AllowedBy::Read => grant("read", Path::new(resource)),
                AllowedBy::Write => {
                    let mut above = Path::new(resource).ancestors();
                    grant("write", above.find(|it| it.exists()).unwrap_or(Path::new(resource)))
                }
                AllowedBy::Network => format!(
                    "fetch what it needs in `project.setup`, or add `network = true` {YOURS}"
                ),
                AllowedBy::Setup => by_setup(session, "fetch the dependencies")?,
            },
            Self::Program(name) => {
                match session.sandbox()?.find_program(name).filter(|_| !name.contains('/')) {
                    Some(found) => {
                        let real = found.canonicalize().unwrap_or(found);
                        grant("read", real.parent().unwrap_or(&real))
                    }
                    None if name.contains('/') => by_setup(session, &format!("make {name}"))?,
                    None => {
                        format!("put `{name}` on PATH, or {}", by_setup(session, "install it")?)
                    }
                }
            }
            Self::Package(name) => by_setup(session, &format!("install `{name}`"))?,
            Self::OwnPackage(_, folder) => format!(
                "name the folder in `test`, as with `PYTHONPATH={folder}`, or {}",
                by_setup(session, "install the project in the worktree, and use that in `test`")?
            ),
            Self::Flag(_) => format!(
                "correct the command, or {}",
                by_setup(session, "install the plugin that has it")?
            ),
            Self::Server => {
                "add `[services.NAME]` with `start` and `ready` commands to triumvir.toml, as docs/reference/projects.md shows".into()
            }
        }))
    }
}

/// With the line that `init` would write, where there is no setup command yet.
fn by_setup(session: &Session, what: &str) -> Result<String> {
    if session.project().setup.is_some() {
        return Ok(format!("have `setup` under [project] in triumvir.toml {what}"));
    }
    let (repo, start) = (session.repo()?, session.foundation());
    let read = |path: &str| repo.trees().read_text(&start, path).ok().flatten();
    let found = ecosystems::detect(&read, &repo.trees().files(&start)?);
    let line = |key, command: &str| format!("`{key} = {}`", toml::Value::from(command));
    let lines = match found.and_then(|it| it.setup.zip(it.test)) {
        Some((setup, test)) if Some(&test) == session.project().test.as_ref() => {
            line("setup", &setup)
        }
        Some((setup, test)) => format!("{} and {}", line("setup", &setup), line("test", &test)),
        None => line("setup", "COMMAND"),
    };
    Ok(format!("{what} with {lines} under [project] in triumvir.toml"))
}

/// The folder that holds the package's source, if the repository has it.
fn home_of(session: &Session, package: &str) -> Result<Option<String>> {
    let own = format!("/{}/__init__.py", package.replace('.', "/"));
    let files = session.repo()?.trees().files(&session.foundation())?;
    Ok(files.iter().find_map(|path| Some(format!("./{path}").strip_suffix(&own)?.to_owned())))
}
