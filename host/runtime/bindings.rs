//! Generated bindings for `triumvir:agent@0.1.0`.

wasmtime::component::bindgen!({
    path: "wit/0.1.0",
    world: "agent",
    imports: { default: async | trappable },
    exports: { default: async },
});

pub use triumvir::agent::{briefing, exec, history, http, log, model, types, workspace};
