//! Caps what one guest allocates, over all its memories and tables.

use wasmtime::ResourceLimiter;

pub(super) const TABLE_ELEMENTS: usize = 1_000_000;
/// Of instances, of tables and of memories. A Python component has 14 instances.
const PARTS: usize = 128;

pub(super) struct Limiter {
    memory_mb: u64,
    bytes: u64,
    elements: usize,
}

impl Limiter {
    pub fn new(memory_mb: u64) -> Self {
        Self { memory_mb, bytes: 0, elements: 0 }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Breach {
    #[error("it passed the memory limit of {0} MiB (limits.memory_mb)")]
    Memory(u64),
    #[error("it passed the limit of {TABLE_ELEMENTS} table elements")]
    Tables,
}

// A breach traps: a refused allocation would only reach the user as an unexplained abort.
impl ResourceLimiter for Limiter {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.bytes = self.bytes.saturating_add(to.saturating_sub(from) as u64);
        if self.bytes > crate::config::bytes(self.memory_mb) {
            return Err(Breach::Memory(self.memory_mb).into());
        }
        Ok(true)
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.elements = self.elements.saturating_add(to.saturating_sub(from));
        if self.elements > TABLE_ELEMENTS {
            return Err(Breach::Tables.into());
        }
        Ok(true)
    }

    fn instances(&self) -> usize {
        PARTS
    }

    fn tables(&self) -> usize {
        PARTS
    }

    fn memories(&self) -> usize {
        PARTS
    }
}
