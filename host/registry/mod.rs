//! Plugins: manifests, installation, the lock file, consent and signatures.

mod component;
mod lock;
mod manifest;
mod plugin;
mod store;
mod text;

pub use manifest::{Capabilities, Manifest};
pub use plugin::Plugin;
pub use store::Registry;
