//! The versions of `triumvir:agent` that this host speaks: 0.1.0 up to its own.
//!
//! Only the newest is bound, and wasmtime's linker resolves older imports to it. So a release may
//! add functions and interfaces, in a new folder of `wit/`, and may change nothing.

#[cfg(test)]
mod tests;

use semver::Version;

use super::text::printable;
use crate::error::{Error, Result};

/// Calls a macro with the newest folder of `wit/`. All else in the host follows this one literal.
macro_rules! with_wit_folder {
    ($then:ident) => {
        $then! { "wit/0.1.1" }
    };
}
pub(crate) use with_wit_folder;

macro_rules! constants {
    ($folder:literal) => {
        /// The newest version that this host speaks.
        pub const WIT_VERSION: &str = $folder.split_at("wit/".len()).1;
        /// The name and text of each of its files.
        pub const WIT_FILES: &[(&str, &str)] = &[
            ("capabilities.wit", include_str!(concat!("../../", $folder, "/capabilities.wit"))),
            ("team.wit", include_str!(concat!("../../", $folder, "/team.wit"))),
            ("types.wit", include_str!(concat!("../../", $folder, "/types.wit"))),
            ("world.wit", include_str!(concat!("../../", $folder, "/world.wit"))),
        ];
    };
}
with_wit_folder!(constants);

const OLDEST: Version = Version::new(0, 1, 0);

/// Fails unless a host whose newest version is `host` can run a plugin that was built for `version`.
pub(super) fn check_version(label: &str, version: &str, host: &str) -> Result<()> {
    let released =
        |it| Version::parse(it).ok().filter(|it| it.pre.is_empty() && it.build.is_empty());
    if released(version).zip(released(host)).is_some_and(|(it, own)| (OLDEST..=own).contains(&it)) {
        return Ok(());
    }
    let version = printable(version);
    Err(Error::input(
        format!(
            "plugin {label} was built for triumvir:agent {version}, and this Triumvir speaks {host}"
        ),
        format!(
            "install a build of the plugin for {host} (`triumvir plugin update`), \
             or a Triumvir that speaks {version}"
        ),
    ))
}
