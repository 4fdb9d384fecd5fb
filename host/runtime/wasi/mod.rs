//! WASI 0.2. Files and requests become the calls of `workspace` and `http`, so they meet the same
//! grants, and are logged and replayed in the same way. Nothing here touches a disk or a socket.

mod buffer;
mod context;
mod descriptor;
mod files;
mod http;

use wasmtime::component::ResourceTable;
use wasmtime_wasi::{
    WasiCtx, WasiCtxView, WasiView,
    p2::{bindings::filesystem, pipe::MemoryOutputPipe},
};

use super::{GuestState, Linker, Whole};

pub(super) const HANDLES: usize = 10_000;
/// Not `/`: Python looks for its modules in folders there, which a change could then supply.
const WORKTREE: &str = "/workspace";

/// One guest's share.
pub(super) struct Wasi {
    /// Made on first use, because the bundled agents import no WASI.
    context: Option<WasiCtx>,
    started: i64,
    output: MemoryOutputPipe,
    /// [`WORKTREE`], for a guest that may read.
    folder: Option<&'static str>,
    table: ResourceTable,
    held: buffer::Held,
    files: files::State,
    http: http::State,
}

impl Wasi {
    pub fn new(started: i64, output: MemoryOutputPipe, reads: bool) -> Self {
        let mut table = ResourceTable::new();
        table.set_max_capacity(HANDLES);
        let (context, held, files, http) = Default::default();
        Self {
            context,
            started,
            output,
            folder: reads.then_some(WORKTREE),
            table,
            held,
            files,
            http,
        }
    }

    /// The path and the contents of each file that has changed since this was last asked.
    pub fn unsaved(&mut self) -> Vec<(String, Vec<u8>)> {
        self.files.unsaved()
    }
}

pub(super) fn link(linker: &mut Linker) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    linker.allow_shadowing(true);
    filesystem::types::add_to_linker::<_, Whole>(linker, |guest| guest)?;
    filesystem::preopens::add_to_linker::<_, Whole>(linker, |guest| guest)?;
    http::link(linker)?;
    linker.allow_shadowing(false);
    Ok(())
}

impl WasiView for GuestState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let Wasi { context, started, output, folder, table, .. } = &mut self.wasi;
        let ctx = context.get_or_insert_with(|| context::context(*started, output, *folder));
        WasiCtxView { ctx, table }
    }
}
