//! Which files an agent may read and write: its grant, under its role's ceiling.

use crate::{
    config::{Globs, Project},
    error::{Doing, Result},
    events::{Denial, Fault, Grant, Role, Writes},
    git, text,
};

/// With the worktree's own path before it, a path must still fit what git and the system can open.
const LONGEST_PATH: usize = 1024;
const LONGEST_NAME: usize = 255;

pub struct Scope {
    plugin: String,
    role: Role,
    read: Globs,
    write: Globs,
    project: Project,
    /// The keys under which the user gives less than the manifest asks for.
    withheld: Vec<String>,
    /// What it would read otherwise.
    asked: Globs,
}

impl Scope {
    pub fn new(plugin: &str, role: Role, grant: &Grant, project: &Project) -> Result<Self> {
        let globs = |patterns: &[String]| Globs::new(patterns.to_vec()).doing("compile a grant");
        let (read, write) = (globs(grant.list(Grant::READ))?, globs(grant.list(Grant::WRITE))?);
        Ok(Self {
            plugin: plugin.into(),
            role,
            read,
            write,
            project: project.clone(),
            withheld: Vec::new(),
            asked: Globs::built_in(&[]),
        })
    }

    /// For a plugin that `asks` for more than it is `allowed`.
    pub fn restricted(self, asks: &Grant, allowed: &Grant) -> Result<Self> {
        let withheld = asks.beyond(allowed);
        if withheld.is_empty() {
            return Ok(self);
        }
        let asked = Globs::new(asks.list(Grant::READ).into()).doing("compile a grant")?;
        Ok(Self { withheld, asked, ..self })
    }

    /// Says which files of a change only the user's restriction keeps from it.
    pub fn hides(&self, changed: impl FnOnce() -> Result<Vec<String>>) -> Result<Option<Denial>> {
        let Some(setting) = self.lifting(Grant::READ) else { return Ok(None) };
        let mut hidden = changed()?;
        hidden.retain(|path| self.asked.matches(path) && !self.may_read(path));
        let resource = || format!("a part of the change, {}", text::some(&hidden));
        Ok((!hidden.is_empty()).then(|| self.deny(resource(), setting)))
    }

    /// How the user would give back this capability, if they withhold any of it.
    pub fn lifting(&self, capability: &str) -> Option<String> {
        let command = || format!("`triumvir plugin restrict {} --reset`", self.plugin);
        let words = || format!("you have restricted `{capability}`; {} lifts that", command());
        self.withheld.iter().any(|key| key == capability).then(words)
    }

    pub fn deny(&self, resource: impl AsRef<str>, setting: impl Into<String>) -> Denial {
        let resource = text::short(resource.as_ref(), 300);
        Denial { plugin: self.plugin.clone(), resource, setting: setting.into() }
    }

    /// The denial of something that the plugin's manifest does not ask for, or the user withholds.
    pub fn unasked(&self, resource: impl AsRef<str>, capability: &str) -> Denial {
        let asking = || format!("`capabilities.{capability}` in its manifest would allow it");
        self.deny(resource, self.lifting(capability).unwrap_or_else(asking))
    }

    pub fn reads_anything(&self) -> bool {
        !self.read.patterns().is_empty()
    }

    pub fn may_read(&self, path: &str) -> bool {
        self.read.matches(path)
    }

    pub fn check_read(&self, path: &str) -> Result<(), Denial> {
        if self.may_read(path) {
            Ok(())
        } else {
            Err(self.unasked(format!("reading `{path}`"), Grant::READ))
        }
    }

    pub fn check_write(&self, path: &str) -> Result<(), Denial> {
        let resource = || format!("writing `{path}`");
        let why = match self.role.writes() {
            Writes::Nothing => format!("no setting lets the {} role change the tree", self.role),
            _ if self.project.is_record(path) => "only the host writes journals and stats".into(),
            Writes::Tests if !self.project.test_paths.matches(path) => {
                "a tester writes only what `project.test_paths` names".into()
            }
            _ if self.write.matches(path) => return Ok(()),
            _ if self.write.patterns().is_empty() && self.lifting(Grant::WRITE).is_none() => {
                "that takes `capabilities.write` in its manifest, and an iteration (--iter)".into()
            }
            _ => return Err(self.unasked(resource(), Grant::WRITE)),
        };
        Err(self.deny(resource(), why))
    }

    /// A guest's path in its simplest spelling. The root is the empty one.
    pub fn normalize(&self, path: &str) -> Result<String, Fault> {
        if path.len() > LONGEST_PATH || path.split('/').any(|name| name.len() > LONGEST_NAME) {
            return Err(Fault::Limit(format!(
                "a path may have {LONGEST_PATH} bytes, and a name in it {LONGEST_NAME}"
            )));
        }
        if path.contains('\0') {
            return Err(Fault::Invalid("the path holds a NUL".into()));
        }
        let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if path.starts_with('/') || parts.contains(&"..") {
            return Err(self.outside(path));
        }
        if git::names_git(path) {
            return Err(Fault::Denied(self.deny(format!("`{path}`"), "no setting opens .git")));
        }
        Ok(parts.join("/"))
    }

    pub fn outside(&self, path: &str) -> Fault {
        let why = "paths are relative to the worktree, and no setting lets one leave it";
        Fault::Denied(self.deny(format!("`{path}`"), why))
    }
}
