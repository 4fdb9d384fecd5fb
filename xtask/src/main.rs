//! Build and check steps that need more than `cargo test`.

mod plugins;
#[cfg(test)]
mod tidy;
mod tree;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Rebuild the bundled components and the probe from plugins/ and wit/
    Plugins,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Plugins => plugins::build(),
    }
}
