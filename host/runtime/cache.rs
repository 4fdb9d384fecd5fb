//! The private cache of compiled components.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::process::geteuid;
use wasmtime::{Engine, component::Component};

use crate::files;

pub(super) struct Cache {
    folder: PathBuf,
}

/// What this host's own compiler made of a component.
pub(super) enum Code {
    Cached(PathBuf),
    Fresh(Vec<u8>),
}

impl Cache {
    pub fn new(cache_dir: &Path, engine: &Engine) -> Self {
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        Self { folder: cache_dir.join(format!("components-{:016x}", settings.finish())) }
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.folder.join(format!("{digest}.cwasm"))
    }

    /// The component's code, if it is here and nobody but the user can have written it.
    pub fn find(&self, digest: &str) -> Option<Code> {
        let private = |path: &Path| {
            fs::symlink_metadata(path)
                .is_ok_and(|entry| entry.uid() == geteuid().as_raw() && entry.mode() & 0o022 == 0)
        };
        Some(self.path(digest)).filter(|it| private(&self.folder) && private(it)).map(Code::Cached)
    }

    /// `code` is all that the compiler made of the component, in a run that it finished.
    pub fn keep(&self, digest: &str, code: Vec<u8>) -> Code {
        if let Err(error) = files::keep_private(&self.path(digest), &code) {
            tracing::warn!(%error, "the compiled component was not cached");
        }
        Code::Fresh(code)
    }
}

impl Code {
    pub fn of(component: &Component) -> wasmtime::Result<Self> {
        component.serialize().map(Self::Fresh)
    }

    #[allow(unsafe_code)]
    pub fn load(&self, engine: &Engine) -> wasmtime::Result<Component> {
        match self {
            // SAFETY: this runs the file's machine code. Only the user can write to the file and
            // its folder, no sandboxed command can, and the cache replaces files without changing them.
            Self::Cached(path) => unsafe { Component::deserialize_file(engine, path) },
            // SAFETY: wasmtime made these bytes, here or in a copy of this program that piped them here.
            Self::Fresh(code) => unsafe { Component::deserialize(engine, code) },
        }
    }
}
