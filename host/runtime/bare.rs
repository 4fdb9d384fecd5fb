//! The least that wasmtime can do for `echo`: no limits, grants, clock, log or suspension.

use std::time::{Duration, Instant};

use wasmtime::{
    Config, Engine, Store,
    component::{Component, Linker},
    ensure,
};

use super::{bindings::types, convert, engine};
use crate::events::Carrier;

/// Times `count` fresh instances, each of which must answer with `task`.
pub fn time(
    echo: &[u8],
    carrier: &Carrier,
    task: &str,
    count: usize,
) -> wasmtime::Result<Duration> {
    let engine = Engine::new(Config::new().allocation_strategy(engine::pool()))?;
    let (component, text) = (Component::from_binary(&engine, echo)?, task.to_owned());
    let mut linker = Linker::new(&engine);
    linker.define_unknown_imports_as_traps(&component)?;
    let read = move |_: wasmtime::StoreContextMut<()>, (_,): (String,)| {
        Ok((Ok::<_, types::Error>(text.clone()),))
    };
    let outline = component.component_type();
    let briefing = outline.imports(&engine).find(|it| it.0.starts_with("triumvir:agent/briefing@"));
    linker
        .allow_shadowing(true)
        .instance(briefing.map_or("", |it| it.0))?
        .func_wrap("read", read)?;
    let (ready, carrier) = (linker.instantiate_pre(&component)?, convert::carrier(carrier));

    let began = Instant::now();
    for _ in 0..count {
        let mut store = Store::new(&engine, ());
        let instance = ready.instantiate(&mut store)?;
        let run =
            instance.get_typed_func::<_, (Result<types::Report, String>,)>(&mut store, "run")?;
        let (report,) = run.call(&mut store, (&carrier,))?;
        ensure!(report.is_ok_and(|report| report.summary == task), "it did not echo its task");
    }
    Ok(began.elapsed())
}
