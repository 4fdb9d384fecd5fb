//! A plugin's whole life with the real tools: made from each template, checked, signed, published,
//! installed and put to work in a run.

mod parity;
mod publish;
mod run;
mod templates;
pub mod toolchains;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use triumvir_testkit::ModelServer;

use crate::{
    plugins, real_tools,
    tree::{cargo, root},
};

const TOOLS: &[&str] = &["docker-registry", "git", "node", "npm", "openssl", "python3"];

pub fn check() -> Result<()> {
    real_tools::on_path(TOOLS, ".ci/install-plugin-tools")?;
    // Outside the checkout, to show that a project needs nothing from it.
    let scratch = tempfile::tempdir()?;
    let machine = Machine::new(scratch.path())?;
    templates::build(&machine)?;
    parity::check(&machine)?;
    publish::and_install(&machine)?;
    for reviewer in ["js-agent", "rust-reviewer"] {
        expect(&machine.exits(3, reviewer, "triumvir plugin test --offline")?, "backup.py:10")?;
    }
    run::plan(&machine)?;
    println!("The Rust, Python and JavaScript plugins were built, published, installed and run.");
    Ok(())
}

/// A scratch folder with its own Triumvir data and credentials, and a repository in `repo`.
struct Machine {
    folder: PathBuf,
    environment: Vec<(&'static str, PathBuf)>,
}

impl Machine {
    fn new(folder: &Path) -> Result<Self> {
        let programs = [plugins::toolchain()?.join("bin"), build_host()?];
        let path = env::var_os("PATH").context("PATH is not set")?;
        let path = env::join_paths(programs.into_iter().chain(env::split_paths(&path)))?;
        let own = [
            ("XDG_CACHE_HOME", "cache"),
            ("XDG_CONFIG_HOME", "config"),
            ("XDG_DATA_HOME", "data"),
            ("XDG_STATE_HOME", "state"),
            ("XDG_RUNTIME_DIR", "runtime"),
            ("DOCKER_CONFIG", "docker"),
            ("GIT_CONFIG_GLOBAL", "gitconfig"),
        ];
        let mut environment = own.map(|(name, path)| (name, folder.join(path))).to_vec();
        environment.push(("PATH", path.into()));
        environment.push(("CARGO_TARGET_DIR", root().join("target/ecosystem")));
        let machine = Self { folder: folder.into(), environment };
        machine.write("gitconfig", "[user]\nname = Test\nemail = test@example.com\n")?;
        machine.write("repo/README.md", "A sample repository.\n")?;
        machine.sh("repo", "git init -q -b main && git add -A && git commit -q -m Start")?;
        Ok(machine)
    }

    fn command(&self, folder: &str, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.folder.join(folder)).stdin(Stdio::null());
        command.envs(self.environment.iter().cloned());
        command.env_remove("ANTHROPIC_API_KEY").env_remove("REGISTRY_AUTH_FILE");
        command
    }

    /// Runs a script that must succeed, and returns what it printed.
    fn sh(&self, folder: &str, script: &str) -> Result<String> {
        self.exits(0, folder, script)
    }

    fn exits(&self, status: i32, folder: &str, script: &str) -> Result<String> {
        let start = Instant::now();
        let output = self.command(folder, script).output()?;
        println!("{:6.1} s  {folder}$ {script}", start.elapsed().as_secs_f32());
        let text = String::from_utf8([output.stdout, output.stderr].concat())?;
        ensure!(output.status.code() == Some(status), "{}, not {status}:\n{text}", output.status);
        Ok(text)
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        Ok(fs::write(path, text)?)
    }

    fn read(&self, path: &str) -> Result<Vec<u8>> {
        fs::read(self.folder.join(path)).with_context(|| format!("reading {path}"))
    }

    fn read_text(&self, path: &str) -> Result<String> {
        Ok(String::from_utf8(self.read(path)?)?)
    }

    /// Makes it the user's model. `more` is the rest of the user's configuration.
    fn use_model(&self, model: &ModelServer, more: &str) -> Result<()> {
        let table =
            format!("[models.default]\napi = 'openai'\nname = 'test'\nurl = '{}'", model.url());
        self.write("config/triumvir/config.toml", &format!("{more}{table}"))
    }
}

/// Builds the `triumvir` program, and gives its folder.
fn build_host() -> Result<PathBuf> {
    let output = cargo()
        // With the tests, so that what `cargo test` has compiled serves again.
        .args(["build", "--bin=triumvir", "--test=all", "--message-format=json-render-diagnostics"])
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "triumvir did not compile");
    let mut messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let folder = messages.find_map(|message| {
        let message = message.ok().filter(|message| message["target"]["name"] == "triumvir")?;
        Some(Path::new(message["executable"].as_str()?).parent()?.into())
    });
    folder.context("cargo named no program")
}

fn expect(text: &str, wanted: &str) -> Result<()> {
    ensure!(text.contains(wanted), "no `{wanted}` in:\n{text}");
    Ok(())
}
