//! The built-in agents, prebuilt by `cargo xtask plugins` so that installing needs no wasm target.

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

bundle!("echo", "implementer", "literal", "quality-reviewer", "spec-reviewer", "tester");
