//! What a capability needs to offer its interface to guests.

use wasmtime::component::HasSelf;

use super::{bindings::types, state::GuestState};
use crate::registry::Catalog;

pub type Linker = wasmtime::component::Linker<GuestState>;
/// The part of the store's data that an interface is given.
pub type Whole = HasSelf<GuestState>;
/// The outer error traps the guest, and the inner one is its to handle.
pub type Fallible<T> = wasmtime::Result<Result<T, types::Error>>;

/// All that guests may import.
#[derive(Clone, Copy)]
pub struct Imports {
    pub catalog: Catalog,
    pub link: fn(&mut Linker) -> wasmtime::Result<()>,
}

/// Makes a call, and maps the one kind of answer that it can have.
macro_rules! ask {
    ($state:ident, $call:expr, $answer:pat => $value:expr) => {
        match $state.ask($call).await {
            $answer => Ok(Ok($value)),
            $crate::events::Answer::Fault(fault) => Ok(Err(fault.into())),
            _ => wasmtime::bail!("the recorded answer does not fit its call"),
        }
    };
}
pub(crate) use ask;

impl types::Host for GuestState {}
