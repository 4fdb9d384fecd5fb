//! Loads components, and finds each guest its memory.
//!
//! A few guests at a time get theirs from a pool, which wipes it instead of mapping it anew. All
//! others, and components of an unusual shape, get it from the system. The limits are the same.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::{Config, Enabled, PoolingAllocationConfig, component::Component};

use super::{
    bindings::{AgentPre, types},
    cache::{Cache, Code},
    compiler::{self, Compiler},
    imports::{Imports, Linker, Whole},
    limiter::TABLE_ELEMENTS,
    state::GuestState,
};
use crate::{
    config::Limits,
    error::{Doing, Error, Result},
    registry::Plugin,
    sandbox::Allowance,
    text,
};

/// How often a computing guest lets other work run.
const TICK: Duration = Duration::from_millis(10);
/// Linux allows a process 65,530 mappings. A guest takes seven if it maps its initial data, and
/// four if it copies them, as it does in a larger crowd than this.
const CROWD: usize = 5_000;
const POOLED_GUESTS: u32 = 16;
/// The most of each that a pooled component has. One in Python has 14 instances and 2 tables.
const POOLED_INSTANCES: u32 = 32;
const POOLED_TABLES: u32 = 4;
const KEPT_BYTES: usize = 2 << 20;

pub struct Engine {
    allocators: Arc<Allocators>,
    cache: Cache,
    compiler: Compiler,
    /// By digest.
    loaded: Mutex<HashMap<String, Compiled>>,
}

struct Allocators {
    settings: Config,
    imports: Imports,
    /// Absent where its address space is not to be had.
    pool: Option<Allocator>,
    free: Arc<Semaphore>,
    system: OnceLock<Allocator>,
}

struct Allocator {
    engine: wasmtime::Engine,
    imports: Imports,
    /// For components that import no WASI, and for those that do. Each is made on first use.
    linkers: [OnceLock<Linker>; 2],
}

/// A component that is ready to be instantiated.
#[derive(Clone)]
pub struct Compiled(Arc<Linked>);

struct Linked {
    allocators: Arc<Allocators>,
    first: AgentPre<GuestState>,
    is_pooled: bool,
    /// For a pooled component, when the pool is taken.
    overflow: OnceLock<AgentPre<GuestState>>,
}

impl Engine {
    /// An engine for this many guests at once. `cache_dir` is the user's cache folder for Triumvir.
    pub fn new(imports: Imports, cache_dir: &Path, guests: usize, limits: &Limits) -> Result<Self> {
        let allowed = Allowance { seconds: limits.compile_seconds, megabytes: limits.compile_mb };
        let compiler = Compiler { maps_data: guests <= CROWD, allowed };
        let settings = compiler::settings(compiler.maps_data);
        let pooled = || Allocator::new(settings.clone().allocation_strategy(pool()), imports).ok();
        let allocators = Arc::new(Allocators {
            pool: (!compiler::is_cramped()).then(pooled).flatten(),
            settings,
            imports,
            free: Arc::new(Semaphore::new(POOLED_GUESTS as usize)),
            system: OnceLock::new(),
        });
        let engine = &allocators.first().doing("start the WebAssembly engine")?.engine;
        let (cache, weak) = (Cache::new(cache_dir, engine), Arc::downgrade(&allocators));
        let tick = move || {
            while weak.upgrade().map(|allocators| allocators.tick()).is_some() {
                thread::sleep(TICK);
            }
        };
        thread::Builder::new().name("epoch".into()).spawn(tick).doing("start a thread")?;
        Ok(Self { allocators, cache, compiler, loaded: Mutex::default() })
    }

    /// Compiles a plugin, or loads it from the cache, and checks its types against the WIT.
    pub fn load(&self, plugin: &Plugin) -> Result<Compiled> {
        let mut loaded = self.loaded.lock();
        if let Some(compiled) = loaded.get(&plugin.digest) {
            return Ok(compiled.clone());
        }
        let linked = match self.cache.find(&plugin.digest).and_then(|code| self.link(&code).ok()) {
            Some(cached) => Ok(cached),
            None => {
                let code = self.compiler.compile(plugin)?;
                code.and_then(|code| self.link(&self.cache.keep(&plugin.digest, code)))
            }
        };
        let compiled = linked.map_err(|cause| {
            let (name, cause) = (&plugin.manifest.name, text::short(&format!("{cause:#}"), 600));
            let package = format!("triumvir:agent@{}", plugin.wit_version());
            Error::input(
                format!("plugin `{name}` is not a valid {package} component: {cause}"),
                "build it again with `triumvir plugin build`, against unchanged WIT files",
            )
        })?;
        loaded.insert(plugin.digest.clone(), compiled.clone());
        Ok(compiled)
    }

    fn link(&self, code: &Code) -> wasmtime::Result<Compiled> {
        let allocators = Arc::clone(&self.allocators);
        let pooled = allocators.pool.as_ref().and_then(|pool| pool.link(code).ok());
        let is_pooled = pooled.is_some();
        let first = pooled.map_or_else(|| allocators.system()?.link(code), Ok)?;
        Ok(Compiled(Arc::new(Linked { allocators, first, is_pooled, overflow: OnceLock::new() })))
    }
}

impl Compiled {
    /// What to instantiate, and its place in the pool, which must outlast the instance.
    pub(super) fn place(
        &self,
    ) -> wasmtime::Result<(&AgentPre<GuestState>, Option<OwnedSemaphorePermit>)> {
        let Linked { allocators, first, is_pooled, overflow } = &*self.0;
        if !is_pooled {
            return Ok((first, None));
        }
        if let Ok(permit) = Arc::clone(&allocators.free).try_acquire_owned() {
            return Ok((first, Some(permit)));
        }
        let link = || allocators.system()?.link(&Code::of(first.instance_pre().component())?);
        Ok((once(overflow, link)?, None))
    }
}

impl Allocators {
    fn first(&self) -> wasmtime::Result<&Allocator> {
        self.pool.as_ref().map_or_else(|| self.system(), Ok)
    }

    fn system(&self) -> wasmtime::Result<&Allocator> {
        once(&self.system, || Allocator::new(&self.settings, self.imports))
    }

    fn tick(&self) {
        self.pool.iter().chain(self.system.get()).for_each(|it| it.engine.increment_epoch());
    }
}

impl Allocator {
    fn new(settings: &Config, imports: Imports) -> wasmtime::Result<Self> {
        Ok(Self { engine: wasmtime::Engine::new(settings)?, imports, linkers: Default::default() })
    }

    fn link(&self, code: &Code) -> wasmtime::Result<AgentPre<GuestState>> {
        let component = code.load(&self.engine)?;
        let wasi = imports_wasi(&component);
        let linker = once(&self.linkers[usize::from(wasi)], || {
            let mut linker = Linker::new(&self.engine);
            if wasi {
                super::wasi::link(&mut linker)?;
            }
            types::add_to_linker::<_, Whole>(&mut linker, |guest| guest)?;
            (self.imports.link)(&mut linker)?;
            Ok(linker)
        })?;
        AgentPre::new(linker.instantiate_pre(&component)?)
    }
}

fn imports_wasi(component: &Component) -> bool {
    component.component_type().imports(component.engine()).any(|it| it.0.starts_with("wasi:"))
}

fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> wasmtime::Result<T>) -> wasmtime::Result<&T> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

/// Every guest's share is set aside, so none can take another's.
pub(super) fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(POOLED_GUESTS).total_stacks(POOLED_GUESTS);
    pool.max_memories_per_component(1).total_memories(POOLED_GUESTS);
    pool.max_core_instances_per_component(POOLED_INSTANCES);
    pool.total_core_instances(POOLED_INSTANCES * POOLED_GUESTS);
    pool.max_tables_per_component(POOLED_TABLES).total_tables(POOLED_TABLES * POOLED_GUESTS);
    pool.table_elements(TABLE_ELEMENTS);
    pool.linear_memory_keep_resident(KEPT_BYTES).table_keep_resident(KEPT_BYTES >> 4);
    pool.pagemap_scan(Enabled::Auto);
    pool
}
