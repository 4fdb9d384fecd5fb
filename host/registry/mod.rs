//! Plugins: manifests, installation, the lock file, consent and signatures.

mod capabilities;
mod catalog;
mod component;
mod consent;
mod fetch;
mod globs;
mod installer;
mod lock;
mod manifest;
mod oci;
mod permissions;
mod plugin;
mod restriction;
mod signature;
mod source;
mod store;
mod text;
mod vet;
mod wit;

pub use capabilities::Capabilities;
pub use catalog::{Barred, Catalog, Descriptor, Request, Shows, Terms};
pub use fetch::Fetcher;
pub use installer::{Expected, Installer, Proposal};
pub use lock::{LOCK_FILE, Pin};
pub use manifest::{Manifest, check_name};
pub use oci::Kept;
pub use permissions::Permission;
pub use plugin::{MAX_PLUGIN_BYTES, Plugin};
pub use restriction::Restriction;
pub use signature::SigningKey;
pub use source::{Reference, Source};
pub use store::Registry;
pub use text::from_toml;
pub(crate) use wit::with_wit_folder;
pub use wit::{WIT_FILES, WIT_VERSION};
