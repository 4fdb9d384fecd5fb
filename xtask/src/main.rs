//! Build and check steps that need more than `cargo test`.

mod ecosystem;
mod examples;
mod plugins;
mod sandbox;
#[cfg(test)]
mod tidy;
mod tree;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Rebuild the bundled components and the probe from plugins/ and wit/
    Plugins,
    /// Test the sandbox under bubblewrap, and with real Cargo, npm, Python and Go projects
    Sandbox,
    /// Build, publish, install and run a plugin in each language, with the real tools
    Ecosystem,
    /// Make the example iterations in journals/ anew
    Journals,
    /// Load the page of `show --html` in Chromium, and take screenshots of it
    Page,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Plugins => plugins::build(),
        Task::Sandbox => sandbox::check(),
        Task::Journals => examples::journals(),
        Task::Page => examples::page(),
        Task::Ecosystem => ecosystem::check(),
    }
}
