//! Build and check steps that need more than `cargo test`.

mod bench;
mod ecosystem;
mod examples;
mod forge;
mod fuzz;
mod install;
mod integrations;
mod papers;
mod plugins;
mod python;
mod real_tools;
mod release;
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
    /// Build and run the Go and C templates
    Toolchains,
    /// Run plans through the real Claude Code and Codex, against a model on loopback
    External,
    /// Run a plan through a real LiteLLM proxy, against a model on loopback
    Gateway,
    /// Check true and forged proofs with real Lean, alone and in workflows
    Lean,
    /// Run the offline research pipeline on real PDFs, and check its quotations with another reader
    Papers,
    /// Run plans on workers, through a real NATS server on loopback
    Cluster,
    /// Take an issue to a merged pull request, on a real Gitea and on stand-ins for GitHub and GitLab
    Forge,
    /// Drive `watch` and the planner's questions in tmux
    Terminal,
    /// Make the example iterations in journals/ anew
    Journals,
    /// Load the page of `show --html` in Chromium, and take screenshots of it
    Page,
    /// Run a plan against llama.cpp's server, over each API
    Llama {
        /// The server's address, such as http://127.0.0.1:8080
        url: String,
    },
    /// Install from git and from the packaged archive, and run the demo with each
    Install,
    /// Check `mcp`, the reports of `review` and the example workflow with other people's tools
    Integrations,
    /// Measure the release build beside its peers
    Bench {
        /// The parts to run [default: all]
        suites: Vec<bench::Suite>,
        /// Print the figures as JSON
        #[arg(long)]
        json: bool,
        /// Measure this program, built with the feature `bench`, instead of making a release build
        #[arg(long, value_name = "FILE")]
        binary: Option<std::path::PathBuf>,
    },
    /// Fuzz the plan reader and the readers of test output, with cargo-fuzz
    Fuzz {
        /// How long each target runs
        #[arg(long, default_value_t = 600)]
        seconds: u32,
    },
    /// Lint and type-check the scripts that `bench` runs its peers with, and that of `prices`
    Peers,
    /// Refresh the bundled price table
    Prices,
    /// Refresh docs/reference/commands.md and docs/triumvir.schema.json
    Docs,
    /// Make the release archive in target/dist, and run the demo from it
    Dist {
        /// Pack this program instead of making a release build
        #[arg(long, value_name = "FILE")]
        binary: Option<std::path::PathBuf>,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Plugins => plugins::build(),
        Task::Sandbox => sandbox::check(),
        Task::Journals => examples::journals(),
        Task::Page => examples::page(),
        Task::Papers => papers::check(),
        Task::Ecosystem => ecosystem::check(),
        Task::Toolchains => ecosystem::toolchains::check(),
        Task::Llama { url } => sandbox::ignored_tests(&["real_model::"], &[("LLAMA_URL", &url)]),
        Task::Integrations => integrations::check(),
        Task::Bench { suites, json, binary } => bench::run(&suites, json, binary),
        Task::Fuzz { seconds } => fuzz::run(seconds),
        Task::Peers => python::prepare("peers").and(python::prepare("prices")).map(drop),
        Task::Prices => python::refresh_prices(),
        Task::Docs => release::docs(),
        Task::Dist { binary } => release::dist(binary),
        Task::Install => install::check(),
        Task::Forge => forge::check(),
        Task::Terminal => real_tools::check("terminal"),
        Task::Lean => real_tools::check("lean"),
        Task::Cluster => real_tools::check("cluster"),
        Task::Gateway => real_tools::check("gateway"),
        Task::External => real_tools::check("external"),
    }
}
