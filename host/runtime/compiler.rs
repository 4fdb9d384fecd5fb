//! Turns a component into machine code. A stranger's is compiled in a process with limits.

use rustix::process::{Resource, getrlimit};
use wasmtime::{Config, Engine, OutOfMemory};

use crate::{
    bundled,
    error::{Error, Result},
    registry::Plugin,
    sandbox::{self, Allowance, Chore, Unfinished},
};

/// Its input is whether guests map their data, as one byte, and then the component. Its output is
/// the code or an error's text, and then one byte that says which.
const COMPILER: Chore = Chore { name: "triumvir-compiler", is_sealed: false };

/// All that shapes the code, and so must be the same where it is made and where it runs.
pub(super) fn settings(maps_data: bool) -> Config {
    let mut settings = Config::new();
    settings.epoch_interruption(true);
    // Resume and replay need a guest to compute the same on every machine.
    settings.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    settings.memory_init_cow(maps_data);
    if is_cramped() {
        settings.memory_reservation(0).memory_guard_size(0);
        settings.memory_reservation_for_growth(16 << 20);
    }
    settings
}

/// The usual 4 GiB of address space for each memory would not fit under `ulimit -v`.
pub(super) fn is_cramped() -> bool {
    getrlimit(Resource::As).current.is_some()
}

pub(super) struct Compiler {
    pub maps_data: bool,
    pub allowed: Allowance,
}

impl Compiler {
    /// The inner error says what is wrong with the component.
    pub fn compile(&self, plugin: &Plugin) -> Result<wasmtime::Result<Vec<u8>>> {
        let (name, Allowance { seconds, megabytes }) = (&plugin.manifest.name, self.allowed);
        // A program that embeds the library and never calls `init` has no second copy to ask.
        if bundled::find(name) == Some(&plugin.bytes) || !sandbox::can_run_this_program() {
            return Ok(precompile(self.maps_data, &plugin.bytes));
        }
        let input = [&[self.maps_data.into()], &*plugin.bytes].concat();
        let over = |what: String, limit: &str| {
            Error::input(
                format!("compiling plugin `{name}` {what} (limits.{limit})"),
                format!(
                    "if you trust the plugin, raise `{limit}` under [limits] in your own \
                     configuration, and in triumvir.toml if that lowers it"
                ),
            )
        };
        let mut output = COMPILER.run(self.allowed, &input).map_err(|why| match why {
            Unfinished::Failed(error) => error,
            Unfinished::OutOfTime => {
                over(format!("took more than {seconds} s of processor time"), "compile_seconds")
            }
            Unfinished::Crashed => over(
                format!("crashed the compiler, or needs more than {megabytes} MiB"),
                "compile_mb",
            ),
        })?;
        Ok(match output.pop() {
            Some(1) => Ok(output),
            _ => Err(wasmtime::Error::msg(String::from_utf8_lossy(&output).into_owned())),
        })
    }
}

/// Compiles a component and exits, if this process was started to.
pub fn compile_if_asked() {
    COMPILER.do_if_asked(|input| {
        let (maps_data, wasm) = input.split_first()?;
        let (mut output, is_code) = match precompile(*maps_data == 1, wasm) {
            Ok(code) => (code, true),
            Err(cause) if cause.is::<OutOfMemory>() => return None,
            Err(cause) => (format!("{cause:#}").into_bytes(), false),
        };
        output.push(is_code.into());
        Some(output)
    });
}

fn precompile(maps_data: bool, wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    Engine::new(&settings(maps_data))?.precompile_component(wasm)
}
