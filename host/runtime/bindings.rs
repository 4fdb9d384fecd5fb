//! Generated bindings for the newest version of `triumvir:agent`.

macro_rules! bind {
    ($folder:tt) => {
        wasmtime::component::bindgen!({
            path: $folder,
            world: "agent",
            imports: { default: async | trappable },
            exports: { default: async },
        });
    };
}
crate::registry::with_wit_folder!(bind);

pub use self::triumvir::agent::{self as wit, types};
