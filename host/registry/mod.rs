//! Plugins: manifests, installation, the lock file, consent and signatures.

mod manifest;

pub use manifest::{Capabilities, Manifest};
