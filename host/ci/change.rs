//! The change under review, and what the host makes of it without running any of it.

use jiff::{Timestamp, tz::TimeZone};

use super::gate::{
    Source, Terms, Verdict,
    waiver::{self, Waivers},
};
use crate::{
    checks::protected,
    context::{HostContext, range_end},
    ecosystems::FileChange,
    error::{Error, Result},
    events::Finding,
    files,
};

pub struct Change<'a> {
    pub(super) host: &'a HostContext,
    pub(super) base: String,
    pub(super) merge_base: String,
    pub(super) head: String,
    pub(super) edits: Vec<FileChange>,
}

impl<'a> Change<'a> {
    /// The host must have been opened at the change's base.
    pub fn new(host: &'a HostContext, head: &str) -> Result<Self> {
        let repo = host.repo()?;
        let base = host.trusted.clone().ok_or_else(|| Error::unexpected("there is no base"))?;
        let head = range_end(repo, head)?;
        let merge_base = repo.history().merge_base(&base, &head)?.ok_or_else(|| {
            let message = "the base and the head have no common commit in this clone";
            match repo.common_dir().join("shallow").exists() {
                true => Error::input(
                    format!("{message}, which is shallow"),
                    format!("run `git fetch --unshallow origin {base} {head}`"),
                ),
                false => Error::input(message, "name the branch that the change started from"),
            }
        })?;
        let edits = repo.diffs().lines(&merge_base, &head)?;
        Ok(Self { host, base, merge_base, head, edits })
    }

    pub(super) fn files(&self) -> Vec<String> {
        self.edits.iter().map(|edit| edit.path.clone()).collect()
    }

    /// On the files that decide how changes are judged. A change to the waivers alone hides from
    /// nobody who merges it, and must pass if there is to be any waiver.
    pub(super) fn findings(&self) -> Vec<Finding> {
        let mut findings = protected::findings(&self.host.config.project, None, &self.edits);
        let objection = match self.edits.len() {
            _ if !self.edits_waivers() => None,
            1 => self.waivers_at(&self.head).notes.into_iter().next(),
            _ => Some("waivers count once they are in the base; propose them on their own".into()),
        };
        findings.extend(objection.map(|message| Finding {
            file: Some(waiver::FILE.into()),
            ..Finding::new(Finding::CRITICAL, "waivers", message)
        }));
        findings
    }

    fn edits_waivers(&self) -> bool {
        self.edits.iter().any(|edit| edit.path == waiver::FILE && !edit.deleted)
    }

    /// Those in the base.
    pub fn waivers(&self) -> Waivers {
        let mut waivers = self.waivers_at(&self.base);
        let note =
            || format!("This change edits {}, which will hold for later ones.", waiver::FILE);
        waivers.notes.extend(self.edits_waivers().then(note));
        waivers
    }

    fn waivers_at(&self, commit: &str) -> Waivers {
        let text = self.host.repo().and_then(|repo| repo.trees().read_text(commit, waiver::FILE));
        let text = text.map(|it| it.unwrap_or_default().trim_start_matches('\u{feff}').to_owned());
        Waivers::from_file(text.map_err(|error| error.to_string()))
    }

    pub fn judge(&self, found: Verdict, fail_on: Option<u8>, waivers: Waivers) -> Result<Verdict> {
        let trees = self.host.repo()?.trees();
        // An agent may name any path. A file that is too large counts by its diff.
        let read = |path: &str| {
            trees.read_file(&self.head, path, files::MAX_BYTES).ok().flatten().unwrap_or_default()
        };
        let today = Timestamp::now().to_zoned(TimeZone::UTC).date();
        let source = Source { edits: &self.edits, read: &read };
        Ok(found.judged(&source, Terms { fail_on, waivers, today }))
    }
}
