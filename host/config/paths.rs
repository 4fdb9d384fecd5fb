//! `paths`: the part of the repository that a check or a review stage is for.

use serde::Deserialize;

use super::Globs;

/// With no globs, it is all of the repository.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Paths(pub(super) Vec<String>);

impl TryFrom<Vec<String>> for Paths {
    type Error = String;

    /// A glob that can match nothing would turn its check off.
    fn try_from(globs: Vec<String>) -> Result<Self, String> {
        let is_odd = |glob: &&String| {
            glob.starts_with(['!', '/'])
                || glob.trim_matches(['.', '/', ' ']).is_empty()
                || glob.split('/').any(|part| part == "..")
        };
        match globs.iter().find(is_odd) {
            Some(glob) => Err(format!(
                "{glob:?} can match no file; list what is to be looked at, from the repository's \
                 root, such as \"src/\" or \"**/*.sql\""
            )),
            None => Globs::new(globs.clone()).map(|_| Self(globs)),
        }
    }
}
