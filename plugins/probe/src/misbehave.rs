//! The steps that press against the host's limits.

use std::hint::black_box;

use triumvir_sdk::{
    Command, Error,
    bindings::triumvir::agent::{exec, log, model::Conversation, workspace},
};

use crate::script::{Arguments, Fault};

pub fn step(name: &str, arguments: &mut Arguments) -> Result<String, Fault> {
    match name {
        "spin" => loop {
            black_box(());
        },
        "recurse" => Ok(recurse(0).to_string()),
        "grow-memory" => grow_memory(arguments.number()?),
        "leak-conversations" => {
            repeat(arguments.number()?, |_| Conversation::open("leak", &[]).map(std::mem::forget))
        }
        "flood-log" => {
            let (count, note) = (arguments.number()?, "x".repeat(arguments.number()?));
            repeat(count, |_| {
                log::note(&note);
                Ok(())
            })
        }
        "fill-disk" => {
            let (folder, count) = (arguments.word()?, arguments.number()?);
            let contents = vec![b'x'; arguments.number()?];
            repeat(count, |index| workspace::write(&format!("{folder}/{index}"), &contents))
        }
        "huge-argument" => {
            let huge = "x".repeat(arguments.number()?);
            match arguments.optional().as_deref() {
                None | Some("write") => workspace::write("huge", huge.as_bytes())?,
                Some("read") => drop(workspace::read(&huge)?),
                Some("note") => log::note(&huge),
                Some("open") => drop(Conversation::open(&huge, &[])?),
                Some("exec") => {
                    exec::run(&Command { script: huge, stdin: None, timeout_seconds: None })?;
                }
                Some(_) => return Err(Fault::bad_step("no such call")),
            }
            Ok(String::new())
        }
        _ => std::process::abort(),
    }
}

fn repeat(count: u32, call: impl Fn(u32) -> Result<(), Error>) -> Result<String, Fault> {
    for index in 0..count {
        call(index).map_err(|error| Fault {
            case: error.case(),
            message: format!("{} (after {index})", error.message()),
        })?;
    }
    Ok(count.to_string())
}

fn grow_memory(mebibytes: u32) -> Result<String, Fault> {
    let mut held = Vec::new();
    for reached in 0..mebibytes {
        let mut chunk = Vec::<u8>::new();
        if chunk.try_reserve_exact(1 << 20).is_err() {
            drop(held);
            return Err(Fault { case: "refused", message: format!("after {reached} MiB") });
        }
        chunk.resize(1 << 20, 1);
        held.push(black_box(chunk));
    }
    Ok(mebibytes.to_string())
}

/// Keeps nothing in linear memory, so that it is the engine's call stack that runs out.
#[inline(never)]
fn recurse(depth: u32) -> u32 {
    if depth == u32::MAX { 0 } else { recurse(depth + 1).rotate_left(depth) ^ depth }
}
