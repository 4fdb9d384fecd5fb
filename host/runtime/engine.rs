//! The wasmtime engine, and the private cache of compiled components.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use rustix::process::{Resource, geteuid, getrlimit};
use wasmtime::component::{Component, HasSelf, Linker};

use super::{
    bindings::{Agent, AgentPre},
    guest::Inside,
};
use crate::{
    error::{Doing, Error, Result},
    files,
    registry::Plugin,
    text,
};

/// How often a computing guest lets other work run.
const TICK: Duration = Duration::from_millis(10);

pub struct Engine {
    engine: wasmtime::Engine,
    linker: Linker<Inside>,
    cache: PathBuf,
}

/// A component that is ready to be instantiated.
#[derive(Clone)]
pub struct Compiled(pub(super) AgentPre<Inside>);

impl Engine {
    /// `cache_dir` is the user's cache folder for Triumvir.
    pub fn new(cache_dir: &Path) -> Result<Self> {
        let mut config = wasmtime::Config::new();
        config.epoch_interruption(true);
        // Resume and replay need a guest to compute the same on every machine.
        config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
        if getrlimit(Resource::As).current.is_some() {
            // The usual 4 GiB of address space for each memory would not fit under `ulimit -v`.
            config
                .memory_reservation(0)
                .memory_guard_size(0)
                .memory_reservation_for_growth(16 << 20);
        }
        let engine = wasmtime::Engine::new(&config).doing("start the WebAssembly engine")?;

        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker).doing("link WASI")?;
        Agent::add_to_linker::<_, HasSelf<_>>(&mut linker, |inside| inside)
            .doing("link the host")?;

        let weak = engine.weak();
        let tick = move || {
            while weak.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                thread::sleep(TICK);
            }
        };
        thread::Builder::new().name("epoch".into()).spawn(tick).doing("start a thread")?;

        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let cache = cache_dir.join(format!("components-{:016x}", settings.finish()));
        Ok(Self { engine, linker, cache })
    }

    /// Compiles a plugin, or loads it from the cache, and checks its types against the WIT.
    pub fn load(&self, plugin: &Plugin) -> Result<Compiled> {
        let unfit = |cause: wasmtime::Error| {
            let (name, cause) = (&plugin.manifest.name, text::short(&format!("{cause:#}"), 600));
            Error::input(
                format!("plugin `{name}` is not a valid triumvir:agent@0.1.0 component: {cause}"),
                "build it again with `triumvir plugin build`, against unchanged WIT files",
            )
        };
        let path = self.cache.join(format!("{}.cwasm", plugin.digest));
        let component = match self.cached(&path) {
            Some(component) => component,
            None => {
                let component =
                    Component::from_binary(&self.engine, &plugin.bytes).map_err(unfit)?;
                let stored = component.serialize().doing("serialize a component");
                if let Err(error) = stored.and_then(|bytes| store(&path, &bytes)) {
                    tracing::warn!(%error, "the compiled component was not cached");
                }
                component
            }
        };
        self.linker.instantiate_pre(&component).and_then(AgentPre::new).map(Compiled).map_err(unfit)
    }

    #[allow(unsafe_code)]
    fn cached(&self, path: &Path) -> Option<Component> {
        let private = |path: &Path| {
            fs::symlink_metadata(path)
                .is_ok_and(|entry| entry.uid() == geteuid().as_raw() && entry.mode() & 0o022 == 0)
        };
        if !private(&self.cache) || !private(path) {
            return None;
        }
        // SAFETY: this runs the file's machine code. Only the user can write to the file and its
        // folder, no sandboxed command can, and `store` replaces files without changing them.
        unsafe { Component::deserialize_file(&self.engine, path) }.ok()
    }
}

fn store(path: &Path, bytes: &[u8]) -> Result<()> {
    files::write_private(path, bytes)?;
    fs::File::open(path).and_then(|file| file.sync_data()).doing("sync the cache")
}
