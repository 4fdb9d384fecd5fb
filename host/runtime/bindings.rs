//! Generated bindings for `triumvir:agent@0.1.0`.

wasmtime::component::bindgen!({
    path: "wit/0.1.0",
    world: "agent",
    imports: { default: async | trappable },
    exports: { default: async },
});

pub use self::triumvir::agent::{
    briefing, broker, exec, field, history, http, knowledge, log, model, scheduler, types,
    workspace,
};
