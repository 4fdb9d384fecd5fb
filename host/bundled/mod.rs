//! The built-in agents, prebuilt by `cargo xtask plugins` so that installing needs no wasm target.

/// The workflow that `triumvir research` runs.
pub const RESEARCH: &str = include_str!("research.toml");

macro_rules! bundle {
    ($($name:literal),*) => {
        pub const NAMES: &[&str] = &[$($name),*];

        /// The component of a built-in agent, with its manifest embedded.
        pub fn find(name: &str) -> Option<&'static [u8]> {
            match name {
                $($name => Some(include_bytes!(concat!($name, ".wasm"))),)*
                _ => None,
            }
        }
    };
}

bundle!(
    "ask",
    "builder",
    "combined-reviewer",
    "echo",
    "external",
    "extract",
    "formalize",
    "implementer",
    "judge",
    "literal",
    "meta",
    "planner",
    "quality-reviewer",
    "search",
    "spec-reviewer",
    "synthesize",
    "tester",
    "validate",
    "warden"
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry::Plugin;

    #[test]
    fn each_passes_the_checks_that_an_installed_plugin_must() {
        for name in NAMES {
            let manifest = Plugin::parse(
                crate::capabilities::imports().catalog,
                name,
                find(name).unwrap().into(),
            )
            .unwrap()
            .manifest;
            assert_eq!(manifest.name, *name);
            assert_eq!(manifest.version, env!("CARGO_PKG_VERSION"), "{name}");
        }
        assert_eq!(find("probe"), None);
    }
}
