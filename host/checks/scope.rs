//! Whether a change touches the paths to which a check or a review stage is limited.

use crate::{
    config::Globs,
    error::{Doing, Result},
    events::Skip,
    git::Repo,
    session::{Session, SessionSettings},
};

/// From one commit to another. A renamed file counts under both of its names.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub repo: &'a Repo,
    pub settings: &'a SessionSettings,
    pub base: &'a str,
    pub head: &'a str,
}

impl<'a> Change<'a> {
    pub fn new(session: &'a Session, base: &'a str, head: &'a str) -> Result<Self> {
        Ok(Self { repo: session.repo()?, settings: &session.settings, base, head })
    }

    /// Why the review stage is not for this change, if it is not.
    pub fn skips_stage(self, stage: &str) -> Result<Option<Skip>> {
        self.skips(self.settings.stage_paths.get(stage).map_or(&[], Vec::as_slice))
    }

    /// Why the check is not for this change, if it is not.
    pub fn skips_check(self, check: &str) -> Result<Option<Skip>> {
        self.skips(self.settings.check(check).map_or(&[], |check| &check.paths))
    }

    fn skips(self, paths: &[String]) -> Result<Option<Skip>> {
        if paths.is_empty() {
            return Ok(None);
        }
        // A plain name may be a folder's.
        let folders = paths.iter().filter(|glob| !glob.contains('*') && !glob.ends_with('/'));
        let globs = paths.iter().cloned().chain(folders.map(|name| format!("{name}/"))).collect();
        let globs = Globs::new(globs).doing("read `paths`")?;
        let changed = self.repo.diffs().paths(self.base, self.head)?;
        let counts = |path: &String| globs.matches(path) && !self.settings.project.is_record(path);
        Ok((!changed.iter().any(counts)).then(|| Skip { paths: paths.into() }))
    }
}
