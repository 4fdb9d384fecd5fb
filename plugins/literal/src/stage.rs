//! Changes held in memory until all of a task's blocks are known to apply.
//!
//! Errors here and in the modules that stage blocks complete the sentence "The block …".

use std::collections::BTreeMap;

use triumvir_sdk::{Error, Host};

pub struct Stage<'a, H> {
    host: &'a H,
    files: BTreeMap<String, Versions>,
    pub concerns: Vec<String>,
}

/// `None` is a file that does not exist.
struct Versions {
    before: Option<String>,
    after: Option<String>,
}

impl<'a, H: Host> Stage<'a, H> {
    pub fn new(host: &'a H) -> Self {
        Self { host, files: BTreeMap::new(), concerns: Vec::new() }
    }

    /// The file's text as staged so far, to read or to change.
    pub fn file(&mut self, path: &str) -> Result<&mut Option<String>, String> {
        let versions = match self.files.remove(path) {
            Some(versions) => versions,
            None => {
                let before = self.load(path)?;
                Versions { after: before.clone(), before }
            }
        };
        Ok(&mut self.files.entry(path.to_owned()).or_insert(versions).after)
    }

    fn load(&self, path: &str) -> Result<Option<String>, String> {
        match self.host.read(path).map(String::from_utf8) {
            Ok(Ok(text)) => Ok(Some(text)),
            Ok(Err(_)) => Err(format!("names `{path}`, which is not UTF-8 text")),
            Err(Error::NotFound(_)) => Ok(None),
            Err(error) => Err(format!("names `{path}`, which cannot be read: {}", error.message())),
        }
    }

    /// Takes a file away, and gives its text.
    pub fn remove(&mut self, path: &str) -> Result<String, String> {
        self.file(path)?.take().ok_or_else(|| format!("names `{path}`, which does not exist"))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn removes(&self, path: &str) -> bool {
        self.files.get(path).is_some_and(|versions| versions.after.is_none())
    }

    pub fn require_work(&self) -> Result<(), String> {
        if self.files.is_empty() {
            return Err("The task holds no diff and no whole file to apply.".to_owned());
        }
        Ok(())
    }

    /// Writes everything and says what changed, or writes nothing and says why. The outer error
    /// is a failure to put back what was already written.
    pub fn commit(&self) -> Result<Result<String, String>, Error> {
        let changed: Vec<_> = self.files.iter().filter(|(_, v)| v.before != v.after).collect();
        let mut done = Vec::new();
        for (index, (path, versions)) in changed.iter().enumerate() {
            if let Err(error) = self.put(path, versions.after.as_deref()) {
                for (path, versions) in &changed[..index] {
                    self.put(path, versions.before.as_deref())?;
                }
                return Ok(Err(error.into()));
            }
            done.push(match versions {
                Versions { before: None, .. } => format!("created {path}"),
                Versions { after: None, .. } => format!("deleted {path}"),
                Versions { .. } => format!("changed {path}"),
            });
        }
        if done.is_empty() {
            return Ok(Ok("The files already hold what the task spells out.".to_owned()));
        }
        Ok(Ok(format!("Applied the task as written: {}.", done.join(", "))))
    }

    fn put(&self, path: &str, text: Option<&str>) -> Result<(), Error> {
        match text {
            Some(text) => self.host.write(path, text.as_bytes()),
            None => self.host.remove(path),
        }
    }
}
